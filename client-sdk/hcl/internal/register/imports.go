package register

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/task"
)

// Imports evaluates import blocks.
type Imports struct {
	evaluator *eval.Evaluator
	orders    task.Memo[slot[*graph.Import], []importOrder]
	addressed task.Memo[slot[*graph.Resource], map[string]importOrder]
}

type importOrder struct {
	block  *graph.Import
	target address.Address
	id     string
}

// id is empty for an instance that no block imports.
func (i *Imports) id(s *eval.Scope, resource *graph.Resource, name string) (string, error) {
	found := ""
	for ; s != nil && len(resource.Imports) > 0; s = s.Parent {
		orders, err := i.byAddress(s, resource)
		if err != nil {
			return "", err
		}
		if order, ok := orders[name]; ok && found != "" {
			return "", order.duplicate()
		} else if ok {
			found = order.id
		}
	}
	return found, nil
}

// byAddress gives what the import blocks of one scope say of a resource's instances.
func (i *Imports) byAddress(s *eval.Scope, resource *graph.Resource) (map[string]importOrder, error) {
	return i.addressed.Get(i.evaluator.Loop, slot[*graph.Resource]{s, resource}, func() (map[string]importOrder, error) {
		found := map[string]importOrder{}
		for _, block := range resource.Imports {
			if block.Module != s.Module {
				continue
			}
			orders, err := i.evaluate(s, block)
			if err != nil {
				return nil, err
			}
			for _, order := range orders {
				if _, twice := found[order.target.String()]; twice {
					return nil, order.duplicate()
				}
				found[order.target.String()] = order
			}
		}
		return found, nil
	})
}

func (o importOrder) duplicate() error {
	return expr.Error(o.block.Range, "Duplicate import", fmt.Sprintf("%s is imported twice. Keep one.", o.target))
}

// Check fails for an import to an instance that is not declared.
func (i *Imports) Check(s *eval.Scope, block *graph.Import) error {
	orders, err := i.evaluate(s, block)
	if err != nil {
		return err
	}
	for _, order := range orders {
		if found, err := mayExist(s, block.Target, order.target); err != nil {
			return err
		} else if !found {
			return expr.Error(block.Range, "Import target does not exist", fmt.Sprintf("The configuration has no instance %s. Check the key, and the block's count or for_each.", order.target))
		}
	}
	return nil
}

func mayExist(s *eval.Scope, resource *graph.Resource, target address.Address) (bool, error) {
	shape, key := resource.Shape, target.Key
	var child *graph.Module
	if depth := len(s.Path); depth < len(target.Module) {
		child = s.Module.Calls[target.Module[depth].Name]
		shape, key = child.Shape, target.Module[depth].Key
	}
	instances, err := s.Keys(shape)
	if err != nil || instances.Unknown {
		return true, err
	}
	place, found := instances.Place(key)
	if !found || child == nil {
		return found, nil
	}
	children, err := s.Children(child)
	if err != nil {
		return false, err
	}
	return mayExist(children[place], resource, target)
}

func (i *Imports) evaluate(s *eval.Scope, block *graph.Import) ([]importOrder, error) {
	return i.orders.Get(i.evaluator.Loop, slot[*graph.Import]{s, block}, func() ([]importOrder, error) {
		frames, err := importFrames(s, block, eval.Frame{Trial: i.evaluator.Discovery(block)})
		if err != nil {
			return nil, err
		}
		var orders []importOrder
		for _, frame := range frames {
			target, err := importTarget(s, block, frame)
			if err != nil {
				return nil, err
			}
			id, err := importID(s, block, frame)
			if err != nil {
				return nil, err
			}
			orders = append(orders, importOrder{block, target, id})
		}
		return orders, nil
	})
}

// The daemon takes an identity as an id that is a JSON object.
func importID(s *eval.Scope, block *graph.Import, frame eval.Frame) (string, error) {
	value, err := plainValue(s, block.ID, frame)
	if err != nil {
		return "", err
	}
	if block.ByIdentity {
		text, err := ctyjson.Marshal(value, value.Type())
		if err != nil || text[0] != '{' {
			return "", expr.Error(block.ID.Range(), "Invalid import identity", "The identity must be an object that is wholly known, and not sensitive.")
		}
		return string(text), nil
	}
	if value, err = convert.Convert(value, cty.String); err != nil || value.AsString() == "" {
		return "", expr.Error(block.ID.Range(), "Invalid import id", "The id must be a string, and not empty.")
	}
	return value.AsString(), nil
}

// An import's for_each takes lists too, since its keys name nothing.
func importFrames(s *eval.Scope, block *graph.Import, frame eval.Frame) ([]eval.Frame, error) {
	if block.ForEach == nil {
		return []eval.Frame{frame}, nil
	}
	collection, err := plainValue(s, block.ForEach, frame)
	if err != nil {
		return nil, err
	}
	if !collection.CanIterateElements() {
		return nil, expr.Error(block.ForEach.Range(), "Invalid for_each argument", "It must be a map, a set or a list.")
	}
	var frames []eval.Frame
	for key, value := range collection.Elements() {
		frame.Variables = map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		frames = append(frames, frame)
	}
	return frames, nil
}

func importTarget(s *eval.Scope, block *graph.Import, frame eval.Frame) (address.Address, error) {
	keys := make([]address.Key, len(block.Keys))
	for at, expression := range block.Keys {
		if expression == nil {
			continue
		}
		value, err := plainValue(s, expression, frame)
		if err != nil {
			return address.Address{}, err
		}
		var ok bool
		if keys[at], ok = address.KeyOf(value); !ok {
			return address.Address{}, expr.Error(expression.Range(), "Invalid import target", "A key must be a string or a whole number.")
		}
	}
	target := address.Address{Module: s.Path, Resource: block.Target.Config.Address, Key: keys[len(keys)-1]}
	for at, step := range block.Target.Module.Config.Path[len(s.Path):] {
		target.Module = target.Module.Child(step.Name, keys[at])
	}
	return target, nil
}

// plainValue must be known even in a preview: a create in place of an import would make a second object.
func plainValue(s *eval.Scope, expression *graph.Expression, frame eval.Frame) (cty.Value, error) {
	value, err := s.Evaluate(expression, frame)
	if err != nil {
		return value, err
	}
	if !value.IsKnown() || value.Type().IsSetType() && !value.IsWhollyKnown() || value.IsNull() || value.HasMark(marks.Sensitive) || value.HasMark(marks.Ephemeral) {
		return value, expr.Error(expression.Range(), "Invalid import argument", "This must be known before anything is changed, and cannot be null, sensitive or ephemeral.")
	}
	value, _ = value.Unmark()
	return value, nil
}
