package eval

import (
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/funcs"
	"resmon.invalid/hcl/internal/graph"
)

// An owner is the instance that a placeholder stands for.
type owner struct {
	scope    *Scope
	resource *graph.Resource
	place    int
}

// guess expands a shape that reads its own cycle. The daemon cannot help, since nothing can be
// registered without keys. So what it reads is taken to be what those resources are given.
func (s *Scope) guess(shape *graph.Shape, value cty.Value, room int) (*expand.Instances, error) {
	discovery, first := s.evaluator.Discovery(shape), expr.Reads(value)
	given := map[*expr.Place]cty.Value{}
	var wanted []expr.Read
	for progress := true; progress; {
		trial := discovery.Given(given)
		trial.sketch, progress = true, false
		value, _ = s.Evaluate(shape.Value, Frame{Trial: trial})
		if instances, err := expand.Of(shape.Kind, value, room); err != nil {
			return nil, err
		} else if !instances.Unknown {
			// Only the keys are guessed. The daemon settles each.value like any other read.
			for at, item := range instances.Values {
				instances.Values[at] = standingFor(append(expr.Reads(item), wanted...))
			}
			return instances, nil
		}
		want := func(value cty.Value) {
			for _, read := range expr.Reads(value) {
				if !read.Deferred && !slices.Contains(wanted, read) {
					wanted, progress = append(wanted, read), true
				}
			}
		}
		want(standingFor(append(expr.Reads(value), first...)))
		for _, read := range wanted {
			if _, done := given[read.Place]; done {
				continue
			}
			if argument := trial.argument(read.Place); argument.IsWhollyKnown() && !argument.IsNull() {
				given[read.Place], progress = argument, true
			} else {
				want(argument)
			}
		}
	}
	return nil, fmt.Errorf("it reads %s, which is not known before this block is. Within a cycle, keys can come only from arguments that are known", first[0].Text)
}

func standingFor(reads []expr.Read) cty.Value {
	value := cty.DynamicVal
	for _, read := range reads {
		value = value.Mark(read)
	}
	return value
}

// argument is what the block gives for a place, as far as the trial knows. Errors show elsewhere.
func (t *Trial) argument(place *expr.Place) cty.Value {
	o := t.discovery.owners[place.Resource]
	if o.resource.Body.Field(place.Path[0].AsString()) == nil {
		return cty.DynamicVal
	}
	value, err := o.scope.Part(&o.resource.Arguments, place.Path, Frame{Trial: t, Shape: o.resource.Shape, Place: o.place}, true)
	if err == nil {
		value, err = funcs.Convert(value, place.Type)
	}
	if err != nil {
		return cty.DynamicVal
	}
	return value
}

// TypeOf is the type of a place. Where the schema leaves that open, it is the type of the argument.
func (t *Trial) TypeOf(place *expr.Place) cty.Type {
	if !place.Type.HasDynamicTypes() {
		return place.Type
	}
	given := *place
	if resource := t.discovery.owners[place.Resource].resource; resource.Provider.Provider.Source == address.Builtin && place.Path[0].AsString() == "output" {
		given.Path = append([]cty.Value{cty.StringVal("input")}, place.Path[1:]...)
	}
	return t.argument(&given).Type()
}

// unsettled reports whether a guess must do without a block, whose keys may be waiting for that guess.
func (t *Trial) unsettled(shape *graph.Shape) bool {
	return t != nil && t.sketch && shape.Value != nil && shape.Cycle == t.cycle
}

// Confirm fails if a cycle's final values give a block other keys than it was expanded with.
func (s *Scope) Confirm(shape *graph.Shape) error {
	used, err := s.Keys(shape)
	if err != nil {
		return err
	}
	final, err := s.instances(shape, nil)
	if err != nil || used.Unknown || final.Unknown || slices.Equal(used.Keys, final.Keys) {
		return err
	}
	return expr.Error(shape.Value.Range(), fmt.Sprintf("Invalid %s argument", shape.Kind),
		"Within its cycle, this was worked out from a resource's arguments, but the provider has returned other values. Compute both from a local or a variable.")
}
