package funcs

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

const (
	maxTemplateDepth = 1024
	// Depth alone is no bound on a template that includes itself twice.
	maxTemplateRenders = 100_000
)

type templates struct {
	files files
	guard func(hclsyntax.Expression)
	table map[string]function.Function
	// parsed has the latest *template for each path.
	parsed sync.Map
}

type template struct {
	source     string
	expr       hclsyntax.Expression
	references []hcl.Traversal
}

// A rendering is one call from the configuration, with all the templates that it includes.
type rendering struct {
	functions      *hcl.EvalContext
	depth, renders int
	// stopped ends the rest at once. HCL goes on to a template's next part after an error.
	stopped error
}

// functions returns the two functions as a configuration sees them, or within a rendering.
func (t *templates) functions(within *rendering) map[string]builtin {
	file := func(args []cty.Value) (cty.Value, error) {
		template, err := t.load(args[0].AsString())
		if err != nil {
			return cty.NilVal, argumentError(0, err)
		}
		return t.render(template, args[1], within)
	}
	inline := func(args []cty.Value) (cty.Value, error) {
		template, err := t.parse("template", args[0].AsString())
		if err != nil {
			return cty.NilVal, argumentError(0, err)
		}
		variables, marks := args[1].Unmark()
		result, err := t.render(template, variables, within)
		if err != nil {
			return cty.NilVal, err
		}
		return result.WithMarks(marks, foreignWithin(variables)), nil
	}
	// As in OpenTofu, any secret variable makes a file's result secret, but a string's only if it is used.
	return map[string]builtin{
		"templatefile": defineNullable(cty.DynamicPseudoType, file, text("path"), param("vars", cty.DynamicPseudoType)),
		"templatestring": defineNullable(cty.DynamicPseudoType, inline, text("data"),
			function.Parameter{Name: "vars", Type: cty.DynamicPseudoType, AllowMarked: true}),
	}
}

// load reads the file each time, since a provisioner or a resource may have rewritten it.
func (t *templates) load(path string) (*template, error) {
	source, err := t.files.readText(path)
	if err != nil {
		return nil, err
	}
	if cached, ok := t.parsed.Load(path); ok && cached.(*template).source == source {
		return cached.(*template), nil
	}
	parsed, err := t.parse(path, source)
	if err == nil {
		t.parsed.Store(path, parsed)
	}
	return parsed, err
}

func (t *templates) parse(name, source string) (*template, error) {
	if err := checkNesting(source); err != nil {
		return nil, err
	}
	expr, diags := hclsyntax.ParseTemplate([]byte(source), name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, fmt.Errorf("the template is not valid:%s", listFailures(diags))
	}
	parsed := &template{source: source, expr: expr, references: expr.Variables()}
	if t.guard != nil {
		t.guard(expr)
	}
	return parsed, nil
}

func (t *templates) start() *rendering {
	started := &rendering{functions: (&hcl.EvalContext{Functions: t.table}).NewChild()}
	started.functions.Functions = map[string]function.Function{}
	for name, builtin := range t.functions(started) {
		addCore(started.functions.Functions, name, builtin.function(t.files.limit))
	}
	return started
}

func (t *templates) render(template *template, given cty.Value, within *rendering) (cty.Value, error) {
	variables, err := template.variables(given)
	if err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	if within == nil {
		within = t.start()
	}
	within.renders++
	within.depth++
	defer func() { within.depth-- }()
	if within.stopped == nil && (within.depth > maxTemplateDepth || within.renders > maxTemplateRenders) {
		within.stopped = LimitError{fmt.Sprintf(
			"templates include each other more than %d deep or %d times; look for one that includes itself without end",
			maxTemplateDepth, maxTemplateRenders)}
	}
	if within.stopped != nil {
		return cty.NilVal, within.stopped
	}

	ctx := within.functions.NewChild()
	ctx.Variables = variables
	result, diags := template.expr.Value(ctx)
	if stopped, ok := LimitIn(diags); ok {
		within.stopped = stopped
		return cty.NilVal, stopped
	}
	if diags.HasErrors() {
		// A loop repeats its error, and each level of inclusion would multiply the list.
		first := slices.IndexFunc(diags, func(diag *hcl.Diagnostic) bool { return diag.Severity == hcl.DiagError })
		return cty.NilVal, fmt.Errorf("the template failed:%s", listFailures(diags[first:first+1]))
	}
	return result, nil
}

func (t *template) variables(given cty.Value) (map[string]cty.Value, error) {
	if !isMapping(given.Type()) {
		return nil, fmt.Errorf("a map or an object is required, not a %s", given.Type().FriendlyName())
	}
	variables := given.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !hclsyntax.ValidIdentifier(name) {
			return nil, fmt.Errorf("%q cannot name a variable: start with a letter, and go on with letters, digits, _ or -", name)
		}
	}
	for _, reference := range t.references {
		if _, ok := variables[reference.RootName()]; !ok {
			return nil, fmt.Errorf("it lacks %q, which is used at %s", reference.RootName(), reference[0].SourceRange())
		}
	}
	return variables, nil
}
