package expr

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Native gives the meaning of a JSON expression in the native syntax, and returns any other as it is.
func Native(expression hcl.Expression) (hclsyntax.Expression, hcl.Diagnostics) {
	if native, ok := expression.(hclsyntax.Expression); ok {
		return native, nil
	}
	at := expression.Range()
	var diags hcl.Diagnostics
	inner := func(expression hcl.Expression) hclsyntax.Expression {
		native, more := Native(expression)
		diags = append(diags, more...)
		return native
	}
	if items, problem := hcl.ExprList(expression); problem == nil {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: expression.StartRange()}
		for _, item := range items {
			tuple.Exprs = append(tuple.Exprs, inner(item))
		}
		return tuple, diags
	}
	if pairs, problem := hcl.ExprMap(expression); problem == nil {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: expression.StartRange()}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: inner(pair.Key), ValueExpr: inner(pair.Value)})
		}
		return object, diags
	}
	// With no context, a string is not taken as a template.
	value, diags := expression.Value(nil)
	if value.Type() != cty.String || value.IsNull() {
		return &hclsyntax.LiteralValueExpr{Val: value, SrcRange: at}, diags
	}
	pastQuote := hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + 1, Byte: at.Start.Byte + 1}
	return hclsyntax.ParseTemplate([]byte(value.AsString()), at.Filename, pastQuote)
}
