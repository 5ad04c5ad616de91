package config

import (
	"cmp"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/marks"
)

// maxEarlyChain bounds the stack, where each local uses the next.
const maxEarlyChain = 10_000

// An earlyScope evaluates what is needed before any resource exists: the sources and versions of
// modules, the backend's path, and what may be destroyed. It has only variables, locals, path and
// terraform.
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
	value, ok := s.argument(expr, argument, cty.String)
	if !ok || value.IsNull() {
		return "", ok
	}
	return value.AsString(), true
}

// argument gives a value that is known, unmarked and of the type, or else reports why not.
func (s *earlyScope) argument(expr hcl.Expression, name string, want cty.Type) (cty.Value, bool) {
	value, diags := s.evaluate(expr)
	if diags.HasErrors() {
		for _, diag := range diags {
			explained := *diag
			explained.Detail += "\n\nThe " + name + " at " + line(expr.Range()) + " is needed before anything is planned."
			s.loader.add(hcl.Diagnostics{&explained})
		}
		return cty.NilVal, false
	}
	switch converted, err := convert.Convert(value, want); {
	case marks.Hidden(value):
		s.loader.fail(expr.Range(), "Invalid "+name, "It is shown and stored, so it cannot come from a sensitive or ephemeral value.")
	case err != nil || !converted.IsKnown():
		s.loader.fail(expr.Range(), "Invalid "+name, "It must be a %s that is known before anything is planned.", want.FriendlyName())
	default:
		converted, _ = converted.Unmark()
		return converted, true
	}
	return cty.NilVal, false
}

// argumentForRun is for what installing does not need. If the root lacks variables, it may give
// nothing and say nothing, since a run stops at MissingVariables.
func (s *earlyScope) argumentForRun(expr hcl.Expression, name string, want cty.Type) (cty.Value, bool) {
	if config := s.loader.config; len(config.RootValues) < len(config.Root.Variables) {
		if _, diags := s.evaluate(expr); diags.HasErrors() {
			return cty.NilVal, false
		}
	}
	return s.argument(expr, name, want)
}

func (s *earlyScope) evaluate(expr hcl.Expression) (cty.Value, hcl.Diagnostics) {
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
	context := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: s.loader.functions}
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
