package register

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/task"
	"resmon.invalid/hcl/internal/wire"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Resources takes each resource block through its stages, each of them once and only if it is needed:
// it is named, declared, given its value, and settled.
type Resources struct {
	*Inputs
	arguments *Arguments
	order     *order
	providers *Providers
	imports   *Imports

	named    task.Memo[slot[*graph.Resource], *block]
	declared task.Memo[slot[*graph.Resource], *block]
	valued   task.Memo[slot[*graph.Resource], *block]
	settled  task.Memo[slot[*graph.Resource], *block]
}

// A block is a resource block in one scope. Its slices have an item for each instance.
type block struct {
	scope     *eval.Scope
	resource  *graph.Resource
	instances *expand.Instances
	addresses []string
	// given has the arguments of those instances whose values will need them.
	given map[int]cty.Value
	// unasked has the values of the instances that the daemon was not told of.
	unasked map[int]cty.Value
	values  []cty.Value
	whole   cty.Value
}

func (b *block) name(place int) string {
	return b.scope.Name(b.resource, b.instances.Keys[place])
}

func typeToken(resource *graph.Resource) string {
	named, module := resource.Config.Address, ":index:"
	if named.Mode == address.Ephemeral {
		module = ":ephemeral:"
	}
	return resource.Provider.Provider.Source.Package() + module + named.Type
}

// Address is the daemon's for an instance.
func (*Resources) Address(s *eval.Scope, resource *graph.Resource, key address.Key) string {
	return typeToken(resource) + "::" + s.Name(resource, key)
}

func (r *Resources) addresses(s *eval.Scope, resource *graph.Resource) (*block, error) {
	return r.named.Get(r.Evaluator.Loop, slot[*graph.Resource]{s, resource}, func() (*block, error) {
		instances, err := s.Keys(resource.Shape)
		if err != nil {
			return nil, err
		}
		b := &block{scope: s, resource: resource, instances: instances, given: map[int]cty.Value{}, unasked: map[int]cty.Value{}}
		for _, key := range instances.Keys {
			b.addresses = append(b.addresses, r.Address(s, resource, key))
		}
		return b, nil
	})
}

func (r *Resources) declare(s *eval.Scope, resource *graph.Resource) (*block, error) {
	return r.declared.Get(r.Evaluator.Loop, slot[*graph.Resource]{s, resource}, func() (*block, error) {
		b, err := r.addresses(s, resource)
		if err != nil || len(b.addresses) == 0 {
			return b, err
		}
		stored := resource.Config.Address.Mode != address.Ephemeral
		form, err := r.arguments.prepare(s, resource, &resource.Arguments, resource.Shape, stored)
		var dependencies *dependencies
		for place, key := range b.instances.Keys {
			if err == nil && (dependencies == nil || dependencies.vary) {
				dependencies, err = r.order.of(s, resource, key)
			}
			if err == nil {
				err = r.declareInstance(b, place, form, dependencies)
			}
			if err != nil {
				return nil, err
			}
		}
		return b, nil
	})
}

func (r *Resources) declareInstance(b *block, place int, form *form, dependencies *dependencies) error {
	s, resource, name := b.scope, b.resource, b.name(place)
	frame := eval.Frame{Trial: form.trial, Shape: resource.Shape, Place: place}
	if err := r.require(b, resource.Preconditions, frame, "Precondition"); err != nil {
		return err
	}
	arguments, err := r.arguments.fill(form, place)
	if err != nil {
		return err
	}
	mode := resource.Config.Address.Mode
	if mode != address.Managed || marks.Within(arguments.value, marks.Sensitive) {
		b.given[place] = arguments.value
	}
	if !resource.Cuttable() && len(expr.Reads(arguments.value)) > 0 {
		return expr.Error(resource.Range, "Cycle", fmt.Sprintf("%s reads %s, which in turn needs it.", name, expr.Reads(arguments.value)[0].Text))
	}
	if mode != address.Managed && dependencies.undecided && r.Pass.Dry() && resource.Cycle == nil {
		b.unasked[place] = resource.Schema.Planned(arguments.value)
		return nil
	}
	if mode == address.Data && resource.Provider.Provider.Source == address.Builtin {
		b.unasked[place], err = readRemoteState(r.Inputs, resource, name, arguments.value, dependencies.options(nil).DependsOn)
		return err
	}
	provider, err := r.providers.serving(s, resource.Provider, frame)
	if err != nil {
		return err
	}
	registration := &pb.Registration{
		Type: typeToken(resource), Name: name, Inputs: arguments.inputs, Options: dependencies.options(arguments.inputs), Source: Position(resource.Range),
	}
	registration.Options.Providers = []string{provider}
	if mode == address.Managed {
		err = lifecycle{r.Inputs, r.imports, b, frame}.describe(registration)
	} else {
		registration.Kind = pb.ResourceKind_RESOURCE_KIND_FUNCTION
		registration.Options.MayFail = resource.Config.Check != nil || r.Selection.LeavesOut(resource)
	}
	if err == nil {
		r.Pass.Register(registration)
	}
	return err
}

