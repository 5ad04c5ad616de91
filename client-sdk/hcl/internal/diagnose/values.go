package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/marks"
)

const (
	maxStatements = 12
	maxValue      = 120
)

// statements say what function was being called, and what the expression's references came to.
func statements(diag *hcl.Diagnostic) []string {
	if diag.Expression == nil || diag.EvalContext == nil {
		return nil
	}
	var all []string
	for _, reference := range diag.Expression.Variables() {
		if statement := state(reference, diag.EvalContext); statement != "" && !slices.Contains(all, statement) {
			if all = append(all, statement); len(all) == maxStatements {
				break
			}
		}
	}
	slices.Sort(all)
	if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok {
		if text := signature(call.CalledFunctionName(), diag.EvalContext); text != "" {
			all = slices.Insert(all, 0, "while calling "+text)
		}
	}
	return all
}

// state describes as much of a reference as has a value.
func state(reference hcl.Traversal, context *hcl.EvalContext) string {
	for length := len(reference); length > 0; length-- {
		value, diags := reference[:length].TraverseAbs(context)
		if diags.HasErrors() || value == cty.NilVal {
			continue
		}
		name := cut(referenceText(reference[:length]), maxValue)
		switch {
		case value.HasMark(marks.Sensitive):
			return name + " has a sensitive value"
		case value.HasMark(marks.Ephemeral):
			return name + " has an ephemeral value"
		case mayComeFromSecret(reference.RootName(), context):
			return ""
		}
		return name + " is " + describe(value)
	}
	return ""
}

// mayComeFromSecret is needed because a for expression takes the marks off what it goes through. So
// a name in an inner scope is as secret as anything in the scopes around it.
func mayComeFromSecret(name string, context *hcl.EvalContext) bool {
	inside := true
	for ; context != nil; context = context.Parent() {
		if inside {
			_, found := context.Variables[name]
			inside = !found
			continue
		}
		for _, value := range context.Variables {
			if value != cty.NilVal && marks.Hidden(value) {
				return true
			}
		}
	}
	return false
}

// describe shows nothing of what is inside a collection.
func describe(value cty.Value) string {
	value, _ = value.Unmark()
	kind := value.Type()
	switch {
	case !value.IsKnown() && kind == cty.DynamicPseudoType:
		return "known only after apply"
	case !value.IsKnown():
		return withArticle(kind.FriendlyName()) + ", known only after apply"
	case value.IsNull():
		return "null"
	case kind == cty.String:
		return strconv.Quote(cut(value.AsString(), maxValue))
	case kind == cty.Bool:
		return strconv.FormatBool(value.True())
	case kind == cty.Number:
		// Writing a number takes time in proportion to its exponent.
		if exponent := value.AsBigFloat().MantExp(nil); exponent > 10_000 || exponent < -10_000 {
			return "a number with thousands of digits"
		}
		return value.AsBigFloat().Text('g', 20)
	case kind.IsObjectType():
		return "an object with " + counted(len(kind.AttributeTypes()), "attribute")
	case kind.IsCollectionType() || kind.IsTupleType():
		return withArticle(kind.FriendlyName()) + " with " + counted(value.LengthInt(), "element")
	}
	return withArticle(kind.FriendlyName())
}

func withArticle(noun string) string {
	if strings.HasPrefix(noun, "o") {
		return "an " + noun
	}
	return "a " + noun
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func referenceText(reference hcl.Traversal) string {
	text := reference.RootName()
	for _, step := range reference[1:] {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			text += "." + step.Name
		case hcl.TraverseIndex:
			if key, ok := address.KeyOf(step.Key); ok {
				text += key.String()
			} else {
				text += "[...]"
			}
		}
	}
	return text
}

func signature(name string, context *hcl.EvalContext) string {
	for ; context != nil; context = context.Parent() {
		function, ok := context.Functions[name]
		if !ok {
			continue
		}
		var parameters []string
		for _, parameter := range function.Params() {
			parameters = append(parameters, parameter.Name)
		}
		if rest := function.VarParam(); rest != nil {
			parameters = append(parameters, rest.Name+"...")
		}
		return name + "(" + strings.Join(parameters, ", ") + ")"
	}
	return ""
}
