package body

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/funcs"
	"resmon.invalid/hcl/internal/marks"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// An Evaluation is that of one block, whose fields share a budget. Its values are loose: an object has
// only the fields that are set, and nested blocks make a tuple, or an object if they have labels.
type Evaluation struct {
	Meter *expr.Meter
	// Stored is true for a resource or data source, which takes ephemeral values only where they are
	// write-only.
	Stored bool
	Diags  hcl.Diagnostics
	spent  int
}

func (e *Evaluation) fail(diags hcl.Diagnostics) cty.Value {
	e.Diags = append(e.Diags, diags...)
	return cty.DynamicVal
}

func (e *Evaluation) Body(body *Body, context *hcl.EvalContext) cty.Value {
	fields := make(map[string]cty.Value, len(body.Fields))
	for _, field := range body.Fields {
		fields[field.Name] = e.Field(field, context)
	}
	return cty.ObjectVal(fields)
}

func (e *Evaluation) Field(field *Field, context *hcl.EvalContext) cty.Value {
	if e.Meter.Exceeds(e.spent) {
		return cty.DynamicVal
	}
	if field.argument == nil {
		return e.blocks(field, context)
	}
	given, diags := e.Meter.Evaluate(field.argument.Expression, context)
	if e.fail(diags); diags.HasErrors() {
		return cty.DynamicVal
	}
	e.spend(funcs.Size(given, e.Meter.MaxBytes), field.Range)
	value, err := funcs.Convert(given, field.wanted)
	if err != nil {
		return e.fail(field.argument.Invalid(context, "Incorrect attribute value type", fmt.Sprintf("Inappropriate value for attribute %q: %s.", field.Name, err)))
	}
	if e.Stored && !mayBeEphemeral(field) && marks.Within(value, marks.Ephemeral) {
		return e.fail(field.argument.Invalid(context, "Ephemeral value used in non-ephemeral context",
			fmt.Sprintf("The argument %q is stored in the state, so it cannot take an ephemeral value. Use a write-only argument.", field.Name)))
	}
	return value
}

// The encoder looks inside nested attributes, where only some may be write-only.
func mayBeEphemeral(field *Field) bool { return field.Schema.WriteOnly || field.Schema.Nested != nil }

func (e *Evaluation) spend(bytes int, at hcl.Range) {
	if !e.Meter.Exceeds(e.spent) && e.Meter.Exceeds(e.spent+bytes) {
		e.fail(e.Meter.TooLarge(at))
	}
	e.spent += bytes
}

// blockBytes is what an empty block costs.
const blockBytes = 64

func (e *Evaluation) blocks(field *Field, context *hcl.EvalContext) cty.Value {
	var items []cty.Value
	labelled := map[string]cty.Value{}
	known, errorsBefore := true, len(e.Diags)
	// If it is not known which blocks there are, the whole takes the marks of all that decides it.
	var deciding []cty.Value
	for _, nested := range field.blocks {
		add := func(context *hcl.EvalContext) cty.Value {
			e.spend(blockBytes, nested.at)
			item := e.Body(nested.body, context)
			if nested.label != nil {
				label, ok := e.label(nested, context, labelled)
				if known = known && ok; ok {
					labelled[label.AsString()] = item
				}
				deciding = append(deciding, label)
			}
			return item
		}
		if nested.forEach == nil {
			items = append(items, add(context))
			continue
		}
		collection, collectionMarks := e.collection(nested, context).Unmark()
		iterate := func(key, value cty.Value) {
			inner := context.NewChild()
			iterator := cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
			inner.Variables = map[string]cty.Value{nested.iterator: iterator.WithMarks(collectionMarks)}
			items = append(items, add(inner).WithMarks(collectionMarks))
		}
		if !collection.IsKnown() || !collection.Length().IsKnown() {
			known = false
			iterate(cty.DynamicVal, cty.DynamicVal)
			continue
		}
		for key, value := range collection.Elements() {
			if len(e.Diags) > errorsBefore && e.Diags.HasErrors() {
				break
			}
			iterate(key, value)
		}
	}
	if !known {
		_, inside := cty.TupleVal(append(items, deciding...)).UnmarkDeep()
		return cty.UnknownVal(field.Schema.Type).WithMarks(inside)
	}
	switch diags := checkNumber(field.Name, field.Schema, len(items), field.Range); {
	case diags != nil:
		return e.fail(diags)
	case len(items) == 0:
		return cty.NullVal(field.Schema.Type)
	case field.Schema.Single():
		return items[0]
	case field.Schema.Nesting == pb.Nesting_NESTING_MAP:
		return cty.ObjectVal(labelled)
	}
	return cty.TupleVal(items)
}

func (e *Evaluation) collection(nested *block, context *hcl.EvalContext) cty.Value {
	marked, diags := e.Meter.Evaluate(nested.forEach.Expression, context)
	e.fail(diags)
	const summary = "Invalid dynamic for_each value"
	switch value, _ := marked.Unmark(); {
	case diags.HasErrors():
		return cty.DynamicVal
	case value.IsNull():
		return e.fail(nested.forEach.Invalid(context, summary, "Cannot use a null value in for_each."))
	case value.Type() != cty.DynamicPseudoType && !value.CanIterateElements():
		return e.fail(nested.forEach.Invalid(context, summary,
			fmt.Sprintf("Cannot use a %s value in for_each. An iterable collection is required.", value.Type().FriendlyName())))
	case e.Stored && marked.HasMark(marks.Ephemeral):
		return e.fail(nested.forEach.Invalid(context, summary, "These blocks are stored in the state, so for_each cannot be ephemeral."))
	}
	return marked
}

// label reports false if it is not known, or not valid.
func (e *Evaluation) label(nested *block, context *hcl.EvalContext, taken map[string]cty.Value) (cty.Value, bool) {
	value, diags := e.Meter.Evaluate(nested.label, context)
	if e.fail(diags); diags.HasErrors() || !value.IsKnown() {
		return value, false
	}
	const summary = "Invalid block label"
	text, err := convert.Convert(value, cty.String)
	if err != nil || text.IsNull() || marks.Hidden(text) {
		return e.fail(expr.Error(nested.label.Range(), summary, "A label must be a string, and neither sensitive nor ephemeral.")), false
	}
	text, _ = text.Unmark()
	if _, twice := taken[text.AsString()]; twice {
		return e.fail(expr.Error(nested.label.Range(), summary, fmt.Sprintf("There is already a block with the label %q.", text.AsString()))), false
	}
	return text, true
}
