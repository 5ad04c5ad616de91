package graph

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/schema"
)

// Schemas are by their providers' short addresses.
type Schemas map[string]*schema.Provider

type builder struct {
	compiler *expr.Compiler
	schemas  Schemas
	root     *Module
	implied  map[string]*Provider
	diags    hcl.Diagnostics
}

// Build checks every reference. With no schemas, it gives a graph that cannot be evaluated.
func Build(root *config.Module, compiler *expr.Compiler, schemas Schemas) (*Graph, hcl.Diagnostics) {
	b := &builder{compiler: compiler, schemas: schemas, implied: map[string]*Provider{}}
	b.root = b.declare(root, nil)
	b.link(b.root)
	g := &Graph{Root: b.root}
	if !b.diags.HasErrors() {
		b.note(g.order())
	}
	return g, b.diags
}

func (b *builder) note(diags hcl.Diagnostics) { b.diags = append(b.diags, diags...) }

func (b *builder) fail(at hcl.Range, summary, detail string) { b.note(expr.Error(at, summary, detail)) }

func (b *builder) deprecated(kind, message string, at hcl.Range) {
	if message != "" {
		b.note(hcl.Diagnostics{{Severity: hcl.DiagWarning, Summary: "Deprecated " + kind, Detail: message, Subject: &at}})
	}
}

// add makes a node one of the module's.
func add[N Node](m *Module, node N, name string, at hcl.Range) N {
	vertex := node.Base()
	vertex.Module, vertex.Name, vertex.Range = m, name, at
	if m.Entry != nil {
		vertex.Edges = []Edge{{To: m.Entry, Kind: After}}
	}
	m.Nodes = append(m.Nodes, node)
	return node
}

func (v *Vertex) edge(to Node, kind EdgeKind) { v.Edges = append(v.Edges, Edge{To: to, Kind: kind}) }

// inOrder lists blocks as the files have them.
func inOrder[K comparable, V any](blocks map[K]V, at func(V) hcl.Range) []V {
	return slices.SortedFunc(maps.Values(blocks), func(a, b V) int {
		return cmp.Or(cmp.Compare(at(a).Filename, at(b).Filename), cmp.Compare(at(a).Start.Byte, at(b).Start.Byte))
	})
}

// declare makes the nodes, so that link finds whatever a reference names.
func (b *builder) declare(c *config.Module, parent *Module) *Module {
	m := &Module{
		Config: c, Parent: parent,
		Variables: map[string]*Variable{}, Locals: map[string]*Local{}, Outputs: map[string]*Output{},
		Resources: map[address.Resource]*Resource{}, Calls: map[string]*Module{}, Providers: map[config.ProviderName]*Provider{},
	}
	if parent != nil {
		name := "module." + c.Call.Name
		m.Shape = newShape(parent, c.Call.Repetition, name, c.Call.Range)
		m.Entry = add(m, new(Barrier), "(start)", c.Call.Range)
		m.Entry.edge(m.Shape, After)
	}
	for _, v := range inOrder(c.Variables, func(v *config.Variable) hcl.Range { return v.Range }) {
		argument := add(m, &Argument{Config: v}, "var."+v.Name, v.Range)
		m.Variables[v.Name] = add(m, &Variable{Argument: argument}, "var."+v.Name, v.Range)
	}
	for _, l := range inOrder(c.Locals, func(l *config.Local) hcl.Range { return l.Range }) {
		m.Locals[l.Name] = add(m, &Local{Config: l}, "local."+l.Name, l.Range)
	}
	for _, p := range inOrder(c.Providers, func(p *config.Provider) hcl.Range { return p.Range }) {
		m.Providers[p.Name] = newProvider(m, c.Source(p.Name.Local), p)
	}
	for _, r := range inOrder(c.Resources, func(r *config.Resource) hcl.Range { return r.Range }) {
		shape := newShape(m, r.Repetition, r.Address.String(), r.Range)
		resource := &Resource{Config: r, Shape: shape, CreateBeforeDestroy: r.CreateBeforeDestroy}
		m.Resources[r.Address] = add(m, resource, r.Address.String(), r.Range)
		resource.Schema = b.schemaOf(c, r)
	}
	for _, call := range inOrder(c.Calls, func(c *config.Call) hcl.Range { return c.Range }) {
		child := b.declare(call.Module, m)
		m.Calls[call.Name], m.Children = child, append(m.Children, child)
	}
	for _, o := range inOrder(c.Outputs, func(o *config.Output) hcl.Range { return o.Range }) {
		m.Outputs[o.Name] = add(m, &Output{Config: o}, "output."+o.Name, o.Range)
	}
	if parent != nil {
		m.Whole = add(m, new(Barrier), "(end)", c.Call.Range)
	}
	return m
}

