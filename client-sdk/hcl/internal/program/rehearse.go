package program

import (
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/body"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/selection"
)

// A rehearsal is a world in which nothing is known of any resource.
type rehearsal struct {
	evaluator *eval.Evaluator
	chosen    *selection.Selection
	diags     hcl.Diagnostics
}

// rehearse finds the mistakes that depend on no resource. With no preview, the apply would meet them
// only after it had changed what their blocks wait for.
func rehearse(evaluator *eval.Evaluator, chosen *selection.Selection) hcl.Diagnostics {
	r := &rehearsal{evaluator: evaluator, chosen: chosen}
	evaluator.World = r
	r.module(evaluator.Root)
	return r.diags
}

func (r *rehearsal) note(node graph.Node, err error) {
	var diags hcl.Diagnostics
	if errors.As(err, &diags) && !r.chosen.LeavesOut(node) && !graph.InCheck(node) {
		r.diags = append(r.diags, diags...)
	}
}

func (r *rehearsal) module(s *eval.Scope) {
	for _, node := range s.Module.Nodes {
		switch node := node.(type) {
		case *graph.Variable, *graph.Local, *graph.Output:
			_, err := s.Value(node, nil)
			r.note(node, err)
		case *graph.Resource:
			r.note(node, r.resource(s, node))
		}
	}
	for _, child := range s.Module.Children {
		children, err := s.Children(child)
		r.note(child.Shape, err)
		for _, instance := range children {
			r.module(instance)
		}
	}
}

func (r *rehearsal) resource(s *eval.Scope, resource *graph.Resource) error {
	instances, err := s.Keys(resource.Shape)
	if err != nil || len(instances.Keys) == 0 {
		return err
	}
	shared, err := s.Context(&resource.Uses, eval.Frame{})
	if err != nil {
		return err
	}
	for place, key := range instances.Keys {
		frame := eval.Frame{Shape: resource.Shape, Place: place}
		if err := s.Require(resource.Preconditions, frame, "Precondition of "+s.Name(resource, key)+" failed"); err != nil {
			return err
		}
		context, err := s.Enter(shared, &resource.Uses, frame)
		if err != nil {
			return err
		}
		evaluation := body.Evaluation{Meter: r.evaluator.Meter, Stored: resource.Config.Address.Mode != address.Ephemeral}
		if evaluation.Body(resource.Body, context); evaluation.Diags.HasErrors() {
			return evaluation.Diags
		}
	}
	return nil
}

func (*rehearsal) Objects(s *eval.Scope, resource *graph.Resource) (cty.Value, error) {
	instances, err := s.Keys(resource.Shape)
	if err != nil {
		return cty.DynamicVal, err
	}
	object := resource.Schema.Mark(resource.Schema.Unknown(), cty.EmptyObjectVal)
	return instances.Collect(slices.Repeat([]cty.Value{object}, len(instances.Keys))), nil
}

func (*rehearsal) Function(*eval.Scope, *graph.Function) (function.Function, error) {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func([]cty.Value, cty.Type) (cty.Value, error) { return cty.DynamicVal, nil },
	}), nil
}

func (*rehearsal) Address(s *eval.Scope, resource *graph.Resource, key address.Key) string {
	return resource.Config.Address.Type + "::" + s.Name(resource, key)
}
