// Package needs finds the resource instances that a block must come after, through the variables,
// locals, outputs and data sources between them.
package needs

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/task"
)

// Few is the most instances that a reference to one of them orders after, as OpenTofu's deletes do. In
// a larger block it orders after that one alone.
const Few = 100

// All is the Place of a whole block.
const All = -1

// A Target is a resource block, or one instance. The zero value stands for instances that are not
// known yet.
type Target struct {
	Scope    *eval.Scope
	Resource *graph.Resource
	Place    int
}

type Need struct {
	Target
	// Field is the argument that its value goes into, if there is one.
	Field string
	// Direct is true if the block names it, and Ordered if a depends_on is on the way.
	Direct, Ordered bool
	flows           bool
}

// A Finder remembers what lies behind each node.
type Finder struct {
	evaluator *eval.Evaluator
	behind    task.Memo[passage, []Need]
}

type passage struct {
	scope *eval.Scope
	node  graph.Node
	place int
}

func NewFinder(evaluator *eval.Evaluator) *Finder { return &Finder{evaluator: evaluator} }

// Of lists the needs of a node, or of its instance with a key. Unless it says that they vary, all its
// instances have the same.
func (f *Finder) Of(s *eval.Scope, node graph.Node, key address.Key) (needs []Need, vary bool, err error) {
	search := search{Finder: f, key: key}
	seen := map[Need]bool{}
	for _, edge := range node.Base().Edges {
		if edge.Kind == graph.ServedBy {
			continue
		}
		found, err := search.along(s, edge)
		if err != nil {
			return nil, false, err
		}
		for _, need := range found {
			need.Direct = need.Resource != nil && graph.Node(need.Resource) == edge.To
			need.Ordered = need.Ordered || edge.Kind == graph.DependsOn
			if need.flows, need.Field = need.flows && edge.Kind == graph.Reads, ""; need.flows {
				need.Field = edge.Field
			}
			if !seen[need] {
				seen[need], needs = true, append(needs, need)
			}
		}
	}
	return needs, search.usedKey, nil
}

// A search is for one instance.
type search struct {
	*Finder
	key     address.Key
	usedKey bool
}

func (x *search) along(s *eval.Scope, edge graph.Edge) ([]Need, error) {
	if edge.From != nil {
		s = s.Ancestor(edge.From)
	}
	scopes, undecided, err := x.scopes(s, edge.To.Base().Module, edge)
	var needs []Need
	if undecided {
		needs = append(needs, Need{})
	}
	for _, scope := range scopes {
		place := All
		if resource, ok := edge.To.(*graph.Resource); ok && err == nil {
			place, err = x.pick(scope, resource.Shape, edge)
		}
		var more []Need
		if err == nil {
			more, err = x.through(scope, edge.To, place)
		}
		needs = append(needs, more...)
	}
	return needs, err
}

// scopes finds the instances of a module that an edge leads to.
func (x *search) scopes(s *eval.Scope, module *graph.Module, edge graph.Edge) (scopes []*eval.Scope, undecided bool, err error) {
	if around := s.Ancestor(module); around != nil {
		return []*eval.Scope{around}, false, nil
	}
	parent := s.Ancestor(module.Parent)
	children, err := parent.Children(module)
	if err != nil {
		return nil, false, err
	}
	instances, _ := parent.Keys(module.Shape)
	if place, _ := x.pick(parent, module.Shape, edge); place != All {
		children = children[place : place+1]
	}
	return children, instances.Unknown, nil
}

// pick narrows a large block to the instance that an edge names, if its key shows which that is.
func (x *search) pick(s *eval.Scope, shape *graph.Shape, edge graph.Edge) (int, error) {
	instances, err := s.Keys(shape)
	if err != nil || edge.Key == nil || len(instances.Keys) <= Few {
		return All, err
	}
	index, diags := edge.Key.Value(&hcl.EvalContext{Variables: expand.Variables(x.key, cty.DynamicVal)})
	if diags.HasErrors() || !index.IsKnown() {
		return All, nil
	}
	x.usedKey = x.usedKey || len(edge.Key.Variables()) > 0
	if place, ok := instances.Find(index); ok {
		return place, nil
	}
	return All, nil
}

func (f *Finder) through(s *eval.Scope, node graph.Node, place int) ([]Need, error) {
	return f.behind.Get(f.evaluator.Loop, passage{s, node, place}, func() ([]Need, error) {
		var own []Need
		var key address.Key
		switch node := node.(type) {
		case *graph.Argument:
			key = s.Key
		case *graph.Resource:
			instances, err := s.Keys(node.Shape)
			if err != nil {
				return nil, err
			}
			own = []Need{{Target: Target{s, node, place}, flows: true}}
			// The daemon knows what a stored resource comes after. One with no instances passes that on.
			if node.Cycle != nil && node.Cuttable() || node.Config.Address.Mode == address.Managed && len(instances.Keys) > 0 {
				return own, nil
			}
			if place != All {
				key = instances.Keys[place]
			}
		}
		behind, _, err := f.Of(s, node, key)
		return append(own, behind...), err
	})
}
