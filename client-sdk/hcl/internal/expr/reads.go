package expr

import (
	"reflect"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A Read marks an unknown value that stands for an output of a resource in a cycle, and whatever is
// computed from it. So evaluating a block tells which outputs each of its arguments reads.
type Read struct {
	*Place
	// Deferred is true once it has passed through deferred().
	Deferred bool
}

// A Place is an attribute of a resource instance, or a part of one.
type Place struct {
	// Resource is the daemon's address for the instance.
	Resource string
	Path     []cty.Value
	Type     cty.Type
	// Text names it, and is the same for equal places.
	Text string
}

// Reads lists those of any part of a value.
func Reads(value cty.Value) []Read {
	var reads []Read
	for read := range readMarks(value) {
		reads = append(reads, read.(Read))
	}
	return reads
}

func readMarks(values ...cty.Value) cty.ValueMarks {
	found := cty.ValueMarks{}
	for _, value := range values {
		for read := range cty.ValueMarksOfTypeDeep[Read](value) {
			found[read] = struct{}{}
		}
	}
	return found
}

// A Narrower gives what stands for one part of a place.
type Narrower func(place *Place, key cty.Value) (cty.Value, bool)

var narrowerType = cty.Capsule("narrower", reflect.TypeFor[Narrower]())

// No file can name this variable.
const narrowerName = " narrower"

// Track has evaluation in the context follow Read marks.
func Track(context *hcl.EvalContext, narrow Narrower) {
	context.Variables[narrowerName] = cty.CapsuleVal(narrowerType, &narrow)
}

func narrowerOf(context *hcl.EvalContext) Narrower {
	for ; context != nil; context = context.Parent() {
		if value, ok := context.Variables[narrowerName]; ok {
			return *value.EncapsulatedValue().(*Narrower)
		}
	}
	return nil
}

// A gate stands around an expression that drops its operands' marks when its result is unknown.
type gate struct{ *hclsyntax.ParenthesesExpr }

func (g gate) Value(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := g.Expression.Value(context)
	if value.IsKnown() || narrowerOf(context) == nil {
		return value, diags
	}
	return value.WithMarks(operandReads(g.Expression, context)), diags
}

func operandReads(expression hclsyntax.Expression, context *hcl.EvalContext) cty.ValueMarks {
	var operands []cty.Value
	add := func(context *hcl.EvalContext, expressions ...hclsyntax.Expression) {
		for _, operand := range expressions {
			if operand != nil {
				value, _ := operand.Value(context)
				operands = append(operands, value)
			}
		}
	}
	known := func(operand hclsyntax.Expression) bool {
		value, _ := operand.Value(context)
		return value.IsKnown()
	}
	switch e := expression.(type) {
	case *hclsyntax.BinaryOpExpr:
		add(context, e.LHS, e.RHS)
	case *hclsyntax.UnaryOpExpr:
		add(context, e.Val)
	case *hclsyntax.TemplateJoinExpr:
		add(context, e.Tuple)
	case *hclsyntax.ConditionalExpr:
		if !known(e.Condition) {
			add(context, e.Condition, e.TrueResult, e.FalseResult)
		}
	case *hclsyntax.IndexExpr:
		if !known(e.Key) {
			add(context, e.Collection, e.Key)
		}
	case *hclsyntax.FunctionCallExpr:
		if e.ExpandFinal {
			add(context, e.Args...)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			add(context, item.KeyExpr, item.ValueExpr)
		}
	case *hclsyntax.ForExpr:
		turn := func(key, value cty.Value) {
			inner := context.NewChild()
			inner.Variables = map[string]cty.Value{e.KeyVar: key, e.ValVar: value}
			add(inner, e.CondExpr, e.KeyExpr, e.ValExpr)
		}
		marked, _ := e.CollExpr.Value(context)
		collection, outer := marked.Unmark()
		operands = append(operands, cty.DynamicVal.WithMarks(outer))
		if !collection.IsKnown() || collection.IsNull() || !collection.CanIterateElements() {
			turn(cty.DynamicVal, cty.DynamicVal)
			break
		}
		for key, value := range collection.Elements() {
			turn(key, value)
		}
	}
	return readMarks(operands...)
}

// A lens stands around a traversal into a resource, so that `vm.tags.Name` reads one tag, not all.
type lens struct {
	*hclsyntax.ParenthesesExpr
	// source gives the resource, or its instances, and steps lead on from there.
	source hclsyntax.Expression
	steps  hcl.Traversal
}

func (l lens) Value(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	whole, diags := l.Expression.Value(context)
	if whole.IsKnown() || diags.HasErrors() {
		return whole, diags
	}
	narrow := narrowerOf(context)
	if narrow == nil {
		return whole, diags
	}
	value, _ := l.source.Value(context)
	if !value.IsKnown() {
		return whole, diags
	}
	for _, step := range l.steps {
		if reads := Reads(value); !value.IsKnown() && len(reads) == 1 {
			part, ok := narrow(reads[0].Place, StepKey(step))
			if !ok {
				return whole, diags
			}
			value = part
		} else if value, diags = step.TraversalStep(value); diags.HasErrors() {
			break
		}
	}
	return value, diags
}

// StepKey is the name or index that a step of a relative traversal takes.
func StepKey(step hcl.Traverser) cty.Value {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return cty.StringVal(step.Name)
	case hcl.TraverseIndex:
		return step.Key
	}
	return cty.DynamicVal
}
