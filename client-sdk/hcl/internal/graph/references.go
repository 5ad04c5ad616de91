package graph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
)

// An origin is where references stand: it says what they name, and whose edges they make.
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

// reference makes the edges for one. The loader has refused those that name nothing.
func (o origin) reference(r *expr.Reference, uses *Uses) {
	root, name, at := r.Traversal.RootName(), address.Name(r.Traversal, 1), r.Traversal.SourceRange()
	switch m := o.module; {
	case root == "self" && o.self == nil:
		o.fail(at, "Invalid reference to self", "Only a provisioner or a postcondition can use it.")
	case root == "self":
		o.self.take(address.Name(r.Traversal, 1), address.Member(r.Traversal, 2))
	case root == "terraform" || root == "tofu":
		uses.Applying = uses.Applying || name == "applying"
	case root == "each" && name == "value" && o.shape != nil:
		uses.EachValue = true
		o.edge(o.shape, o.kind, nil)
	case root == "var" && m.Variables[name] != nil && o.unvalidated:
		o.use(m.Variables[name].Argument, nil, uses)
	case root == "var" && m.Variables[name] != nil:
		o.use(m.Variables[name], nil, uses)
	case root == "local" && m.Locals[name] != nil:
		o.use(m.Locals[name], nil, uses)
	case root == "module" && m.Calls[name] != nil:
		o.call(m.Calls[name], r, uses)
	default:
		if named, rest, _ := address.TakeResource(r.Traversal); m.Resources[named] != nil {
			o.resource(m.Resources[named], r, rest, uses)
		}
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
	if named != nil {
		o.deprecated("output", named.Config.Deprecated, r.Traversal.SourceRange())
	}
}

func (o origin) resource(resource *Resource, r *expr.Reference, rest hcl.Traversal, uses *Uses) {
	key, name := instanceKey(r, resource.Shape, rest)
	if len(rest) > 0 {
		o.checkAttribute(resource, name, r.Traversal.SourceRange())
	}
	if o.kind != DependsOn {
		resource.take(name, partAfter(r, key != nil, rest))
	}
	if resource == o.self {
		if uses.Own = true; key != nil {
			uses.OwnKeys = append(uses.OwnKeys, key)
		}
	} else {
		o.use(resource, key, uses)
	}
}

// checkAttribute finds a mistyped name also where try() would hide it, or no instance would read it.
func (b *builder) checkAttribute(resource *Resource, name string, at hcl.Range) {
	if name != "" && resource.Schema != nil && resource.Schema.Attributes[name] == nil {
		b.fail(at, "Unsupported attribute", fmt.Sprintf("%s has no argument, nested block or attribute named %q.%s",
			resource.Name, name, config.Suggest(name, maps.Keys(resource.Schema.Attributes))))
	}
}
