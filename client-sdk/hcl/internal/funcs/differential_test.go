package funcs

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"resmon.invalid/hcl/internal/config/configtest"
	"resmon.invalid/hcl/internal/marks"
)

// These are newer than the tofu of the tests. TestAssumptions and TestConvert cover them.
func isNewerThanTofu(name string) bool {
	return name == "convert" || strings.HasPrefix(name, "assume")
}

func TestTheTableHasWhatTofuHasAndEachHasACase(t *testing.T) {
	called := map[string]bool{}
	for _, source := range cases(t) {
		hclsyntax.VisitAll(parse(t, source), func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				called[call.Name] = true
			}
			return nil
		})
	}
	table := Builtin()
	for name := range table {
		if !strings.HasPrefix(name, "core::") && !isNewerThanTofu(name) && !called[name] {
			t.Errorf("%s has no case", name)
		}
	}

	printed, err := configtest.NeedTofu(t).Run(t.TempDir(), "metadata", "functions", "-json")
	must(t, err)
	var listed struct {
		Signatures map[string]struct {
			Parameters []any
			Rest       any `json:"variadic_parameter"`
		} `json:"function_signatures"`
	}
	must(t, json.Unmarshal([]byte(printed), &listed))
	if len(listed.Signatures) < 200 {
		t.Fatalf("tofu lists only %d functions", len(listed.Signatures))
	}
	for name, want := range listed.Signatures {
		if f, ok := table[name]; !ok {
			t.Errorf("%s is missing", name)
		} else if len(f.Params()) != len(want.Parameters) || (f.VarParam() == nil) != (want.Rest == nil) {
			t.Errorf("%s takes another number of arguments", name)
		}
	}
}

// A plan does not show an unknown value's type or refinements, but it shows what follows from them.
var probes = []string{
	"(%s) == null", "can((%s).other)", "can(upper(%s))", "can(abs(%s))", "can(length(%s))",
	`can(concat(%s, []))`, `can(length(%s)) ? try(length(%[1]s), null) : null`,
}

func TestEveryCaseAgreesWithTofu(t *testing.T) {
	tofu := configtest.NeedTofu(t)
	folder := caseFolder(t)
	ctx := scope(planTable(folder))

	// One plan says which cases fail, and a second gives the results of the others.
	sources := cases(t)
	var attempts, valid []string
	for _, source := range sources {
		attempts = append(attempts, "can("+source+")")
	}
	for i, theirs := range plan(t, tofu, folder, attempts) {
		value, diags := parse(t, sources[i]).Value(ctx)
		switch failed := theirs == describe(t, cty.False); {
		case failed && !diags.HasErrors():
			t.Errorf("%s\n  fails in tofu, but is %#v", sources[i], value)
		case !failed && diags.HasErrors():
			t.Errorf("%s\n  works in tofu, but: %s", sources[i], diags)
		case failed && strings.Contains(said(diags), "goroutine"):
			t.Errorf("%s\n  shows a stack: %s", sources[i], diags)
		case !failed:
			valid = append(valid, sources[i])
			if !value.IsKnown() {
				for _, probe := range probes {
					valid = append(valid, fmt.Sprintf(probe, sources[i]))
				}
			}
		}
	}
	for i, theirs := range plan(t, tofu, folder, valid) {
		if ours := describe(t, evaluate(t, ctx, valid[i])); ours != theirs {
			t.Errorf("%s\n  here: %+v\n  tofu: %+v", valid[i], ours, theirs)
		}
	}
}

// A description is what a plan shows of a value.
type description struct {
	// The type is shown only if all of the value is known.
	Value, Type        string
	Unknown, Sensitive string
}

var scopeName = regexp.MustCompile(`\b([ut])\.(any|str|num|bool|list|set|map|obj|tuple|none)\b`)

