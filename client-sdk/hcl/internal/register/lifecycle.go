package register

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/proto"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/wire"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// A lifecycle gives the options that only a managed resource's instance has.
type lifecycle struct {
	*Inputs
	imports *Imports
	block   *block
	frame   eval.Frame
}

func (l lifecycle) describe(registration *pb.Registration) (err error) {
	s, resource, options := l.block.scope, l.block.resource, registration.Options
	own := address.Address{Module: s.Path, Resource: resource.Config.Address, Key: l.block.instances.Keys[l.frame.Place]}
	if at, moved := l.Moves.From(own); moved {
		return expr.Error(at, "Moved object still exists", fmt.Sprintf("This block moves %s, but that is still declared, at %s:%d.", own, resource.Range.Filename, resource.Range.Start.Line))
	}
	if options.ImportId, err = l.imports.id(s, resource, registration.Name); err != nil {
		return err
	}
	if object := l.State.At(registration.Name); object != nil {
		// An import block may stay in the files once it has done its work.
		if options.ImportId = ""; object.Name != registration.Name || object.Type != registration.Type {
			options.Aliases = []string{object.URN}
		}
	}
	options.DeleteBeforeReplace = proto.Bool(!resource.CreateBeforeDestroy)
	if resource.Config.Forget {
		options.RetainOnDelete = proto.Bool(true)
	}
	options.IgnoreChanges = ignored(resource)
	for _, trigger := range resource.Triggers {
		references, err := l.triggers(trigger)
		if err != nil {
			return err
		}
		options.ReplaceTriggeredBy = append(options.ReplaceTriggeredBy, references...)
	}
	if options.AfterCreate = resource.ProvisionsOnCreate(); options.AfterCreate {
		for _, place := range l.siblings() {
			options.DependsOn = append(options.DependsOn, l.block.addresses[place])
		}
		return l.Provisioners.Expect(registration.Name, s, resource, l.frame, l.self)
	}
	return nil
}

// siblings are the other instances of the block that its provisioners name. They are made first.
func (l lifecycle) siblings() (places []int) {
	for _, provisioner := range l.block.resource.Provisioners {
		for _, argument := range provisioner.Arguments {
			for _, key := range argument.Uses.OwnKeys {
				index, _ := key.Value(l.keyContext())
				if place, ok := l.block.instances.Find(index); ok && place != l.frame.Place {
					places = append(places, place)
				}
			}
		}
	}
	return places
}

func (l lifecycle) keyContext() *hcl.EvalContext {
	return &hcl.EvalContext{Variables: expand.Variables(l.block.instances.Keys[l.frame.Place], cty.DynamicVal)}
}

// self gives a new object's value, and its block's as far as that is known.
func (l lifecycle) self(outputs *pb.Value) (self, own cty.Value) {
	b := l.block
	self = b.mark(l.frame.Place, wire.Decoder{}.Outputs(outputs, b.resource.Schema.Type))
	values := make([]cty.Value, len(b.addresses))
	for place := range values {
		values[place] = cty.DynamicVal
	}
	for _, place := range l.siblings() {
		answer := l.Pass.Await(b.addresses[place:place+1], Position(b.resource.Range))[0]
		if sibling, err := b.decode(place, answer); err == nil {
			values[place] = b.mark(place, sibling)
		}
	}
	values[l.frame.Place] = self
	return self, b.instances.Collect(values)
}

func ignored(resource *graph.Resource) (paths []string) {
	if resource.Config.IgnoreAll {
		return []string{"*"}
	}
	for _, traversal := range resource.Config.IgnoreChanges {
		var keys []cty.Value
		for _, step := range traversal {
			keys = append(keys, expr.StepKey(step))
		}
		// Terraform passes over a path that leads nowhere, such as one into a set.
		if path, ok := pathIn(resource.Schema.Type, keys); ok {
			paths = append(paths, path.String())
		}
	}
	return paths
}

func pathIn(t cty.Type, keys []cty.Value) (path wire.Path, ok bool) {
	for _, key := range keys {
		if t, key, ok = wire.Step(t, key); !ok {
			return nil, false
		}
		path = append(path, key)
	}
	return path, true
}

func (l lifecycle) triggers(trigger *graph.Trigger) ([]*pb.Reference, error) {
	s := l.block.scope
	invalid := func(detail string) error {
		return expr.Error(trigger.Range, "Invalid replace_triggered_by expression", detail)
	}
	context := l.keyContext()
	keys := make([]cty.Value, len(trigger.Path))
	for at, step := range trigger.Path {
		keys[at], _ = step.Value(context)
	}
	path, ok := pathIn(trigger.Source.Schema.Type, keys)
	if !ok {
		return nil, invalid(trigger.Source.Name + " has no such attribute.")
	}
	instances, err := s.Keys(trigger.Source.Shape)
	if err != nil || instances.Unknown {
		return nil, err
	}
	picked := instances.Keys
	if trigger.Key != nil {
		index, _ := trigger.Key.Value(context)
		place, found := instances.Find(index)
		if !found {
			return nil, invalid(fmt.Sprintf("%s has no instance with this key, for %s.", trigger.Source.Name, l.block.name(l.frame.Place)))
		}
		picked = picked[place : place+1]
	}
	var references []*pb.Reference
	for _, key := range picked {
		references = append(references, path.Reference(l.Evaluator.World.Address(s, trigger.Source, key)))
	}
	return references, nil
}
