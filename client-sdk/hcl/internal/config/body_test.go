package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/dynblock"
	"github.com/hashicorp/hcl/v2/hcldec"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/config/configtest"
)

func asJSON(value cty.Value) string {
	text, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func localsIn(body hcl.Body) (names []string) {
	for _, reference := range config.References(body) {
		names = append(names, strings.TrimPrefix(reference.RootName()+"."+address.Name(reference, 1), "local."))
	}
	return names
}

// declaring has a local for each letter.
func declaring(letters string) (string, *hcl.EvalContext) {
	text, values := "\n-- locals.tf\n", map[string]cty.Value{}
	for _, letter := range strings.Split(letters, "") {
		text += fmt.Sprintf("locals { %s = 0 }\n", letter)
		values[letter] = cty.StringVal(letter)
	}
	return text, &hcl.EvalContext{Variables: map[string]cty.Value{"local": cty.ObjectVal(values)}}
}

func TestOverridesReplaceArgumentsAndWholeTypesOfBlock(t *testing.T) {
	locals, context := declaring("abcdefghijk")
	body := resource(load(t, `
resource "a_b" "c" {
  count    = 1
  kept     = local.a
  replaced = local.b
  _ { count = local.c }
  one { v = local.d }
  one { v = local.d }
  dynamic "two" {
    for_each = [local.e]
    content { v = two.value }
  }
  three { v = local.f }
}
-- a_override.tf.json
{"resource": {"a_b": {"c": {
  "replaced": "${local.g}",
  "dynamic": {"one": {"for_each": ["${local.h}"], "content": {"v": "${one.value}"}}}
}}}}
-- override.tf
resource "a_b" "c" {
  replaced = local.i
  added    = local.j
  two { v = local.k }
}`+locals).Root, "a_b.c").Body
	equal(t, localsIn(body), "[h a c f i j k]")

	spec := hcldec.ObjectSpec{}
	for _, name := range []string{"kept", "replaced", "added", "count"} {
		spec[name] = &hcldec.AttrSpec{Name: name, Type: cty.String, Required: true}
	}
	for _, name := range []string{"one", "two", "three"} {
		spec[name] = &hcldec.BlockListSpec{TypeName: name, Nested: &hcldec.AttrSpec{Name: "v", Type: cty.String}}
	}
	value, diags := hcldec.Decode(dynblock.Expand(body, context), spec, context)
	equal(t, diags, "no diagnostics")
	equal(t, asJSON(value), `{"added":"j","count":"c","kept":"a","one":["h"],"replaced":"i","three":["f"],"two":["k"]}`)

	// What is overridden stays so in what is left over.
	_, rest, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "dynamic", LabelNames: []string{"type"}}}})
	content, _, diags := rest.PartialContent(&hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "absent", Required: true}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "one"}},
	})
	equal(t, []any{len(content.Blocks), len(diags), diags[0].Summary}, "[0 1 Missing required argument]")
}

func TestOverridesChangeOnlyTheMetaArgumentsThatTheySet(t *testing.T) {
	root := load(t, `
variable "a" {
  default   = "1"
  sensitive = true
  nullable  = false
}
output "a" {
  value     = 1
  sensitive = true
}
terraform {
  backend "s3" {}
}
provider "a" { alias = "b" }
resource "a_b" "c" {
  provider = a.b
  lifecycle {
    create_before_destroy = true
    prevent_destroy       = true
    ignore_changes        = [tags["a"], name]
  }
  provisioner "local-exec" { command = "a" }
  provisioner "local-exec" { command = "b" }
}
-- override.tf
variable "a" { type = number }
output "a" { sensitive = false }
terraform {
  cloud {}
}
resource "a_b" "c" {
  count = 2
  lifecycle {
    create_before_destroy = false
    ignore_changes        = []
  }
  provisioner "local-exec" {
    command    = "c"
    when       = destroy
    on_failure = continue
  }
}`).Root
	variable, output, c := root.Variables["a"], root.Outputs["a"], resource(root, "a_b.c")
	equal(t, []any{asJSON(variable.Default), variable.Sensitive, variable.Nullable}, "[1 true false]")
	equal(t, []any{output.Value != nil, output.Sensitive, root.Backend.Kind}, "[true false cloud]")
	equal(t, []any{c.Provider.ProviderName, c.Count != nil, c.CreateBeforeDestroy, c.PreventDestroy, len(c.IgnoreChanges)}, "[a.b true false true 2]")
	equal(t, []any{len(c.Provisioners), c.Provisioners[0].OnDestroy, c.Provisioners[0].ContinueOnFailure}, "[1 true true]")
}

func TestReferencesAreTheSameInBothSyntaxes(t *testing.T) {
	locals, _ := declaring("abcdefz")
	root := load(t, `
resource "a_b" "native" {
  count = local.z
  tags  = { (local.a) = [for x in local.b : x] }
  outer {
    dynamic "rule" {
      for_each = local.c
      iterator = it
      labels   = [it.key]
      content {
        dynamic "port" {
          for_each = it.value
          content { v = [port.value, it.key, local.d] }
        }
      }
    }
  }
  twice { v = local.e }
  twice { v = local.f }
  lifecycle { ignore_changes = [tags] }
}
-- json.tf.json
{"resource": {"a_b": {"json": {
  "count": "${local.z}",
  "tags": {"${local.a}": "${[for x in local.b : x]}"},
  "outer": [{"//": "${a.comment}", "dynamic": [{"rule": {
    "for_each": "${local.c}", "labels": ["${it.key}"], "iterator": "it",
    "content": {"dynamic": {"port": [{"for_each": "${it.value}", "content": {"v": ["${port.value}", "${it.key}", "${local.d}"]}}]}}
  }}]}],
  "twice": {"v": "${local.e}"},
  "twice": {"v": "${local.f}"}
}}}}`+locals).Root
	equal(t, localsIn(resource(root, "a_b.native").Body), "[a b c d e f]")
	equal(t, localsIn(resource(root, "a_b.json").Body), "[a b c d e f]")
}

func TestWhatTofuDoesNotOverrideIsLeftAlone(t *testing.T) {
	tofu, folder := configtest.NeedTofu(t), configtest.Folder(t, `
variable "a" { type = object({ b = optional(string, "base") }) }
resource "terraform_data" "a" {
  input = var.a.b
  lifecycle { enabled = true }
}
-- override.tf
variable "a" { type = object({ b = optional(string, "override") }) }
resource "terraform_data" "a" {
  lifecycle { enabled = false }
}`)
	if output, _ := tofu.Run(folder, "plan", "-var", "a={}"); !strings.Contains(output, `input  = "base"`) {
		t.Fatal(output)
	}
	loaded, diags := config.Load(config.Options{Folder: folder, Variables: giving(map[string]cty.Value{"a": cty.EmptyObjectVal})})
	enabled, _ := resource(loaded.Root, "terraform_data.a").Enabled.Value(nil)
	equal(t, []any{asJSON(loaded.RootValues["a"]), enabled.True(), diags.HasErrors(), diags[0].Summary}, `[{"b":"base"} true false Override has no effect]`)
}
