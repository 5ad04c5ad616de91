package variables_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/config/configtest"
	"resmon.invalid/hcl/internal/diagnose"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/variables"
)

type sources struct {
	text     string
	environ  []string
	settings map[string]cty.Value
	typed    []variables.Source
}

// load gives all the diagnostics as they would be printed, each after its severity.
func (s sources) load(t *testing.T) (map[string]cty.Value, string) {
	folder := configtest.Folder(t, s.text)
	loaded, diags := config.Load(config.Options{Folder: folder, Variables: variables.Read(folder, s.environ, s.settings, s.typed)})
	printed := ""
	for _, diag := range diags {
		printed += map[hcl.DiagnosticSeverity]string{hcl.DiagError: "error: ", hcl.DiagWarning: "warning: "}[diag.Severity]
		printed += diagnose.Text(diag, loaded.Files) + "\n"
	}
	return loaded.RootValues, printed
}

func TestEverySourceRanksAndIsReadAsInTofu(t *testing.T) {
	tofu := configtest.NeedTofu(t)
	given := sources{
		text: `
variable "a" {}
variable "b" {}
variable "c" {}
variable "d" {}
variable "e" {}
variable "f" {}
variable "g" {}
variable "h" {}
variable "hidden" {}
variable "untyped" {}
variable "anything" { type = any }
variable "number" { type = number }
variable "empty" { default = "default" }
variable "outranked" { type = list(string) }
variable "object" { type = object({ a = optional(number, 1), b = set(string) }) }
variable "not_null" {
  default  = "default"
  nullable = false
}
output "all" {
  value = jsonencode({
    a = var.a, b = var.b, c = var.c, d = var.d, e = var.e, f = var.f, g = var.g, h = var.h, hidden = var.hidden,
    untyped = var.untyped, anything = var.anything, number = var.number, empty = var.empty,
    outranked = var.outranked, object = var.object, not_null = var.not_null,
  })
}
-- terraform.tfvars
b         = "tfvars"
c         = "tfvars"
not_null  = null
outranked = var.mistake
-- terraform.tfvars.json
{"c": "${json}", "d": "json", "//": "a comment"}
-- a.auto.tfvars.json
{"d": "a.auto", "e": "a.auto"}
-- b.auto.tfvars
e = "b.auto"
f = "b.auto"
-- .auto.tfvars
hidden = true
-- other.tfvars
a = "not read"
-- env/prod
{"f": "file", "g": "file", "h": "file"}`,
		environ: []string{"TF_VAR_a=env=1", "TF_VAR_b=env", "TF_VAR_A=other", "TF_VAR_undeclared={", "TF_VAR_outranked=[", `TF_VAR_object={ b = ["y", "x"] }`},
		typed: []variables.Source{
			{Flag: "g=flag"}, {File: "env/prod"}, {Flag: "h= flag,=\"x\" "},
			{Flag: "untyped=[1]"}, {Flag: "anything=[1]"}, {Flag: "number=1.50"}, {Flag: "empty="}, {Flag: "outranked=[1]"},
		},
	}
	values, printed := given.load(t)
	if printed != "" {
		t.Fatal(printed)
	}
	ours, _ := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(values)}.MarshalJSON()

	args := append(given.environ, "apply", "-auto-approve")
	for _, source := range given.typed {
		if source.File != "" {
			args = append(args, "-var-file", source.File)
		} else {
			args = append(args, "-var", source.Flag)
		}
	}
	folder := configtest.Folder(t, given.text)
	if output, err := tofu.Run(folder, args...); err != nil {
		t.Fatal(output)
	}
	if theirs, _ := tofu.Run(folder, "output", "-raw", "all"); theirs != string(ours) {
		t.Errorf("ours   %s\ntheirs %s", ours, theirs)
	}
}

