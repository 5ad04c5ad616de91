// Package provision runs provisioners when the daemon calls for them.
package provision

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/daemon"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/localexec"
	"resmon.invalid/hcl/internal/moves"
	"resmon.invalid/hcl/internal/stored"
	"resmon.invalid/hcl/internal/wire"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Provisioners are those of one pass.
type Provisioners struct {
	pass      *daemon.Pass
	evaluator *eval.Evaluator
	state     *stored.State
	expected  map[string]creation
}

// Self gives a new object's value, and its block's.
type Self func(outputs *pb.Value) (self, own cty.Value)

type creation struct {
	scope    *eval.Scope
	resource *graph.Resource
	frame    eval.Frame
	self     Self
}

func New(pass *daemon.Pass, evaluator *eval.Evaluator, state *stored.State) *Provisioners {
	return &Provisioners{pass, evaluator, state, map[string]creation{}}
}

// Expect prepares for an instance's create. It waits for all that its provisioners use, and finds the
// mistakes in them that it can, since one that is found later leaves the object tainted.
func (p *Provisioners) Expect(name string, s *eval.Scope, resource *graph.Resource, frame eval.Frame, self Self) error {
	c := creation{s, resource, frame, self}
	c.frame.Owner, c.frame.Own = resource, cty.DynamicVal
	c.frame.Variables = map[string]cty.Value{"self": cty.UnknownVal(resource.Schema.Type)}
	for _, provisioner := range resource.Provisioners {
		arguments, err := c.arguments(provisioner)
		if err != nil {
			return err
		}
		if err := localexec.Check(arguments); err != nil {
			return expr.Error(provisioner.Config.Range, "Invalid local-exec provisioner", err.Error())
		}
		if reads := expr.Reads(cty.ObjectVal(arguments)); len(reads) > 0 {
			return expr.Error(provisioner.Config.Range, "Cycle", fmt.Sprintf("This provisioner reads %s, which in turn needs %s.", reads[0].Text, name))
		}
	}
	p.expected[name] = c
	return nil
}

func (c creation) arguments(provisioner *graph.Provisioner) (arguments map[string]cty.Value, err error) {
	arguments = map[string]cty.Value{}
	for name, expression := range provisioner.Arguments {
		if arguments[name], err = c.scope.Evaluate(expression, c.frame); err != nil {
			return nil, err
		}
	}
	return arguments, nil
}

// AfterCreate runs a new object's provisioners.
func (p *Provisioners) AfterCreate(urn string, outputs *pb.Value) error {
	_, name := stored.Split(urn)
	c, ok := p.expected[name]
	if !ok {
		return errors.New("the daemon asked for provisioners that were never offered")
	}
	self, own := c.self(outputs)
	c.frame.Variables, c.frame.Own = map[string]cty.Value{"self": self}, own
	for _, provisioner := range c.resource.Provisioners {
		if provisioner.Config.OnDestroy {
			continue
		}
		arguments, err := c.arguments(provisioner)
		if err == nil {
			err = p.run(urn, provisioner.Config, arguments)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// BeforeDelete runs an object's provisioners with `when = destroy`, which use nothing but the object.
func (p *Provisioners) BeforeDelete(urn string, outputs *pb.Value) error {
	_, name := stored.Split(urn)
	instance, ok := address.Parse(name)
	if moving := p.state.Moving(name); moving != nil {
		instance = moving.Address
	} else if !ok {
		return nil
	}
	module, provisioners, selfType := declaredFor(p.evaluator.Root.Module, instance)
	if module == nil {
		return nil
	}
	context := p.evaluator.Builtins(module).NewChild()
	context.Variables = expand.Variables(instance.Key, cty.DynamicVal)
	context.Variables["self"] = wire.Decoder{KeepSecrets: true}.Outputs(outputs, selfType)
	for _, provisioner := range provisioners {
		if !provisioner.OnDestroy {
			continue
		}
		arguments := map[string]cty.Value{}
		for name, argument := range provisioner.Arguments {
			var diags hcl.Diagnostics
			if arguments[name], diags = p.evaluator.Meter.Evaluate(argument.Expr, context); diags.HasErrors() {
				return diags
			}
		}
		if err := p.run(urn, provisioner, arguments); err != nil {
			return err
		}
	}
	return nil
}

// declaredFor finds the resource block for an instance, or else the removed block.
func declaredFor(module *graph.Module, instance address.Address) (*config.Module, []*config.Provisioner, cty.Type) {
	for module != nil {
		for _, removed := range module.Config.Removed {
			if moves.Overlaps(removed.From.In(module.Config.Path), instance) && len(removed.Provisioners) > 0 {
				return module.Config, removed.Provisioners, cty.DynamicPseudoType
			}
		}
		depth := len(module.Config.Path)
		if depth == len(instance.Module) {
			if resource := module.Resources[instance.Resource]; resource != nil {
				return module.Config, resource.Config.Provisioners, resource.Schema.Type
			}
			break
		}
		module = module.Calls[instance.Module[depth].Name]
	}
	return nil, nil, cty.NilType
}

func (p *Provisioners) run(urn string, provisioner *config.Provisioner, arguments map[string]cty.Value) (err error) {
	loop := p.evaluator.Loop
	say := func(line string) {
		loop.Post(func() { p.pass.Log(&pb.Diagnostic{Severity: pb.Severity_SEVERITY_INFO, Urn: urn, Message: line}) })
	}
	loop.Offload(func() { err = localexec.Run(p.pass.Context, arguments, p.evaluator.Folder, say) })
	switch {
	case err == nil:
		return nil
	case provisioner.ContinueOnFailure:
		p.pass.Log(&pb.Diagnostic{Severity: pb.Severity_SEVERITY_WARNING, Urn: urn, Message: "local-exec failed, and on_failure is continue: " + err.Error()})
		return nil
	}
	return expr.Error(provisioner.Range, "local-exec provisioner error", err.Error())
}
