package funcs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/marks"
)

func tryFunction(limit limit) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Name: "expressions", Type: customdecode.ExpressionClosureType, AllowMarked: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if len(args) == 0 {
				return cty.NilVal, errors.New("give at least one expression to try")
			}
			var failures hcl.Diagnostics
			var reasons []cty.ValueMarks
			for _, arg := range args {
				outcome, err := attempt(arg, limit)
				if err != nil {
					return cty.NilVal, err
				}
				reasons = append(reasons, outcome.reasons)
				if outcome.failures == nil {
					return outcome.value.WithMarks(reasons...), nil
				}
				failures = append(failures, outcome.failures...)
			}
			return cty.NilVal, fmt.Errorf("every expression failed:%s", listFailures(failures))
		},
	})
}

func canFunction(limit limit) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "expression", Type: customdecode.ExpressionClosureType, AllowMarked: true}},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			outcome, err := attempt(args[0], limit)
			switch {
			case err != nil:
				return cty.NilVal, err
			case outcome.failures != nil:
				return cty.False.WithMarks(outcome.reasons), nil
			case !outcome.value.IsKnown():
				return cty.UnknownVal(cty.Bool).WithMarks(outcome.reasons), nil
			}
			return cty.True.WithMarks(foreignOn(outcome.value)), nil
		},
	})
}

type outcome struct {
	value    cty.Value
	failures hcl.Diagnostics
	// reasons are the foreign marks of what made the expression fail, or left it unknown.
	reasons cty.ValueMarks
}

// attempt evaluates an argument of try or can. Its error is one that they must not swallow.
func attempt(arg cty.Value, limit limit) (outcome, error) {
	closure := customdecode.ExpressionClosureFromVal(arg)
	value, diags := closure.Value()
	if diags.HasErrors() {
		if stopped, ok := LimitIn(diags); ok {
			return outcome{}, stopped
		}
		return outcome{failures: diags, reasons: foreignOn(reached(closure.Expression, closure.EvalContext)...)}, nil
	}
	known, err := limit.survey(value)
	if err != nil || known {
		return outcome{value: value}, err
	}
	// The expression may still fail once all of it is known, so not even its type is certain.
	return outcome{value: cty.DynamicVal, reasons: foreignWithin(value)}, nil
}

// reached follows each of an expression's references as far as it leads.
func reached(expr hcl.Expression, ctx *hcl.EvalContext) []cty.Value {
	var values []cty.Value
	for _, reference := range expr.Variables() {
		value, diags := reference[:1].TraverseAbs(ctx)
		if diags.HasErrors() {
			continue
		}
		for _, step := range reference[1:] {
			next, diags := step.TraversalStep(value)
			if diags.HasErrors() {
				break
			}
			value = next
		}
		values = append(values, value)
	}
	return values
}

// listFailures puts each error on a line of its own.
func listFailures(diags hcl.Diagnostics) string {
	var list strings.Builder
	for _, diag := range diags {
		if diag.Severity != hcl.DiagError {
			continue
		}
		list.WriteString("\n- ")
		if diag.Subject != nil {
			fmt.Fprintf(&list, "%s: ", diag.Subject)
		}
		list.WriteString(diag.Summary)
		if diag.Detail != "" && !mayQuoteSecret(diag) {
			list.WriteString(": " + strings.TrimSuffix(diag.Detail, "."))
		}
	}
	return list.String()
}

// mayQuoteSecret is for HCL's own errors, some of which quote a key whatever its marks.
func mayQuoteSecret(diag *hcl.Diagnostic) bool {
	_, fromCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag)
	if fromCall || diag.Expression == nil || diag.EvalContext == nil {
		return false
	}
	// A loop's variables have lost the marks of the collection that they came from.
	return diag.Summary == "Duplicate object key" || marks.Hidden(cty.TupleVal(reached(diag.Expression, diag.EvalContext)))
}
