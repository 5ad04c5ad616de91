package eval

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/wire"
)

// A Trial evaluates a cycle without waiting for its resources. In the *discovery*, all their outputs
// are placeholders, which show what each argument reads. In other trials, the daemon has given values
// for some, and wants to know what an argument would then be.
type Trial struct {
	memory
	cycle     *graph.Cycle
	discovery *Trial
	functions map[string]function.Function
	// given is by a place's text, and touched has the resources that those places are in.
	given   map[string]cty.Value
	touched map[string]bool
	// sketch is true for a guess at keys, which waits for nothing in the cycle.
	sketch bool

	// Only the discovery has these.
	places       map[string]*expr.Place
	placeholders map[slot]placeholders
	owners       map[string]owner
}

type placeholders struct {
	addresses []string
	values    []cty.Value
}

// Discovery is that of the node's cycle, or nil if it is in none.
func (e *Evaluator) Discovery(node graph.Node) *Trial {
	cycle := node.Base().Cycle
	if cycle != nil && e.discoveries[cycle] == nil {
		t := &Trial{cycle: cycle, places: map[string]*expr.Place{}, placeholders: map[slot]placeholders{}, owners: map[string]owner{}}
		t.discovery, t.functions = t, deferredFunctions(t)
		e.discoveries[cycle] = t
	}
	return e.discoveries[cycle]
}

// Given starts a trial in which some of the discovery's places have values.
func (t *Trial) Given(values map[*expr.Place]cty.Value) *Trial {
	trial := &Trial{cycle: t.cycle, discovery: t.discovery, given: map[string]cty.Value{}, touched: map[string]bool{}}
	trial.functions = deferredFunctions(trial)
	for place, value := range values {
		trial.given[place.Text], trial.touched[place.Resource] = value, true
	}
	return trial
}

// within drops a trial that has no bearing on the node.
func (e *Evaluator) within(trial *Trial, node graph.Node) (*Trial, *memory) {
	if trial == nil || trial.cycle != node.Base().Cycle {
		return nil, &e.final
	}
	return trial, &trial.memory
}

func (t *Trial) enter(outer *hcl.EvalContext) *hcl.EvalContext {
	context := outer.NewChild()
	context.Variables, context.Functions = map[string]cty.Value{}, t.functions
	expr.Track(context, t.narrow)
	return context
}

func (t *Trial) narrow(place *expr.Place, key cty.Value) (cty.Value, bool) {
	part, key, ok := wire.Step(place.Type, key)
	if !ok {
		return cty.NilVal, false
	}
	return t.at(place.Resource, wire.Path(place.Path).To(key), part), true
}

func (t *Trial) at(resource string, path wire.Path, valueType cty.Type) cty.Value {
	text := nameOf(resource) + "." + path.String()
	if value, ok := t.given[text]; ok {
		return value
	}
	places := t.discovery.places
	if places[text] == nil {
		places[text] = &expr.Place{Resource: resource, Path: path, Type: valueType, Text: text}
	}
	return cty.UnknownVal(valueType).Mark(expr.Read{Place: places[text]})
}

func nameOf(daemonAddress string) string {
	_, name, _ := strings.Cut(daemonAddress, "::")
	return name
}

func (t *Trial) object(address string, resource *graph.Resource) cty.Value {
	attributes := make(map[string]cty.Value, len(resource.Schema.Attributes))
	for name, attribute := range resource.Schema.Attributes {
		attributes[name] = t.at(address, wire.Path{cty.StringVal(name)}, attribute.Type)
	}
	return resource.Schema.Mark(cty.ObjectVal(attributes), cty.EmptyObjectVal)
}

func (t *Trial) objects(s *Scope, resource *graph.Resource) (cty.Value, error) {
	instances, err := s.Keys(resource.Shape)
	if err != nil {
		return cty.DynamicVal, err
	}
	all, made := t.discovery.placeholders[slot{s, resource}]
	if !made {
		for place, key := range instances.Keys {
			address := s.evaluator.World.Address(s, resource, key)
			t.discovery.owners[address] = owner{s, resource, place}
			all.addresses, all.values = append(all.addresses, address), append(all.values, t.discovery.object(address, resource))
		}
		t.discovery.placeholders[slot{s, resource}] = all
	}
	values := slices.Clone(all.values)
	for at, address := range all.addresses {
		if t.touched[address] {
			values[at] = t.object(address, resource)
		}
	}
	return instances.Collect(values), nil
}
