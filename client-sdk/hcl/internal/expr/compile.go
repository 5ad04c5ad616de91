// Package expr prepares expressions for evaluation: it finds what they refer to, bounds what they
// build, and follows what they read of a cycle.
package expr

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/address"
)

// A Compiled expression is in the native syntax, whichever the file has.
type Compiled struct {
	hclsyntax.Expression
	References []*Reference
	// Calls are those of providers' functions.
	Calls []*hclsyntax.FunctionCallExpr
}

// Invalid is an error that shows the expression, with the values that it has in the context.
func (c *Compiled) Invalid(context *hcl.EvalContext, summary, detail string) hcl.Diagnostics {
	diags := Error(c.Range(), summary, detail)
	diags[0].Expression, diags[0].EvalContext = c.Expression, context
	return diags
}

// A Reference is a traversal that starts at a name which the expression does not bind itself.
type Reference struct {
	Traversal hcl.Traversal
	// Key is set for `traversal[key]`, and Attribute for `traversal[key].attribute` and
	// `traversal[*].attribute`. Part is the name after that, if there is one.
	Key             hclsyntax.Expression
	Attribute, Part string
}

// A Compiler changes expressions in place, and so takes each only once.
type Compiler struct {
	meter *Meter
	done  map[hcl.Expression]*Compiled
}

func NewCompiler(meter *Meter) *Compiler {
	return &Compiler{meter: meter, done: map[hcl.Expression]*Compiled{}}
}

func (c *Compiler) Compile(expression hcl.Expression) (*Compiled, hcl.Diagnostics) {
	if compiled := c.done[expression]; compiled != nil {
		return compiled, nil
	}
	native, diags := Native(expression)
	w := walk{meter: c.meter}
	w.visit(&native)
	c.done[expression] = &Compiled{native, w.references, w.calls}
	return c.done[expression], diags
}

// Guard bounds a template that a function has parsed.
func (m *Meter) Guard(template hclsyntax.Expression) { (&walk{meter: m}).visit(&template) }

type walk struct {
	meter *Meter
	bound []string
	// trying is true where a missing part must be an error. Through a lens, it is null.
	trying     bool
	references []*Reference
	calls      []*hclsyntax.FunctionCallExpr
}

func around(inner hclsyntax.Expression) *hclsyntax.ParenthesesExpr {
	return &hclsyntax.ParenthesesExpr{Expression: inner, SrcRange: inner.Range()}
}

func (w *walk) measure(slot *hclsyntax.Expression) {
	if *slot != nil {
		w.visit(slot)
		*slot = metered{around(*slot), w.meter}
	}
}

func (w *walk) visitAll(slots []hclsyntax.Expression) {
	for at := range slots {
		w.visit(&slots[at])
	}
}

// visit returns the reference that the expression is, or that it indexes.
func (w *walk) visit(slot *hclsyntax.Expression) (found *Reference) {
	gated := false
	switch e := (*slot).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if slices.Contains(w.bound, e.Traversal.RootName()) {
			break
		}
		found = &Reference{Traversal: e.Traversal}
		w.references = append(w.references, found)
		if rest, ok := pastResource(e.Traversal); ok && len(rest) > 1 && !w.trying {
			source := &hclsyntax.ScopeTraversalExpr{Traversal: e.Traversal[:len(e.Traversal)-len(rest)], SrcRange: e.SrcRange}
			*slot = lens{around(e), source, rest}
		}
	case *hclsyntax.RelativeTraversalExpr:
		if indexed := w.visit(&e.Source); indexed != nil && indexed.Key != nil {
			indexed.Attribute, indexed.Part = address.Name(e.Traversal, 0), address.Member(e.Traversal, 1)
			if rest, ok := pastResource(indexed.Traversal); ok && len(rest) == 0 && len(e.Traversal) > 1 && !w.trying {
				*slot = lens{around(e), e.Source, e.Traversal}
			}
		}
	case *hclsyntax.IndexExpr:
		before := len(w.references)
		w.visit(&e.Key)
		// A key that a loop binds means nothing outside it.
		free := len(w.references)-before == len(e.Key.Variables())
		if found = w.visit(&e.Collection); found == nil || found.Key != nil {
			found = nil
		} else if found.Key = e.Key; !free {
			found.Key = unknownKey
		}
		gated = true
	case *hclsyntax.SplatExpr:
		source := w.visit(&e.Source)
		if each, ok := e.Each.(*hclsyntax.RelativeTraversalExpr); ok && source != nil && source.Key == nil && each.Source == e.Item {
			source.Attribute, source.Part = address.Name(each.Traversal, 0), address.Member(each.Traversal, 1)
		}
		w.visit(&e.Each)
	case *hclsyntax.ForExpr:
		w.visit(&e.CollExpr)
		w.bound = append(w.bound, e.KeyVar, e.ValVar)
		w.measure(&e.CondExpr)
		w.measure(&e.KeyExpr)
		w.measure(&e.ValExpr)
		w.bound, gated = w.bound[:len(w.bound)-2], true
	case *hclsyntax.TemplateExpr:
		for at, part := range e.Parts {
			if _, literal := part.(*hclsyntax.LiteralValueExpr); !literal {
				w.measure(&e.Parts[at])
				e.Parts[at] = interpolated{around(e.Parts[at])}
			}
		}
	case *hclsyntax.FunctionCallExpr:
		if strings.HasPrefix(e.Name, "provider::") {
			w.calls = append(w.calls, e)
		}
		trying := w.trying
		w.trying = trying || slices.Contains([]string{"try", "can"}, strings.TrimPrefix(e.Name, "core::"))
		w.visitAll(e.Args)
		w.trying = trying
		gated = e.ExpandFinal
	case *hclsyntax.ObjectConsExpr:
		for at := range e.Items {
			w.visit(&e.Items[at].KeyExpr)
			w.visit(&e.Items[at].ValueExpr)
		}
		gated = true
	case *hclsyntax.ObjectConsKeyExpr:
		// A bare name is text, and HCL refuses a bare traversal.
		if _, bare := e.Wrapped.(*hclsyntax.ScopeTraversalExpr); e.ForceNonLiteral || !bare {
			w.visit(&e.Wrapped)
		}
	case *hclsyntax.TupleConsExpr:
		w.visitAll(e.Exprs)
	case *hclsyntax.ConditionalExpr:
		w.visit(&e.Condition)
		w.visit(&e.TrueResult)
		w.visit(&e.FalseResult)
		gated = true
	case *hclsyntax.BinaryOpExpr:
		w.visit(&e.LHS)
		w.visit(&e.RHS)
		gated = true
	case *hclsyntax.UnaryOpExpr:
		w.visit(&e.Val)
		gated = true
	case *hclsyntax.TemplateJoinExpr:
		w.visit(&e.Tuple)
		gated = true
	case *hclsyntax.TemplateWrapExpr:
		w.visit(&e.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		w.visit(&e.Expression)
	}
	if folded, ok := fold(*slot); ok {
		*slot = folded
	} else if gated {
		*slot = gate{around(*slot)}
	}
	return found
}

var unknownKey = &hclsyntax.AnonSymbolExpr{}

// pastResource is what follows the block's name, if the traversal starts at a resource or data source.
func pastResource(traversal hcl.Traversal) (hcl.Traversal, bool) {
	switch traversal.RootName() {
	case "var", "local", "module", "each", "count", "self", "path", "terraform", "tofu":
		return nil, false
	}
	_, rest, ok := address.TakeResource(traversal)
	return rest, ok
}
