// Package resmontest has unit tests for programs: the real engine runs one, and fakes stand in for
// the providers.
package resmontest

import (
	"cmp"
	"context"
	"testing"

	resmon "resmon.invalid/sdk"
)

// Settings are what a program finds around it.
type Settings struct {
	// Fakes has outputs, by the type, name or address of a resource. It also has its inputs, and an id.
	Fakes map[string]resmon.Map
	// SecretFakes is the same, for outputs that its provider would mark as secret.
	SecretFakes map[string]resmon.Map
	// Stacks has the outputs of other stacks, by the names that the program reads them under.
	Stacks               map[string]resmon.Map
	Config, SecretConfig map[string]string
	// Project and Stack default to "test" and "dev".
	Project, Stack string
}

// Declared is a resource that the program declared. Secrets are in the clear, and a number is a
// json.Number.
type Declared struct {
	// Kind is "managed", "component", "provider", "external" or "data".
	Kind       string
	Type, Name string
	// Address is TYPE::NAME. Other resources are given by theirs.
	Address string
	// Parent and Provider are empty for none, and for the default provider.
	Parent, Provider string
	Dependencies     []string
	Inputs, Outputs  resmon.Map
	// SecretInputs names the inputs that hold a secret.
	SecretInputs []string `json:"secret_inputs"`
	// Options are by their names in the protocol, such as "protect".
	Options resmon.Map
}

// A Deployment is what a program declared and exported.
type Deployment struct {
	// Resources are in the order of their addresses.
	Resources []Declared
	Outputs   resmon.Map
	// SecretOutputs names the outputs that hold a secret.
	SecretOutputs []string `json:"secret_outputs"`
}

// Resource is the one resource with this name or address. If there is none, the test ends.
func (d *Deployment) Resource(t testing.TB, name string) Declared {
	t.Helper()
	var found []Declared
	var addresses []string
	for _, it := range d.Resources {
		addresses = append(addresses, it.Address)
		if it.Name == name || it.Address == name {
			found = append(found, it)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%d resources are called %q; there are: %q", len(found), name, addresses)
	}
	return found[0]
}

// Run deploys the program to an empty stack in name only. If that fails, the error is a
// [*resmon.RunError].
func Run(ctx context.Context, program resmon.Program, settings Settings) (*Deployment, error) {
	engine, err := startEngine()
	if err != nil {
		return nil, err
	}
	defer engine.stop()
	var started struct{ Address string }
	request := resmon.Map{"fakes": settings.Fakes, "secret_fakes": settings.SecretFakes, "stacks": settings.Stacks}
	if err := engine.ask(request, &started); err != nil {
		return nil, err
	}
	stack := resmon.Stack{
		Project:      cmp.Or(settings.Project, "test"),
		Name:         settings.Stack,
		Config:       settings.Config,
		SecretConfig: settings.SecretConfig,
		Create:       true,
		Endpoint:     resmon.Endpoint{Address: started.Address},
		SkipPreview:  true,
	}
	if _, err := stack.Up(ctx, program); err != nil {
		return nil, err
	}
	var deployment Deployment
	if err := engine.ask(nil, &deployment); err != nil {
		return nil, err
	}
	return &deployment, nil
}
