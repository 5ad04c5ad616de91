package eval

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
)

// Value is that of a variable, local, output or resource. Outside the trial's cycle, it is final.
func (s *Scope) Value(node graph.Node, trial *Trial) (cty.Value, error) {
	e := s.evaluator
	trial, memory := e.within(trial, node)
	if variable, ok := node.(*graph.Variable); ok && (len(variable.Validations) == 0 || trial != nil) {
		return s.Value(variable.Argument, trial)
	}
	return memory.values.Get(e.Loop, slot{s, node}, func() (cty.Value, error) {
		switch node := node.(type) {
		case *graph.Argument:
			return s.argument(node, trial)
		case *graph.Variable:
			return s.validated(node)
		case *graph.Local:
			return s.Evaluate(node.Value, Frame{Trial: trial})
		case *graph.Output:
			return s.output(node, trial)
		}
		resource := node.(*graph.Resource)
		if trial.unsettled(resource.Shape) || trial != nil && trial.sketch && !resource.Cuttable() {
			return cty.DynamicVal, nil
		}
		if trial != nil && resource.Cuttable() {
			return trial.objects(s, resource)
		}
		return e.World.Objects(s, resource)
	})
}

func (s *Scope) argument(argument *graph.Argument, trial *Trial) (cty.Value, error) {
	declared := argument.Config
	value := declared.Default
	if s.Parent == nil {
		value = s.evaluator.Variables[declared.Name]
	} else if argument.Value != nil {
		given, err := s.AtCall(argument.Value, trial)
		if err != nil {
			return given, err
		}
		if !declared.Ephemeral && marks.Within(given, marks.Ephemeral) {
			return given, expr.Error(argument.Value.Range(), "Variable does not allow ephemeral value",
				fmt.Sprintf("To take an ephemeral value, variable %q needs `ephemeral = true`.", declared.Name))
		}
		accepted, diags := declared.Accept(given, argument.Value.Range())
		if diags.HasErrors() {
			return given, diags
		}
		value = accepted
	}
	return markAs(value, declared.Sensitive, declared.Ephemeral), nil
}

func markAs(value cty.Value, sensitive, ephemeral bool) cty.Value {
	if sensitive {
		value = value.Mark(marks.Sensitive)
	}
	if ephemeral {
		value = value.Mark(marks.Ephemeral)
	}
	return value
}

func (s *Scope) validated(variable *graph.Variable) (cty.Value, error) {
	value, err := s.Value(variable.Argument, nil)
	if err != nil {
		return value, err
	}
	return value, s.Require(variable.Validations, Frame{}, "Invalid value for variable "+s.Prefix+variable.Name)
}

func (s *Scope) output(output *graph.Output, trial *Trial) (cty.Value, error) {
	if trial == nil {
		if err := s.Require(output.Preconditions, Frame{}, "Precondition of "+s.Prefix+output.Name+" failed"); err != nil {
			return cty.DynamicVal, err
		}
	}
	value, err := s.Evaluate(output.Value, Frame{Trial: trial})
	switch declared := output.Config; {
	case err != nil:
		return value, err
	case !declared.Ephemeral && marks.Within(value, marks.Ephemeral):
		return value, expr.Error(output.Value.Range(), "Output does not allow ephemeral value",
			"An output is stored, unless it belongs to a called module and has `ephemeral = true`. To leave the value out, use ephemeralasnull().")
	case s.Parent == nil && !declared.Sensitive && marks.Within(value, marks.Sensitive):
		return value, expr.Error(output.Range, "Output refers to sensitive values",
			"To export sensitive data on purpose, add `sensitive = true` to this output.")
	default:
		return markAs(value, declared.Sensitive, declared.Ephemeral), nil
	}
}

// moduleValue has only the outputs that are used, since the others may be waiting for the user.
func (s *Scope) moduleValue(use *graph.ModuleUse, trial *Trial) (cty.Value, error) {
	e := s.evaluator
	if trial.unsettled(use.Module.Shape) {
		return cty.DynamicVal, nil
	}
	memory := &e.final
	if trial != nil {
		memory = &trial.memory
	}
	return memory.modules.Get(e.Loop, useSlot{s, use}, func() (cty.Value, error) {
		children, err := s.Children(use.Module)
		if err != nil {
			return cty.DynamicVal, err
		}
		values := make([]cty.Value, len(children))
		for at, child := range children {
			outputs := make(map[string]cty.Value, len(use.Outputs))
			for _, output := range use.Outputs {
				if outputs[output.Config.Name], err = child.Value(output, trial); err != nil {
					return cty.DynamicVal, err
				}
			}
			values[at] = cty.ObjectVal(outputs)
		}
		instances, _ := s.Keys(use.Module.Shape)
		return instances.Collect(values), nil
	})
}