func TestSettingsRankAboveFilesAndBelowFlags(t *testing.T) {
	values, printed := sources{
		text: `
variable "a" { type = list(number) }
variable "b" {}
variable "c" { type = list(string) }
-- z.auto.tfvars
a = []
-- ._z.auto.tfvars
not HCL`,
		settings: map[string]cty.Value{
			"a": cty.StringVal("[7]").Mark(marks.Sensitive), "b": cty.StringVal("setting"),
			"c": cty.TupleVal([]cty.Value{cty.True}), "undeclared": cty.True,
		},
		typed: []variables.Source{{Flag: "b=flag"}},
	}.load(t)
	want := cty.ObjectVal(map[string]cty.Value{
		"a": cty.ListVal([]cty.Value{cty.NumberIntVal(7)}).Mark(marks.Sensitive),
		"b": cty.StringVal("flag"),
		"c": cty.ListVal([]cty.Value{cty.StringVal("true")}),
	})
	if printed != "" || !cty.ObjectVal(values).RawEquals(want) {
		t.Errorf("%#v\n%s", values, printed)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const declared = `variable "zones" { type = list(number) }`
	flag := func(text string) sources { return sources{text: declared, typed: []variables.Source{{Flag: text}}} }
	file := func(text string) sources { return sources{text: declared + "\n-- terraform.tfvars\n" + text} }
	for want, given := range map[string]sources{
		"error: Invalid --var":                      flag("zones"),
		"Leave out the spaces":                      flag("zones = []"),
		"error: Value for an undeclared variable":   flag("other=1"),
		`Did you mean "zones"?`:                     flag("zone=[]"),
		"shell has kept its quotes":                 flag("zones=[a]"),
		"The value is from --var zones":             flag("zones=1"),
		"Nested too deeply":                         flag("zones=" + strings.Repeat("[", 1000)),
		"The value from TF_VAR_zones":               {text: declared, environ: []string{"TF_VAR_zones="}},
		"error: Cannot read gone.tfvars":            {text: declared, typed: []variables.Source{{File: "gone.tfvars"}}},
		"warning: Value for an undeclared variable": file("other = 1"),
		"error: Block in a variables file":          file(`variable "zones" {}`),
		"terraform.tfvars line 2:\n   2: zones = 1": file("\nzones = 1"),
		"   1: zones = [1 2]":                       file("zones = [1 2]"),
		"Function calls not allowed":                file("zones = range(2)"),
	} {
		if _, printed := given.load(t); !strings.Contains(printed, want) {
			t.Errorf("want %q, got:\n%s", want, printed)
		}
	}
}

func TestNoMessageShowsASecret(t *testing.T) {
	const declared = `
variable "plain" { type = map(number) }
variable "secret" {
  type      = map(number)
  sensitive = true
}
`
	for _, given := range []sources{
		{text: "-- terraform.tfvars\nsecret = { hunter2 = true }"},
		{text: "-- terraform.tfvars\nsecret = hunter2"},
		{text: "-- terraform.tfvars\nsecret = \"hunter2"},
		{text: "-- terraform.tfvars\nsecret = \"%{hunter2}\""},
		{text: "-- terraform.tfvars\nsecret = { for k in [1, 2] : \"hunter2\" => k }"},
		{text: "-- terraform.tfvars\nsecret = { for k in [\"hunter2\"] : k => k + 1 }"},
		{text: "-- terraform.tfvars\nsceret = \"hunter2\""},
		{text: "-- terraform.tfvars\nsecret = \"hunter2\"\nsecret = \"hunter2\""},
		{text: "-- terraform.tfvars.json\n" + `{"plain": 1, "secret": {"hunter2": 1}}`},
		{text: "-- terraform.tfvars.json\n" + `{"secret": hunter2}`},
		{typed: []variables.Source{{Flag: "hunter2"}}},
		{typed: []variables.Source{{Flag: `secret="%{hunter2}"`}}},
		{environ: []string{"TF_VAR_secret={ hunter2 = true }"}},
		{settings: map[string]cty.Value{"plain": cty.StringVal(`"%{hunter2}"`).Mark(marks.Sensitive)}},
		{settings: map[string]cty.Value{"plain": cty.StringVal("{ hunter2 = true }").Mark(marks.Sensitive)}},
	} {
		given.text = declared + given.text
		if _, printed := given.load(t); printed == "" || strings.Contains(printed, "hunter") {
			t.Errorf("%+v gives:\n%s", given, printed)
		}
	}
}
