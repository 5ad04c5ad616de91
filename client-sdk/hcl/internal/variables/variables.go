// Package variables gathers the values of the root module's variables from all their sources.
package variables

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/marks"
)

// A Source is one --var or --var-file.
type Source struct {
	Flag string `json:"flag"`
	File string `json:"file"`
}

// An offer is a value that has yet to be read. As in tofu, one that is outranked never is.
type offer func(*config.Variable) (config.Given, hcl.Diagnostics)

type reader struct {
	folder   string
	declared map[string]*config.Variable
	offers   map[string]offer
	diags    hcl.Diagnostics
}

// Read gives a config.Options.Variables. From the weakest, the sources are: TF_VAR_ in the
// environment, terraform.tfvars, *.auto.tfvars, the stack's settings, and those typed, in order.
func Read(folder string, environ []string, settings map[string]cty.Value, typed []Source) func(map[string]*config.Variable) (map[string]config.Given, hcl.Diagnostics) {
	return func(declared map[string]*config.Variable) (map[string]config.Given, hcl.Diagnostics) {
		r := &reader{folder: folder, declared: declared, offers: map[string]offer{}}
		for _, entry := range environ {
			key, text, _ := strings.Cut(entry, "=")
			if name, ok := strings.CutPrefix(key, "TF_VAR_"); ok {
				r.offers[name] = typedIn(cty.StringVal(text), key)
			}
		}
		r.automaticFiles()
		for name, value := range settings {
			r.offers[name] = typedIn(value, "the stack's config")
		}
		for _, source := range typed {
			if source.File != "" {
				r.file(source.File)
			} else {
				r.flag(source.Flag)
			}
		}
		return r.take()
	}
}

func (r *reader) take() (map[string]config.Given, hcl.Diagnostics) {
	all := map[string]config.Given{}
	for _, name := range slices.Sorted(maps.Keys(r.declared)) {
		if read := r.offers[name]; read != nil {
			given, diags := read(r.declared[name])
			if r.diags = append(r.diags, diags...); !diags.HasErrors() {
				all[name] = given
			}
		}
	}
	return all, r.diags
}

func (r *reader) flag(text string) {
	name, value, ok := strings.Cut(text, "=")
	switch {
	case !ok || name == "":
		// It is not shown, since it may be a secret whose name was left out.
		r.fail("Invalid --var", "It needs a name, an equals sign and a value, as in --var region=eu-west-1. For a file, use --var-file.")
	case r.declared[name] == nil && r.declared[strings.TrimSpace(name)] != nil:
		r.fail("Invalid --var", "Leave out the spaces around the name, as in --var %s=VALUE.", strings.TrimSpace(name))
	case r.declared[name] == nil:
		r.fail("Value for an undeclared variable", "--var sets %q, but the root module has no such variable.%s", name, config.Suggest(name, maps.Keys(r.declared)))
	default:
		r.offers[name] = typedIn(cty.StringVal(value), "--var "+name)
	}
}

func (r *reader) fail(summary, detail string, args ...any) {
	r.diags = append(r.diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(detail, args...)})
}

// typedIn offers a value that is HCL, if it is a string and the variable's type calls for that.
func typedIn(value cty.Value, from string) offer {
	return func(variable *config.Variable) (config.Given, hcl.Diagnostics) {
		text, marked := value.Unmark()
		if variable.Literal || text.Type() != cty.String || text.IsNull() || !text.IsKnown() {
			return config.Given{Value: value, From: from}, nil
		}
		parsed := cty.DynamicVal
		expr, diags := config.ParseExpression(text.AsString(), from, hcl.InitialPos)
		if !diags.HasErrors() {
			parsed, diags = expr.Value(nil)
		}
		if !diags.HasErrors() {
			return config.Given{Value: parsed.WithMarks(marked), From: from}, nil
		}
		detail := fmt.Sprintf(`The value from %s must be a constant in HCL, such as ["a", "b"] or { name = "a" }. Check that the shell has kept its quotes.`, from)
		if first := diags[0]; !isSecret(variable) && !marks.Hidden(value) {
			detail += fmt.Sprintf("\n\n%s: %s", first.Summary, first.Detail)
		}
		return config.Given{}, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Invalid value for variable " + variable.Name, Detail: detail, Subject: &variable.Range}}
	}
}

func isSecret(variable *config.Variable) bool { return variable.Sensitive || variable.Ephemeral }
