package graph

import (
	"strings"
	"testing"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/config/configtest"
	"resmon.invalid/hcl/internal/expr"
)

func TestOutputsTaken(t *testing.T) {
	const all, counted, keyed = "(all)", "count = 1", "for_each = { k = 1 }"
	for _, c := range []struct{ inside, value, want string }{
		{"", `1`, ""},
		{"", `[X.outputs.b.deep, X.outputs["a"], X.outputs.b[local.k], X.backend]`, "a b"},
		{"", `[X.outputs.a, X.outputs]`, all},
		{"", `X`, all},
		{"", `X.outputs[local.k].a`, all},
		{"", `X[local.k].a`, all},
		{counted, `[X[0].outputs.a, X[local.k].outputs["b"], X[*].outputs.c]`, "a b c"},
		{counted, `X[0]`, all},
		{counted, `X[*].outputs`, all},
		{counted, `X[local.k].outputs[local.k]`, all},
		{keyed, `[X["k"].outputs.a, X["outputs"].outputs["b"], [for k in ["k"] : X[k].outputs.c]]`, "a b c"},
		{keyed, `[for each in X : each.outputs.a]`, all},
		{"lifecycle {\n postcondition {\n condition = self.outputs.a\n error_message = \"No.\"\n}\n}", `1`, "a"},
	} {
		text := strings.ReplaceAll(`
			data "terraform_remote_state" "it" {
				backend = "resmon"
				`+c.inside+`
			}
			locals { k = 0 }
			output "it" {
				value      = `+c.value+`
				depends_on = [X]
			}`, "X", "data.terraform_remote_state.it")
		loaded, diags := config.Load(config.Options{Folder: configtest.Folder(t, text)})
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		g, diags := Build(loaded.Root, expr.NewCompiler(new(expr.Meter)), nil)
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		names, certain := g.Root.Resources[address.Resource{Mode: address.Data, Type: "terraform_remote_state", Name: "it"}].OutputsTaken()
		if !certain {
			names = []string{all}
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s takes %q, want %q", c.value, got, c.want)
		}
	}
}
