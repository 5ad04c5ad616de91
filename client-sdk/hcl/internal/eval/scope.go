package eval

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
)

// A Scope is one instance of a module.
type Scope struct {
	Module *graph.Module
	Parent *Scope
	Path   address.Module
	// Prefix starts the addresses in it.
	Prefix string
	// Key and Place are among the instances of its call.
	Key   address.Key
	Place int

	evaluator *Evaluator
}

// Ancestor is the instance of a module around this one, or this one itself. It is nil if there is none.
func (s *Scope) Ancestor(module *graph.Module) *Scope {
	for s != nil && s.Module != module {
		s = s.Parent
	}
	return s
}

// Name is the address of a block's instance, or of the whole block if the key is nil.
func (s *Scope) Name(node graph.Node, key address.Key) string {
	return s.Prefix + node.Base().Name + address.Suffix(key)
}

// Keys gives a block's instances without waiting for its cycle. Their values may be placeholders.
func (s *Scope) Keys(shape *graph.Shape) (*expand.Instances, error) {
	return s.instances(shape, s.evaluator.Discovery(shape))
}

func (s *Scope) instances(shape *graph.Shape, trial *Trial) (*expand.Instances, error) {
	if shape.Value == nil {
		return expand.One, nil
	}
	e := s.evaluator
	trial, memory := e.within(trial, shape)
	return memory.instances.Get(e.Loop, slot{s, shape}, func() (*expand.Instances, error) {
		value, context, err := s.evaluate(shape.Value, Frame{Trial: trial})
		if err != nil {
			return nil, err
		}
		// Only the first expansion adds instances. Those of other trials have the same keys.
		first, room := trial == e.Discovery(shape), e.MaxResources
		if first {
			room = e.room
		}
		instances, err := expand.Of(shape.Kind, value, room)
		if err == nil && first && instances.Unknown && len(expr.Reads(value)) > 0 {
			instances, err = s.guess(shape, value, room)
		}
		if err != nil {
			return nil, shape.Value.Invalid(context, fmt.Sprintf("Invalid %s argument", shape.Kind), fmt.Sprintf("The %s of %s is unsuitable: %s.", shape.Kind, s.Prefix+shape.Name, err))
		}
		if first {
			e.room -= len(instances.Keys)
		}
		return instances, nil
	})
}

// Repetition gives count or each, for the instance at a place among a block's Keys.
func (s *Scope) Repetition(shape *graph.Shape, place int, uses *graph.Uses, trial *Trial) (map[string]cty.Value, error) {
	keys, err := s.Keys(shape)
	if err != nil {
		return nil, err
	}
	if !uses.EachValue {
		return expand.Variables(keys.Keys[place], cty.DynamicVal), nil
	}
	instances, err := s.instances(shape, trial)
	if err != nil {
		return nil, err
	}
	if place, ok := instances.Place(keys.Keys[place]); ok {
		return instances.Variables(place), nil
	}
	return expand.Variables(keys.Keys[place], cty.DynamicVal), nil
}

// Evaluating this many blocks of a module takes about as much memory as one resource does.
const nodesPerResource = 8

// Children are the instances of a module that this one calls.
func (s *Scope) Children(module *graph.Module) ([]*Scope, error) {
	e := s.evaluator
	return e.children.Get(e.Loop, slot{s, module.Shape}, func() ([]*Scope, error) {
		instances, err := s.Keys(module.Shape)
		if err != nil {
			return nil, err
		}
		if e.room -= len(instances.Keys) * (1 + len(module.Nodes)/nodesPerResource); e.room < 0 {
			e.room = 0
			return nil, expr.Error(module.Shape.Range, "Too many module instances", fmt.Sprintf(
				"With %s, the configuration is larger than the daemon's --max-resources of %d allows.", s.Prefix+module.Shape.Name, e.MaxResources))
		}
		children := make([]*Scope, len(instances.Keys))
		for place, key := range instances.Keys {
			path := s.Path.Child(module.Config.Call.Name, key)
			children[place] = &Scope{Module: module, Parent: s, Path: path, Prefix: path.Prefix(), Key: key, Place: place, evaluator: e}
		}
		return children, nil
	})
}

// AtCall evaluates an expression of the module block that makes this instance.
func (s *Scope) AtCall(expression *graph.Expression, trial *Trial) (cty.Value, error) {
	return s.Parent.Evaluate(expression, Frame{Trial: trial, Shape: s.Module.Shape, Place: s.Place})
}