func (r *Resources) require(b *block, conditions []*graph.Condition, frame eval.Frame, kind string) error {
	if len(conditions) == 0 || r.Destroys {
		return nil
	}
	return b.scope.Require(conditions, frame, kind+" of "+b.name(frame.Place)+" failed")
}

// Objects waits for the block's value.
func (r *Resources) Objects(s *eval.Scope, resource *graph.Resource) (cty.Value, error) {
	b, err := r.value(s, resource)
	if err != nil {
		return cty.DynamicVal, err
	}
	return b.whole, nil
}

func (r *Resources) value(s *eval.Scope, resource *graph.Resource) (*block, error) {
	return r.valued.Get(r.Evaluator.Loop, slot[*graph.Resource]{s, resource}, func() (*block, error) {
		b, err := r.declare(s, resource)
		if err != nil {
			return nil, err
		}
		var asked []string
		for place, address := range b.addresses {
			if _, ok := b.unasked[place]; !ok {
				asked = append(asked, address)
			}
		}
		answers := r.Pass.Await(asked, Position(resource.Range))
		b.values = make([]cty.Value, len(b.addresses))
		for place := range b.values {
			value, ok := b.unasked[place]
			if !ok {
				if value, err = b.decode(place, answers[0]); err != nil {
					return nil, err
				}
				answers = answers[1:]
			}
			b.values[place] = b.mark(place, value)
		}
		b.whole = b.instances.Collect(b.values)
		return b, nil
	})
}

func (b *block) decode(place int, answer *pb.Answer) (cty.Value, error) {
	switch {
	case answer.Error != "":
		return cty.NilVal, expr.Error(b.resource.Range, "Cannot read "+b.name(place), answer.Error)
	case answer.Value == nil:
		return cty.NilVal, eval.ErrUpstream
	case wire.Revealed(answer.Value).GetUnknown() != nil && b.resource.Config.Address.Mode != address.Managed:
		return b.resource.Schema.Planned(b.given[place]), nil
	}
	value := wire.Decoder{}.Outputs(answer.Value, b.resource.Schema.Type)
	// OpenTofu knows this much of the id of a terraform_data that is yet to be made.
	if b.resource.Provider.Provider.Source == address.Builtin && value.IsKnown() && !value.IsNull() && !value.GetAttr("id").IsKnown() {
		attributes := value.AsValueMap()
		attributes["id"] = attributes["id"].RefineNotNull()
		return cty.ObjectVal(attributes), nil
	}
	return value, nil
}

// mark goes by the files and the schema, as Terraform does. The daemon's secrets spread further.
func (b *block) mark(place int, value cty.Value) cty.Value {
	given, ok := b.given[place]
	if !ok {
		given = cty.EmptyObjectVal
	}
	if value = b.resource.Schema.Mark(value, given); b.resource.Config.Address.Mode == address.Ephemeral {
		return value.Mark(marks.Ephemeral)
	}
	return value
}

// Settle returns once whatever depends on the block may be registered. It waits for the block's value
// only if the program has something to do with that.
func (r *Resources) Settle(s *eval.Scope, resource *graph.Resource) error {
	if resource.Config.Address.Mode == address.Managed && resource.Cycle == nil && len(resource.Postconditions) == 0 && !resource.ProvisionsOnCreate() {
		_, err := r.declare(s, resource)
		return err
	}
	_, err := r.settled.Get(r.Evaluator.Loop, slot[*graph.Resource]{s, resource}, func() (*block, error) {
		b, err := r.value(s, resource)
		// The survey of a refresh answers with the objects as they were, which the files need no longer fit.
		if r.Pass.Surveys() && resource.Config.Address.Mode == address.Managed {
			return b, err
		}
		for place := 0; err == nil && place < len(b.values); place++ {
			frame := eval.Frame{Shape: resource.Shape, Place: place, Owner: resource, Own: b.whole}
			// Within a cycle, a precondition may not have been known beforehand.
			if resource.Cycle != nil {
				err = r.require(b, resource.Preconditions, frame, "Precondition")
			}
			if frame.Variables = map[string]cty.Value{"self": b.values[place]}; err == nil {
				err = r.require(b, resource.Postconditions, frame, "Postcondition")
			}
		}
		return b, err
	})
	return err
}
