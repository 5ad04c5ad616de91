package program

import (
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/config/configtest"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/task"
)

func TestAWithheldSettingIsAnUnknownSecretOfItsType(t *testing.T) {
	for declared, want := range map[string]cty.Type{
		"any":                                 cty.DynamicPseudoType,
		"string":                              cty.String,
		"number":                              cty.Number,
		"set(string)":                         cty.Set(cty.String),
		"object({ a = optional(number, 1) })": cty.Object(map[string]cty.Type{"a": cty.Number}),
	} {
		t.Run(declared, func(t *testing.T) {
			t.Chdir(configtest.Folder(t, `variable "it" {
				type     = `+declared+`
				nullable = false
				validation {
					condition     = var.it != var.it
					error_message = "Never met."
				}
			}`))
			loaded, diags := load(Options{}, stack{Config: map[string]setting{"it": {Text: `{"a": "` + withheld + `"}`}}})
			configtest.Must(t, eval.Failure(diags))
			meter := &expr.Meter{MaxBytes: 1 << 20}
			g, diags := graph.Build(loaded.Root, expr.NewCompiler(meter), nil)
			configtest.Must(t, eval.Failure(diags))
			evaluate := func(applying bool) (cty.Value, error) {
				e := eval.New(g.Root, eval.Options{Loop: task.NewLoop(), Meter: meter, Variables: loaded.RootValues, Applying: applying})
				e.NoteUnknownFrom("data.terraform_remote_state.net")
				return e.Root.Value(g.Root.Variables["it"], nil)
			}
			got, err := evaluate(false)
			configtest.Must(t, err)
			if got.IsKnown() || !got.HasMark(marks.Sensitive) || !got.Type().Equals(want) {
				t.Errorf("got %#v", got)
			}
			if _, err := evaluate(true); err == nil || !strings.Contains(err.Error(), "Value is withheld") {
				t.Errorf("an apply passed over a condition that it cannot know: %v", err)
			}
		})
	}
}
