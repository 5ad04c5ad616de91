package graph

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/expr"
)

// order finds the cycles, refuses those that evaluation cannot get through, and settles what spreads
// along edges.
func (g *Graph) order() hcl.Diagnostics {
	all := g.Root.everything()
	for _, component := range components(all, targets) {
		for _, node := range component.nodes {
			vertex := node.Base()
			vertex.Edges = slices.DeleteFunc(vertex.Edges, func(e Edge) bool { return e.Kind == loose && component.has[e.To] })
		}
	}
	for _, component := range components(all, targets) {
		g.Nodes = append(g.Nodes, component.nodes...)
		component.settle()
	}
	g.spreadCreateBeforeDestroy()
	var diags hcl.Diagnostics
	for _, component := range components(all, awaited) {
		if component.has != nil {
			diags = append(diags, cycleError(component.nodes)...)
		}
	}
	return diags
}

func (m *Module) everything() []Node {
	nodes := slices.Clone(m.Nodes)
	for _, child := range m.Children {
		nodes = append(nodes, child.everything()...)
	}
	return nodes
}

func targets(node Node) (nodes []Node) {
	for _, edge := range node.Base().Edges {
		nodes = append(nodes, edge.To)
	}
	return nodes
}

// awaited is what a node of a cycle cannot do without. Of a resource, that is only its keys: the daemon
// supplies the rest.
func awaited(node Node) []Node {
	cycle := node.Base().Cycle
	if cycle == nil {
		return nil
	}
	nodes := targets(node)
	for at, to := range nodes {
		if resource, ok := to.(*Resource); ok && resource.Cycle == cycle && resource.Cuttable() {
			nodes[at] = resource.Shape
		}
	}
	return nodes
}

// Cuttable reports whether the daemon can hand out its outputs within a cycle.
func (r *Resource) Cuttable() bool {
	return r.Config.Address.Mode != address.Ephemeral && r.Provider.Provider.Source != address.Builtin ||
		r.Config.Address.Mode == address.Managed
}

func cycleError(nodes []Node) hcl.Diagnostics {
	var names []string
	first := nodes[0].Base()
	for _, node := range nodes {
		vertex := node.Base()
		if _, barrier := node.(*Barrier); barrier {
			continue
		}
		name := vertex.Address()
		if shape, ok := node.(*Shape); ok && shape.Value != nil {
			name = "the " + string(shape.Kind) + " of " + name
		}
		names, first = append(names, name), vertex
	}
	slices.Sort(names)
	return expr.Error(first.Range, "Cycle", "These need each other, and none can go first: "+strings.Join(slices.Compact(names), ", ")+
		". Only a cycle through the arguments of resources can be settled.")
}

func (c component) settle() {
	var cycle *Cycle
	if c.has != nil {
		cycle = &Cycle{c.nodes}
	}
	reads := false
	for _, node := range c.nodes {
		node.Base().Cycle = cycle
		for at, edge := range node.Base().Edges {
			_, isResource := edge.To.(*Resource)
			reads = reads || isResource || edge.To.Base().ReadsResources
			if edge.Kind == loose {
				node.Base().Edges[at].Kind = After
			}
		}
	}
	for _, node := range c.nodes {
		node.Base().ReadsResources = reads
	}
}

// An old object that outlives its replacement's create still needs all that it depends on.
func (g *Graph) spreadCreateBeforeDestroy() {
	var asking []Node
	for _, node := range g.Nodes {
		if resource, ok := node.(*Resource); ok && resource.Config.CreateBeforeDestroy {
			asking = append(asking, node)
		}
	}
	for node := range Behind(asking) {
		if resource, ok := node.(*Resource); ok {
			resource.CreateBeforeDestroy = true
		}
	}
}

// Behind has all that some nodes depend on, however indirectly.
func Behind(nodes []Node) map[Node]bool { return reach(nodes, targets) }

// Ahead has all that depends on some nodes, however indirectly.
func (g *Graph) Ahead(nodes []Node) map[Node]bool {
	dependents := map[Node][]Node{}
	for _, node := range g.Nodes {
		for _, to := range targets(node) {
			dependents[to] = append(dependents[to], node)
		}
	}
	return reach(nodes, func(node Node) []Node { return dependents[node] })
}

func reach(nodes []Node, next func(Node) []Node) map[Node]bool {
	reached := map[Node]bool{}
	for queue := slices.Clone(nodes); len(queue) > 0; queue = queue[1:] {
		for _, to := range next(queue[0]) {
			if !reached[to] {
				reached[to], queue = true, append(queue, to)
			}
		}
	}
	return reached
}
