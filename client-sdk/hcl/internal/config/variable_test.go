package config_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/marks"
)

const variables = `
variable "sizes" {
  type     = list(object({ name = string, size = optional(number, 3), tags = optional(set(string)) }))
  default  = [{ name = "default" }]
  nullable = false
}
variable "ports" { type = map(list(number)) }
variable "secret_ports" {
  type      = map(list(number))
  sensitive = true
}
variable "needed" { nullable = false }`

func object(name string, value cty.Value) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{name: value})
}

func tuple(values ...cty.Value) cty.Value { return cty.TupleVal(values) }

func TestAcceptFillsInAndConverts(t *testing.T) {
	declared := load(t, variables).Root.Variables
	accept := func(name string, value cty.Value) string {
		accepted, diags := declared[name].Accept(value, hcl.Range{})
		if diags.HasErrors() {
			return diags[0].Summary
		}
		return asJSON(accepted)
	}
	null := cty.NullVal(cty.DynamicPseudoType)
	equal(t, accept("sizes", tuple(object("name", cty.NumberIntVal(1)))), `[{"name":"1","size":3,"tags":null}]`)
	equal(t, accept("sizes", null), `[{"name":"default","size":3,"tags":null}]`)
	equal(t, accept("sizes", cty.True), "Invalid value for variable sizes")
	equal(t, accept("secret_ports", cty.EmptyObjectVal), "{}")
	equal(t, accept("ports", null), "null")
	equal(t, accept("needed", null), "Invalid value for variable needed")
}

func TestAcceptKeepsMarksWhereTheyAre(t *testing.T) {
	sizes := load(t, variables).Root.Variables["sizes"]
	accept := func(value cty.Value) cty.Value {
		accepted, diags := sizes.Accept(value, hcl.Range{})
		equal(t, diags, "no diagnostics")
		return accepted
	}
	for _, inner := range []cty.Value{cty.True, cty.DynamicVal, cty.UnknownVal(cty.Number), cty.NullVal(cty.String)} {
		element := accept(tuple(object("name", inner.Mark("own")))).Index(cty.Zero)
		equal(t, []bool{element.GetAttr("name").HasMark("own"), element.GetAttr("size").IsMarked()}, "[true false]")
	}
	for _, whole := range []cty.Value{tuple(object("name", cty.True)), cty.DynamicVal, cty.NullVal(cty.DynamicPseudoType)} {
		equal(t, accept(whole.Mark("own")).HasMark("own"), "true")
	}
	equal(t, marks.Hidden(accept(tuple(object("name", cty.NullVal(cty.String).Mark(marks.Sensitive))))), "false")
	equal(t, accept(tuple(cty.DynamicVal.Mark("own"))).HasMarkDeep("own"), "true")
}

func TestAcceptSaysNothingOfSecrets(t *testing.T) {
	declared := load(t, variables).Root.Variables
	names := func(name string, value cty.Value) bool {
		_, diags := declared[name].Accept(value, hcl.Range{})
		return strings.Contains(diags[0].Detail, "hunter2")
	}
	unfit := object("hunter2", tuple(cty.StringVal("x")))
	equal(t, []bool{names("ports", unfit), names("secret_ports", unfit), names("ports", unfit.Mark(marks.Sensitive)), names("ports", unfit.Mark(marks.Ephemeral))},
		"[true false false false]")
}
