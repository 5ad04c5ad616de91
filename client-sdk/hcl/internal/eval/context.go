package eval

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/body"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/schema"
	"resmon.invalid/hcl/internal/wire"
)

// A Frame is what an expression is evaluated for, within a scope.
type Frame struct {
	// Trial is nil for final values.
	Trial *Trial
	// Shape and Place pick the instance that count or each is about.
	Shape *graph.Shape
	Place int
	// Variables are further names, such as self.
	Variables map[string]cty.Value
	// Own is the value of Owner, for its own conditions and provisioners.
	Owner *graph.Resource
	Own   cty.Value
}

// Evaluate waits for all that the expression refers to.
func (s *Scope) Evaluate(expression *graph.Expression, frame Frame) (cty.Value, error) {
	value, _, err := s.evaluate(expression, frame)
	return value, err
}

func (s *Scope) evaluate(expression *graph.Expression, frame Frame) (cty.Value, *hcl.EvalContext, error) {
	context, err := s.Context(&expression.Uses, frame)
	if err == nil {
		context, err = s.Enter(context, &expression.Uses, frame)
	}
	if err != nil {
		return cty.DynamicVal, nil, err
	}
	value, diags := s.evaluator.Meter.Evaluate(expression.Expression, context)
	return value, context, Failure(diags)
}

// Part evaluates one part of an instance's arguments, and is unknown if they have no such part.
func (s *Scope) Part(arguments *graph.Arguments, path wire.Path, frame Frame, stored bool) (cty.Value, error) {
	context, err := s.Context(&arguments.Uses, frame)
	if err == nil {
		context, err = s.Enter(context, &arguments.Uses, frame)
	}
	if err != nil {
		return cty.DynamicVal, err
	}
	evaluation := body.Evaluation{Meter: s.evaluator.Meter, Stored: stored}
	part := evaluation.Field(arguments.Body.Field(path[0].AsString()), context)
	for _, key := range path[1:] {
		whole, kept := part.Unmark()
		var found bool
		if part, found = schema.Part(whole, key); !found {
			part = cty.DynamicVal
		}
		part = part.WithMarks(kept)
	}
	return part, Failure(evaluation.Diags)
}

// Enter adds what belongs to one instance to a context that all of a block's share.
func (s *Scope) Enter(context *hcl.EvalContext, uses *graph.Uses, frame Frame) (*hcl.EvalContext, error) {
	if frame.Shape != nil {
		variables, err := s.Repetition(frame.Shape, frame.Place, uses, frame.Trial)
		if err != nil {
			return nil, err
		}
		context = context.NewChild()
		context.Variables = variables
	}
	if frame.Variables != nil {
		context = context.NewChild()
		context.Variables = frame.Variables
	}
	return context, nil
}

// Context has the values of all that some expressions use.
func (s *Scope) Context(uses *graph.Uses, frame Frame) (*hcl.EvalContext, error) {
	e := s.evaluator
	if uses.Applying {
		e.SawPass()
	}
	named := new(names)
	for _, node := range uses.Values {
		value, err := s.Value(node, frame.Trial)
		if err != nil {
			return nil, err
		}
		named.add(node, value)
	}
	if uses.Own {
		named.add(frame.Owner, frame.Own)
	}
	for at := range uses.Outputs {
		use := &uses.Outputs[at]
		value, err := s.moduleValue(use, frame.Trial)
		if err != nil {
			return nil, err
		}
		named.put(value, "module", use.Module.Config.Call.Name)
	}
	context := e.Builtins(s.Module.Config)
	if frame.Trial != nil {
		context = frame.Trial.enter(context)
	}
	context = context.NewChild()
	context.Variables = named.values()
	if len(uses.Functions) > 0 {
		context.Functions = map[string]function.Function{}
	}
	for _, used := range uses.Functions {
		var err error
		if context.Functions[used.Call], err = e.World.Function(s, used); err != nil {
			return nil, err
		}
	}
	return context, nil
}

// names is a tree of objects with values at its leaves.
type names struct {
	value cty.Value
	inner map[string]*names
}

func (n *names) add(node graph.Node, value cty.Value) {
	switch node := node.(type) {
	case *graph.Argument:
		n.put(value, "var", node.Config.Name)
	case *graph.Variable:
		n.put(value, "var", node.Argument.Config.Name)
	case *graph.Local:
		n.put(value, "local", node.Config.Name)
	case *graph.Resource:
		named := node.Config.Address
		n.put(value, [...]string{"resource", address.Data: "data", address.Ephemeral: "ephemeral"}[named.Mode], named.Type, named.Name)
		if named.Mode == address.Managed {
			n.put(value, named.Type, named.Name)
		}
	}
}

func (n *names) put(value cty.Value, path ...string) {
	for _, name := range path {
		if n.inner == nil {
			n.inner = map[string]*names{}
		}
		if n.inner[name] == nil {
			n.inner[name] = new(names)
		}
		n = n.inner[name]
	}
	n.value = value
}

func (n *names) values() map[string]cty.Value {
	values := make(map[string]cty.Value, len(n.inner))
	for name, part := range n.inner {
		if values[name] = part.value; part.inner != nil {
			values[name] = cty.ObjectVal(part.values())
		}
	}
	return values
}
