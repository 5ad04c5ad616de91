package graph

import (
	"math"
	"slices"
)

// A component is a largest set of nodes that all reach each other.
type component struct {
	nodes []Node
	// has is nil for a single node that does not lead to itself.
	has map[Node]bool
}

// components lists each after those that it leads to. This is Tarjan's algorithm.
func components(nodes []Node, next func(Node) []Node) []component {
	const finished = math.MaxInt
	var found []component
	var stack []Node
	lowest := make(map[Node]int, len(nodes))
	var visit func(Node) int
	visit = func(node Node) int {
		if low, seen := lowest[node]; seen {
			return low
		}
		place, onward := len(stack), next(node)
		lowest[node], stack = place, append(stack, node)
		for _, to := range onward {
			lowest[node] = min(visit(to), lowest[node])
		}
		if lowest[node] < place {
			return lowest[node]
		}
		c := component{nodes: slices.Clone(stack[place:])}
		if stack = stack[:place]; len(c.nodes) > 1 || slices.Contains(onward, node) {
			c.has = map[Node]bool{}
		}
		for _, member := range c.nodes {
			if lowest[member] = finished; c.has != nil {
				c.has[member] = true
			}
		}
		found = append(found, c)
		return finished
	}
	for _, node := range nodes {
		visit(node)
	}
	return found
}