func plan(t *testing.T, tofu configtest.Tofu, folder string, sources []string) []description {
	t.Helper()
	// The resource shows which parts are unknown or sensitive, and the outputs show types.
	var inputs, outputs strings.Builder
	for i, source := range sources {
		source = scopeName.ReplaceAllStringFunc(source, func(name string) string {
			return map[byte]string{'u': "local.", 't': "var."}[name[0]] + name
		})
		fmt.Fprintf(&inputs, "c%d = %s\n", i, source)
		fmt.Fprintf(&outputs, "output \"c%d\" {\n value = [%s]\n sensitive = true\n}\n", i, source)
	}
	write(t, folder, "main.tf", fmt.Sprintf(
		"%s\nresource \"terraform_data\" \"all\" {\n triggers_replace = {\n%s}\n}\n%s",
		tofuScope, &inputs, &outputs))
	if printed, err := tofu.Run(folder, "plan", "-out=plan"); err != nil {
		t.Fatalf("%s\n%.5000s", err, printed)
	}
	printed, err := tofu.Run(folder, "show", "-json", "plan")
	must(t, err)

	type parts struct {
		Cases map[string]any `json:"triggers_replace"`
	}
	var shown struct {
		Planned struct {
			Outputs map[string]struct{ Type any }
		} `json:"planned_values"`
		Resources []struct {
			Change struct {
				After     parts
				Unknown   parts `json:"after_unknown"`
				Sensitive parts `json:"after_sensitive"`
			}
		} `json:"resource_changes"`
	}
	decoder := json.NewDecoder(strings.NewReader(printed))
	decoder.UseNumber()
	// The other resource has false where this one has its cases.
	if err := decoder.Decode(&shown); err != nil && len(shown.Resources) != 2 {
		t.Fatal(err)
	}
	change := shown.Resources[0].Change
	descriptions := make([]description, len(sources))
	for i := range sources {
		name := fmt.Sprint("c", i)
		descriptions[i] = description{
			Value:     canonical(t, change.After.Cases[name]),
			Type:      canonical(t, shown.Planned.Outputs[name].Type),
			Unknown:   pathsOfTrue(change.Unknown.Cases[name], "$"),
			Sensitive: pathsOfTrue(change.Sensitive.Cases[name], "$"),
		}
	}
	return descriptions
}

func describe(t *testing.T, marked cty.Value) description {
	value, _ := marked.UnmarkDeep()
	var ty any
	if value.IsWhollyKnown() {
		ty = cty.Tuple([]cty.Type{value.Type()})
	}
	return description{
		Value:     canonical(t, knownParts(t, value)),
		Type:      canonical(t, ty),
		Unknown:   pathsOfTrue(where(value, func(part cty.Value) bool { return !part.IsKnown() }), "$"),
		Sensitive: pathsOfTrue(where(marked, func(part cty.Value) bool { return part.HasMark(marks.Sensitive) }), "$"),
	}
}

// knownParts is the value as a plan writes it: an unknown is left out of an object, and null in a list.
func knownParts(t *testing.T, value cty.Value) any {
	switch {
	case !present(value):
		return nil
	case isMapping(value.Type()):
		parts := map[string]any{}
		for key, part := range value.AsValueMap() {
			if part.IsKnown() {
				parts[key] = knownParts(t, part)
			}
		}
		return parts
	case isSequence(value.Type()):
		parts := []any{}
		for _, part := range value.Elements() {
			parts = append(parts, knownParts(t, part))
		}
		return parts
	}
	encoded, err := ctyjson.Marshal(value, value.Type())
	must(t, err)
	return json.RawMessage(encoded)
}

// where has the value's shape, with true for each part that passes.
func where(value cty.Value, passes func(cty.Value) bool) any {
	if passes(value) {
		return true
	}
	parts := map[string]any{}
	if value, _ = value.Unmark(); present(value) && isMapping(value.Type()) {
		for key, part := range value.AsValueMap() {
			parts[key] = where(part, passes)
		}
	} else if present(value) && isSequence(value.Type()) {
		for i, part := range value.AsValueSlice() {
			parts[fmt.Sprint(i)] = where(part, passes)
		}
	}
	return parts
}

func pathsOfTrue(shape any, path string) string {
	var paths []string
	switch shape := shape.(type) {
	case bool:
		if shape {
			return path + " "
		}
	case map[string]any:
		for key, part := range shape {
			paths = append(paths, pathsOfTrue(part, path+"."+key))
		}
	case []any:
		for i, part := range shape {
			paths = append(paths, pathsOfTrue(part, fmt.Sprint(path, ".", i)))
		}
	}
	slices.Sort(paths)
	return strings.Join(paths, "")
}

func canonical(t *testing.T, value any) string {
	encoded, err := json.Marshal(value)
	must(t, err)
	return string(encoded)
}