func repetition(r config.Repetition) (expand.Kind, hcl.Expression) {
	switch {
	case r.Count != nil:
		return expand.Count, r.Count
	case r.ForEach != nil:
		return expand.ForEach, r.ForEach
	case r.Enabled != nil:
		return expand.Enabled, r.Enabled
	}
	return expand.Once, nil
}

func newShape(m *Module, r config.Repetition, name string, at hcl.Range) *Shape {
	kind, _ := repetition(r)
	return add(m, &Shape{Kind: kind}, name, at)
}

func (b *builder) linkShape(shape *Shape, r config.Repetition) {
	if _, value := repetition(r); value != nil {
		shape.Value = b.at(shape).expression(value)
	}
}

func (b *builder) link(m *Module) {
	for _, node := range slices.Clone(m.Nodes) {
		switch n := node.(type) {
		case *Variable:
			b.linkVariable(n)
		case *Local:
			n.Value = b.at(n).expression(n.Config.Value)
		case *Output:
			n.Value = b.at(n).expression(n.Config.Value)
			n.Preconditions = b.at(n).conditions(n.Config.Preconditions)
			b.at(n).dependsOn(n.Config.DependsOn)
		case *Resource:
			b.linkResource(n)
		}
	}
	for _, p := range inOrder(m.Config.Providers, func(p *config.Provider) hcl.Range { return p.Range }) {
		b.linkProvider(m.Providers[p.Name], p)
	}
	for _, child := range m.Children {
		b.linkShape(child.Shape, child.Config.Call.Repetition)
		b.atCall(child.Entry).dependsOn(child.Config.Call.DependsOn)
		b.link(child)
	}
	for _, c := range inOrder(m.Config.Checks, func(c *config.Check) hcl.Range { return c.Range }) {
		check := add(m, new(Check), "check."+c.Name, c.Range)
		check.Asserts = b.at(check).conditions(c.Asserts)
	}
	for _, i := range m.Config.Imports {
		b.linkImport(m, i)
	}
	m.linkWhole()
}

func (m *Module) linkWhole() {
	if m.Whole == nil {
		return
	}
	for _, node := range m.Nodes {
		// Nothing waits for a check.
		if node != Node(m.Whole) && !InCheck(node) {
			m.Whole.edge(node, After)
		}
	}
	for _, child := range m.Children {
		m.Whole.edge(child.Whole, After)
	}
}

// InCheck reports whether the node is a check block, or a data source inside one.
func InCheck(node Node) bool {
	resource, isResource := node.(*Resource)
	_, isCheck := node.(*Check)
	return isCheck || isResource && resource.Config.Check != nil
}

// HasProviders reports whether it, or any module that it calls, has a provider block.
func (m *Module) HasProviders() bool {
	return len(m.Providers) > 0 || slices.ContainsFunc(m.Children, (*Module).HasProviders)
}

func (b *builder) linkVariable(v *Variable) {
	declared := v.Argument.Config
	if call := v.Module.Config.Call; call != nil && call.Arguments[declared.Name] != nil {
		v.Argument.Value = b.atCall(v.Argument).expression(call.Arguments[declared.Name].Expr)
		b.deprecated("variable", declared.Deprecated, v.Argument.Value.Range())
	}
	v.edge(v.Argument, Reads)
	from := b.at(v)
	from.unvalidated = true
	v.Validations = from.conditions(declared.Validations)
}
