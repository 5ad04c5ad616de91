package register

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/task"
	"resmon.invalid/hcl/internal/wire"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Providers registers each instance of a provider when it is first needed. One that nothing uses is
// never configured.
type Providers struct {
	*Inputs
	arguments  *Arguments
	order      *order
	registered task.Memo[providerInstance, string]
}

type providerInstance struct {
	slot[*graph.Provider]
	place int
}

// Keep registers those instances that objects are stored under, so that even a dropped object is
// reached with today's settings.
func (p *Providers) Keep(s *eval.Scope, provider *graph.Provider) error {
	instances, err := s.Keys(provider.Shape)
	if err != nil {
		return err
	}
	for place, key := range instances.Keys {
		if p.State.Serves(s.Name(provider, key)) {
			if _, err := p.register(s, provider, place); err != nil {
				return err
			}
		}
	}
	return nil
}

// serving gives the address of the provider that a block uses, for the instance in the frame.
func (p *Providers) serving(s *eval.Scope, use graph.ProviderUse, frame eval.Frame) (string, error) {
	home := s.Ancestor(use.Provider.Module)
	if use.Key == nil {
		return p.register(home, use.Provider, 0)
	}
	instances, err := home.Keys(use.Provider.Shape)
	if err != nil {
		return "", err
	}
	evaluate := func() (cty.Value, error) { return s.Evaluate(use.Key, frame) }
	if use.Via != nil {
		evaluate = func() (cty.Value, error) { return s.Ancestor(use.Via).AtCall(use.Key, frame.Trial) }
	}
	key, err := evaluate()
	if err != nil {
		return "", err
	}
	place, found := instances.Find(key)
	if !found || marks.Hidden(key) {
		return "", expr.Error(use.Key.Range(), "Provider instance not present", fmt.Sprintf(
			"The key must be known, not sensitive, and one of those in the for_each of %s.", use.Provider.Address()))
	}
	return p.register(home, use.Provider, place)
}

func (p *Providers) register(s *eval.Scope, provider *graph.Provider, place int) (string, error) {
	return p.registered.Get(p.Evaluator.Loop, providerInstance{slot[*graph.Provider]{s, provider}, place}, func() (string, error) {
		instances, _ := s.Keys(provider.Shape)
		form, err := p.arguments.prepare(s, provider, &provider.Arguments, provider.Shape, false)
		if err != nil {
			return "", err
		}
		settings, err := p.arguments.fill(form, place)
		if err != nil {
			return "", err
		}
		dependencies, err := p.order.of(s, provider, instances.Keys[place])
		if err != nil {
			return "", err
		}
		options := dependencies.options(settings.inputs)
		options.EphemeralInputs = settings.ephemeral
		name := s.Name(provider, instances.Keys[place])
		return p.send(provider.Source, &pb.Registration{Name: name, Inputs: settings.inputs, Options: options, Source: Position(provider.Range)}), nil
	})
}

func (p *Providers) send(source address.Provider, registration *pb.Registration) string {
	if choice, chosen := p.Choices[source.Short()]; chosen {
		source = choice.Source
		if choice.Version != "" {
			registration.Inputs["version"] = wire.Text(choice.Version)
		}
	}
	registration.Inputs["__source"] = wire.Text(source.String())
	registration.Kind, registration.Type = pb.ResourceKind_RESOURCE_KIND_PROVIDER, "pulumi:providers:"+source.Package()
	p.Pass.Register(registration)
	return registration.Type + "::" + registration.Name
}
