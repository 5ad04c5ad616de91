package graph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
)

// An origin is where references stand: it says what they may name, and whose edges they make.
type origin struct {
	*builder
	node Node
	// module has the names.
	module *Module
	kind   EdgeKind
	field  string
	// shape gives count or each, and self its own name.
	shape *Shape
	self  *Resource
	check *config.Check
	// unvalidated is for validations, which may read each other's variables.
	unvalidated bool
}

func (b *builder) at(node Node) origin {
	return origin{builder: b, node: node, module: node.Base().Module}
}

// atCall is for what the block that calls the node's module says.
func (b *builder) atCall(node Node) origin {
	called := node.Base().Module
	return origin{builder: b, node: node, module: called.Parent, shape: called.Shape}
}

func (o origin) edge(to Node, kind EdgeKind, key hclsyntax.Expression) {
	vertex := o.node.Base()
	vertex.Edges = append(vertex.Edges, Edge{To: to, Kind: kind, From: o.module, Field: o.field, Key: key})
}

func (o origin) expression(source hcl.Expression) *Expression {
	compiled, diags := o.compiler.Compile(source)
	o.note(diags)
	expression := &Expression{Compiled: compiled}
	o.resolve(compiled, nil, &expression.Uses)
	return expression
}

func (o origin) conditions(sources []*config.Condition) []*Condition {
	o.kind = After
	var conditions []*Condition
	for _, source := range sources {
		conditions = append(conditions, &Condition{o.expression(source.Test), o.expression(source.Message)})
	}
	return conditions
}

func (o origin) dependsOn(traversals []hcl.Traversal) {
	o.kind = DependsOn
	for _, traversal := range traversals {
		o.reference(&expr.Reference{Traversal: traversal}, new(Uses))
	}
}

func (o origin) resolve(compiled *expr.Compiled, iterators []string, uses *Uses) {
	for _, reference := range compiled.References {
		if !slices.Contains(iterators, reference.Traversal.RootName()) {
			o.reference(reference, uses)
		}
	}
	for _, call := range compiled.Calls {
		o.function(call, uses)
	}
}

func (o origin) use(node Node, key hclsyntax.Expression, uses *Uses) {
	o.edge(node, o.kind, key)
	if !slices.Contains(uses.Values, node) {
		uses.Values = append(uses.Values, node)
	}
}

var builtinNames = map[string][]string{
	"path": {"module", "root", "cwd"}, "terraform": {"workspace", "applying"}, "tofu": {"workspace", "applying"},
	"count": {"index"}, "each": {"key", "value"},
}

func (o origin) reference(r *expr.Reference, uses *Uses) {
	root, name, at := r.Traversal.RootName(), address.Name(r.Traversal, 1), r.Traversal.SourceRange()
	switch names := builtinNames[root]; {
	case root == "self":
		if o.self == nil {
			o.fail(at, `Invalid "self" reference`, "Only provisioners and postconditions can use self.")
		}
	case name == "":
		o.fail(at, "Invalid reference", fmt.Sprintf("%q must be followed by a dot and a name. For text, put it in quotes.", root))
	case names != nil && !slices.Contains(names, name):
		o.fail(at, fmt.Sprintf("Invalid %q attribute", root), fmt.Sprintf("There is no %s.%s.%s", root, name, suggest(name, names)))
	case root == "count" || root == "each":
		o.repetition(root, name, at, uses)
	case names != nil:
		uses.Applying = uses.Applying || name == "applying"
	case root == "var":
		if variable, ok := find(o, o.module.Variables, "input variable", name, at); ok && o.unvalidated {
			o.use(variable.Argument, nil, uses)
		} else if ok {
			o.use(variable, nil, uses)
		}
	case root == "local":
		if local, ok := find(o, o.module.Locals, "local value", name, at); ok {
			o.use(local, nil, uses)
		}
	case root == "module":
		if child, ok := find(o, o.module.Calls, "module", name, at); ok {
			o.call(child, r, uses)
		}
	default:
		o.resource(r, uses)
	}
}

func find[V any](o origin, declared map[string]V, kind, name string, at hcl.Range) (V, bool) {
	found, ok := declared[name]
	if !ok {
		o.undeclared(kind, name, slices.Sorted(maps.Keys(declared)), at)
	}
	return found, ok
}

func (o origin) undeclared(kind, name string, declared []string, at hcl.Range) {
	where := "the root module"
	if o.module.Parent != nil {
		where = o.module.Config.Path.String()
	}
	o.fail(at, "Reference to undeclared "+kind, fmt.Sprintf("No %s %q is declared in %s.%s", kind, name, where, suggest(name, declared)))
}

func suggest(given string, names []string) string {
	for _, name := range names {
		if levenshtein.Distance(given, name, nil) < 3 {
			return fmt.Sprintf(" Did you mean %q?", name)
		}
	}
	return ""
}

