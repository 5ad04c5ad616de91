package expr

import (
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A constant is written out in full, so it is built once for all the instances of its block.
type constant struct {
	*hclsyntax.ParenthesesExpr
	value cty.Value
}

func (c constant) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return c.value, nil }

// fold makes a constant of an object or tuple whose parts have been folded.
func fold(expression hclsyntax.Expression) (constant, bool) {
	var parts []hclsyntax.Expression
	switch e := expression.(type) {
	case *hclsyntax.TupleConsExpr:
		parts = e.Exprs
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			parts = append(parts, item.KeyExpr, item.ValueExpr)
		}
	}
	if len(parts) == 0 || slices.ContainsFunc(parts, varies) {
		return constant{}, false
	}
	value, diags := expression.Value(nil)
	return constant{around(expression), value}, len(diags) == 0
}

func varies(expression hclsyntax.Expression) bool {
	switch e := expression.(type) {
	case constant, *hclsyntax.LiteralValueExpr:
		return false
	case *hclsyntax.TemplateExpr:
		return !e.IsStringLiteral()
	case *hclsyntax.ObjectConsKeyExpr:
		return (e.ForceNonLiteral || hcl.ExprAsKeyword(e.Wrapped) == "") && varies(e.Wrapped)
	}
	return true
}

// An interpolated expression is a part of a template. It is often an index, which cty would write out
// through a long decimal.
type interpolated struct{ *hclsyntax.ParenthesesExpr }

func (i interpolated) Value(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := i.Expression.Value(context)
	if value.Type() != cty.Number || value.IsMarked() || !value.IsKnown() || value.IsNull() {
		return value, diags
	}
	if whole, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact && 0 < whole && whole <= math.MaxInt32 {
		return cty.StringVal(strconv.FormatInt(whole, 10)), diags
	}
	return value, diags
}
