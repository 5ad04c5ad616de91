// Package selection works out which blocks --target and --exclude take along.
package selection

import (
	"slices"
	"strings"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/moves"
)

type Selection struct {
	graph             *graph.Graph
	targets, excludes []given
	// needed has the targets and all behind them, and excluded the same the other way.
	needed, excluded map[graph.Node]bool
}

// given is one address from the command line.
type given struct {
	address address.Address
	valid   bool
	text    string
	// named are the blocks that it is in, or that are in it.
	named []graph.Node
}

func Of(g *graph.Graph, targets, excludes []string) *Selection {
	s := &Selection{graph: g, targets: resolve(g, targets), excludes: resolve(g, excludes)}
	s.needed = closure(s.targets, graph.Behind)
	s.excluded = closure(s.excludes, g.Ahead)
	return s
}

func blockOf(node graph.Node) (address.Address, bool) {
	resource, ok := node.(*graph.Resource)
	if !ok {
		return address.Address{}, false
	}
	return address.Address{Module: resource.Module.Config.Path, Resource: resource.Config.Address}, true
}

func resolve(g *graph.Graph, texts []string) (all []given) {
	for _, text := range texts {
		// The keys make no difference to which blocks it names.
		parsed, valid := address.Parse(strings.ReplaceAll(text, "[*]", ""))
		one := given{address: parsed, valid: valid, text: text}
		for _, node := range g.Nodes {
			if block, ok := blockOf(node); ok && valid && moves.Overlaps(parsed, block) {
				one.named = append(one.named, node)
			}
		}
		all = append(all, one)
	}
	return all
}

func closure(all []given, spread func([]graph.Node) map[graph.Node]bool) map[graph.Node]bool {
	var named []graph.Node
	for _, one := range all {
		named = append(named, one.named...)
	}
	nodes := spread(named)
	for _, node := range named {
		nodes[node] = true
	}
	return nodes
}

// LeavesOut reports whether the run can do without a node. A block that is excluded only in part is
// not left out.
func (s *Selection) LeavesOut(node graph.Node) bool {
	inPart := slices.ContainsFunc(s.excludes, func(one given) bool { return one.hasKey() && slices.Contains(one.named, node) })
	return len(s.targets) > 0 && !s.needed[node] || s.excluded[node] && !inPart
}

func (g given) hasKey() bool {
	return g.address.Key != nil || slices.ContainsFunc(g.address.Module, func(step address.Step) bool { return step.Key != nil })
}

// isLiteral is false for an exclusion of whole blocks, which also covers their objects' former addresses.
func (g given) isLiteral() bool { return len(g.named) == 0 || g.hasKey() }

// Targets are patterns for the targets, and for the resources that they depend on.
func (s *Selection) Targets() (patterns []string) {
	for _, target := range s.targets {
		// The daemon takes a plain address that matches nothing for a typo, but a block may have no instances.
		if len(target.named) > 0 && target.address.LastKey() == nil {
			patterns = append(patterns, strings.TrimSuffix(target.text, "[*]")+"[*]")
		} else {
			patterns = append(patterns, target.text)
		}
		for _, block := range s.dependencies(target) {
			patterns = append(patterns, block.Pattern())
		}
	}
	return patterns
}

func (s *Selection) dependencies(target given) (blocks []address.Address) {
	for _, block := range s.beside(target, graph.Behind(target.named)) {
		// Within the target's own module, only its instance of that counts.
		block.Module = slices.Clone(block.Module)
		for at, step := range target.address.Module {
			if at == len(block.Module) || block.Module[at].Name != step.Name {
				break
			}
			block.Module[at].Key = step.Key
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// Excludes are patterns for the exclusions, and for the resources that depend on them.
func (s *Selection) Excludes(statements *moves.Moves) (patterns []string) {
	for _, exclude := range s.excludes {
		blocks := s.beside(exclude, s.graph.Ahead(exclude.named))
		if exclude.isLiteral() {
			patterns = append(patterns, exclude.text)
		} else {
			blocks = append(blocks, exclude.address)
		}
		for _, block := range blocks {
			for _, pattern := range statements.Formerly(block) {
				patterns = append(patterns, pattern.Pattern())
			}
		}
	}
	return patterns
}

// beside lists the managed resources among some nodes, but for those that an address names itself.
func (s *Selection) beside(one given, nodes map[graph.Node]bool) (blocks []address.Address) {
	for _, node := range s.graph.Nodes {
		if block, ok := blockOf(node); ok && nodes[node] && block.Resource.Mode == address.Managed && !slices.Contains(one.named, node) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}
