package config

import (
	"cmp"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/marks"
)

// maxEarlyChain bounds the stack, where each local uses the next.
const maxEarlyChain = 10_000

// An earlyScope evaluates what is needed before any resource exists: the sources and versions of
// modules, and the backend's path. It has only variables, locals, path and terraform.
type earlyScope struct {
	loader *loader
	module *Module
	parent *earlyScope
	// results are by reference, and nil while one is being evaluated.
	results map[string]*earlyResult
	chain   int
}

type earlyResult struct {
	value cty.Value
	diags hcl.Diagnostics
}

func newEarlyScope(l *loader, module *Module, parent *earlyScope) *earlyScope {
	return &earlyScope{loader: l, module: module, parent: parent, results: map[string]*earlyResult{}}
}

// text evaluates an argument to a string, which is empty for null.
func (s *earlyScope) text(expr hcl.Expression, argument string) (string, bool) {
	value, diags := s.evaluate(expr)
	if diags.HasErrors() {
		for _, diag := range diags {
			explained := *diag
			explained.Detail += "\n\nThe " + argument + " at " + line(expr.Range()) + " is needed before anything is planned."
			s.loader.add(hcl.Diagnostics{&explained})
		}
		return "", false
	}
	switch text, err := convert.Convert(value, cty.String); {
	case marks.Hidden(value):
		s.loader.fail(expr.Range(), "Invalid "+argument, "It is shown and stored, so it cannot come from a sensitive or ephemeral value.")
	case err != nil || !text.IsKnown():
		s.loader.fail(expr.Range(), "Invalid "+argument, "It must be a string that is known before anything is planned.")
	case text.IsNull():
		return "", true
	default:
		text, _ = text.Unmark()
		return text.AsString(), true
	}
	return "", false
}

func (s *earlyScope) evaluate(expr hcl.Expression) (cty.Value, hcl.Diagnostics) {
	if value, diags := expr.Value(&hcl.EvalContext{}); !diags.HasErrors() && value.IsWhollyKnown() {
		return value, nil
	}
	objects := map[string]map[string]cty.Value{}
	for _, reference := range expr.Variables() {
		value, diags := s.lookUp(reference)
		if diags.HasErrors() {
			return cty.DynamicVal, diags
		}
		root := reference.RootName()
		if objects[root] == nil {
			objects[root] = map[string]cty.Value{}
		}
		objects[root][address.Name(reference, 1)] = value
	}
	context := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: s.loader.functions()}
	for root, attributes := range objects {
		context.Variables[root] = cty.ObjectVal(attributes)
	}
	return expr.Value(context)
}

func (s *earlyScope) lookUp(reference hcl.Traversal) (cty.Value, hcl.Diagnostics) {
	root, name, at := reference.RootName(), address.Name(reference, 1), reference.SourceRange()
	full := root + "." + name
	switch full {
	case "path.module":
		return cty.StringVal(s.module.Folder), nil
	case "path.root":
		return cty.StringVal("."), nil
	case "path.cwd":
		return cty.StringVal(filepath.ToSlash(s.loader.root)), nil
	case "terraform.workspace", "tofu.workspace":
		return cty.StringVal(cmp.Or(s.loader.options.Workspace, "default")), nil
	}
	result, started := s.results[full]
	switch {
	case result != nil:
		return result.value, result.diags
	case started:
		return cty.DynamicVal, failure(at, "Circular reference", "%s depends on itself.", full)
	case s.chain > maxEarlyChain:
		return cty.DynamicVal, failure(at, "Chain of locals is too long", "It may have %d links.", maxEarlyChain)
	}
	s.results[full], result = nil, &earlyResult{value: cty.DynamicVal}
	s.chain++
	switch {
	case root == "var" && s.module.Variables[name] != nil:
		result.value, result.diags = s.variable(s.module.Variables[name])
	case root == "local" && s.module.Locals[name] != nil:
		result.value, result.diags = s.evaluate(s.module.Locals[name].Value)
	default:
		result.diags = failure(at, "Value is not known early enough", "Only variables, locals, path and terraform.workspace can be used here, and not %s.", full)
	}
	s.chain--
	s.results[full] = result
	return result.value, result.diags
}

func (s *earlyScope) variable(variable *Variable) (cty.Value, hcl.Diagnostics) {
	value, diags := s.givenFor(variable)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	if variable.Sensitive {
		value = value.Mark(marks.Sensitive)
	}
	if variable.Ephemeral {
		value = value.Mark(marks.Ephemeral)
	}
	return value, nil
}

func (s *earlyScope) givenFor(variable *Variable) (cty.Value, hcl.Diagnostics) {
	if s.parent == nil {
		if value, ok := s.loader.config.RootValues[variable.Name]; ok {
			return value, nil
		}
		return cty.DynamicVal, variable.missing()
	}
	argument := s.module.Call.Arguments[variable.Name]
	switch {
	case argument == nil && variable.Required():
		return cty.DynamicVal, missingArgument(s.module.Call, variable)
	case argument == nil:
		return variable.Default, nil
	}
	value, diags := s.parent.evaluate(argument.Expr)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	return variable.Accept(value, argument.Expr.Range())
}

func (l *loader) functions() map[string]function.Function { return map[string]function.Function{} }
