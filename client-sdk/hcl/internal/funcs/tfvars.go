package funcs

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// tfvarsFunctions are those of the built-in provider.
func tfvarsFunctions() map[string]builtin {
	return map[string]builtin{
		"decode_tfvars": defineNullable(cty.DynamicPseudoType, decodeTfvars, text("content")),
		"encode_expr":   hclEncoder("expr", writeExpression),
		"encode_tfvars": hclEncoder("input", writeTfvars),
	}
}

func hclEncoder(name string, write func(*hclwrite.Body, cty.Value) error) builtin {
	b := defineNullable(cty.String, func(args []cty.Value) (cty.Value, error) {
		if !args[0].IsWhollyKnown() {
			return cty.UnknownVal(cty.String), nil
		}
		file := hclwrite.NewEmptyFile()
		if err := write(file.Body(), args[0]); err != nil {
			return cty.NilVal, function.NewArgError(0, err)
		}
		return cty.StringVal(string(file.Bytes())), nil
	}, param(name, cty.DynamicPseudoType))
	b.estimate = writtenBytes
	return b
}

func writeExpression(body *hclwrite.Body, value cty.Value) error {
	body.AppendUnstructuredTokens(hclwrite.TokensForValue(value))
	return nil
}

func writeTfvars(body *hclwrite.Body, variables cty.Value) error {
	if !variables.Type().IsObjectType() {
		return fmt.Errorf("an object is required, not a %s", variables.Type().FriendlyName())
	}
	for name, value := range variables.Elements() {
		if !hclsyntax.ValidIdentifier(name.AsString()) {
			return fmt.Errorf("%q cannot name a variable", name.AsString())
		}
		body.SetAttributeValue(name.AsString(), value)
	}
	return nil
}

func decodeTfvars(args []cty.Value) (cty.Value, error) {
	source := args[0].AsString()
	if err := checkNesting(source); err != nil {
		return cty.NilVal, err
	}
	invalid := func(diags hcl.Diagnostics) (cty.Value, error) {
		return cty.NilVal, function.NewArgErrorf(0, "it is not a valid variables file:%s", listFailures(diags))
	}
	file, diags := hclsyntax.ParseConfig([]byte(source), "tfvars", hcl.InitialPos)
	if diags.HasErrors() {
		return invalid(diags)
	}
	attributes, diags := file.Body.JustAttributes()
	variables := map[string]cty.Value{}
	for name, attribute := range attributes {
		value, more := attribute.Expr.Value(nil)
		variables[name], diags = value, append(diags, more...)
	}
	if diags.HasErrors() {
		return invalid(diags)
	}
	return cty.ObjectVal(variables), nil
}