func (o origin) repetition(root, name string, at hcl.Range, uses *Uses) {
	wanted := expand.ForEach
	if root == "count" {
		wanted = expand.Count
	}
	if o.shape == nil || o.shape.Kind != wanted {
		o.fail(at, fmt.Sprintf("Reference to %q in a context without %s", root, wanted),
			fmt.Sprintf("%s.%s can be used only inside a block that has the argument %s.", root, name, wanted))
	} else if name == "value" {
		uses.EachValue = true
		o.edge(o.shape, o.kind, nil)
	}
}

// instanceKey splits what follows a block's name into the key, if there is one, and the next name.
func instanceKey(r *expr.Reference, shape *Shape, rest hcl.Traversal) (hclsyntax.Expression, string) {
	if shape.Kind != expand.Count && shape.Kind != expand.ForEach {
		return nil, address.Name(rest, 0)
	}
	if len(rest) == 0 && shape.Kind == expand.ForEach && r.Key == nil {
		// A splat takes the whole map as one item.
		return nil, ""
	}
	if len(rest) == 0 {
		return r.Key, r.Attribute
	}
	return &hclsyntax.LiteralValueExpr{Val: expr.StepKey(rest[0])}, address.Name(rest, 1)
}

func (o origin) call(child *Module, r *expr.Reference, uses *Uses) {
	rest := r.Traversal[2:]
	key, name := instanceKey(r, child.Shape, rest)
	outputs := inOrder(child.Outputs, func(output *Output) hcl.Range { return output.Range })
	// An output that does not exist is left to evaluation, where try() may expect it.
	named := child.Outputs[name]
	if named != nil {
		outputs = []*Output{named}
	} else if name != "" && o.kind != DependsOn && len(outputs) > 0 && child.Shape.Kind == expand.Once {
		outputs = nil
	}
	if o.kind == DependsOn {
		o.edge(child.Whole, DependsOn, nil)
		return
	}
	if named == nil || len(rest) == 0 {
		o.edge(child.Whole, loose, key)
	}
	o.edge(child.Shape, After, nil)
	at := slices.IndexFunc(uses.Outputs, func(use ModuleUse) bool { return use.Module == child })
	if at < 0 {
		at, uses.Outputs = len(uses.Outputs), append(uses.Outputs, ModuleUse{Module: child})
	}
	for _, output := range outputs {
		o.edge(output, o.kind, key)
		if use := &uses.Outputs[at]; !slices.Contains(use.Outputs, output) {
			use.Outputs = append(use.Outputs, output)
		}
	}
	if named != nil && named.Config.Deprecated != "" {
		o.note(hcl.Diagnostics{{Severity: hcl.DiagWarning, Summary: "Deprecated output", Detail: named.Config.Deprecated, Subject: r.Traversal.SourceRange().Ptr()}})
	}
}

var modeNames = [...]string{address.Managed: "resource", address.Data: "data source", address.Ephemeral: "ephemeral resource"}

// findResource returns nil once it has said what is wrong.
func (o origin) findResource(traversal hcl.Traversal) (*Resource, hcl.Traversal) {
	at := traversal.SourceRange()
	named, rest, ok := address.TakeResource(traversal)
	resource := o.module.Resources[named]
	switch {
	case !ok:
		o.fail(at, "Invalid reference", fmt.Sprintf("%q must be followed by a type and a name.", traversal.RootName()))
	case resource == nil:
		var declared []string
		for other := range o.module.Resources {
			declared = append(declared, other.String())
		}
		slices.Sort(declared)
		if slices.Contains(declared, "data."+named.String()) {
			o.fail(at, "Reference to undeclared resource", fmt.Sprintf("No resource %q is declared. Did you mean data.%s?", named, named))
		} else {
			o.undeclared(modeNames[named.Mode], named.String(), declared, at)
		}
	case resource.Config.Check != nil && resource.Config.Check != o.check:
		o.fail(at, "Reference to scoped resource", fmt.Sprintf("%s can be used only inside check %q.", named, resource.Config.Check.Name))
		return nil, nil
	}
	return resource, rest
}

func (o origin) resource(r *expr.Reference, uses *Uses) {
	resource, rest := o.findResource(r.Traversal)
	if resource == nil {
		return
	}
	key, name := instanceKey(r, resource.Shape, rest)
	switch at := r.Traversal.SourceRange(); {
	case resource.Shape.Kind == expand.Count && address.Name(rest, 0) != "":
		o.fail(at, "Missing resource instance key", fmt.Sprintf(
			"Because %[1]s has count, its attributes must be read from one instance, such as %[1]s[count.index] or %[1]s[0].", resource.Name))
	case len(rest) > 0 && name != "" && resource.Schema != nil && resource.Schema.Attributes[name] == nil:
		o.fail(at, "Unsupported attribute", fmt.Sprintf("%s has no argument, nested block or attribute named %q.%s",
			resource.Name, name, suggest(name, slices.Sorted(maps.Keys(resource.Schema.Attributes)))))
	case resource == o.self:
		uses.Own = true
	default:
		o.use(resource, key, uses)
	}
}
