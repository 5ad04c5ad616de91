package register

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/remotestate"
	"resmon.invalid/hcl/internal/schema"
	"resmon.invalid/hcl/internal/wire"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// readRemoteState gives a terraform_remote_state its value, once those that it comes after are done.
func readRemoteState(in *Inputs, resource *graph.Resource, name string, arguments cty.Value, after []string) (cty.Value, error) {
	planned := resource.Schema.Planned(arguments)
	// The state may have changed by the next pass.
	in.Evaluator.SawPass()
	pending := !arguments.IsWhollyKnown()
	for _, answer := range in.Pass.Await(after, Position(resource.Range)) {
		if answer.Value == nil {
			return planned, eval.ErrUpstream
		}
		pending = pending || !(wire.Decoder{}).Value(answer.Value, cty.DynamicPseudoType).IsWhollyKnown()
	}
	if pending {
		return planned, nil
	}
	attributes := planned.AsValueMap()
	outputs, err := remoteOutputs(in, resource, name, attributes, arguments)
	if errors.Is(err, eval.ErrUpstream) {
		return planned, err
	} else if err != nil && marks.Hidden(arguments) && attributes["backend"].RawEquals(cty.StringVal("resmon")) {
		return planned, expr.Error(resource.Range, "Cannot read "+name, "The cause is not shown, since its arguments are sensitive.")
	} else if err != nil {
		return planned, expr.Error(resource.Range, "Cannot read "+name, fmt.Sprintf("Its outputs cannot be had: %s.", err))
	}
	all := map[string]cty.Value{}
	if defaults := attributes["defaults"]; !defaults.IsNull() && !defaults.Type().IsObjectType() && !defaults.Type().IsMapType() {
		return planned, expr.Error(resource.Range, "Invalid default values", "The argument defaults must be an object.")
	} else if !defaults.IsNull() {
		maps.Copy(all, defaults.AsValueMap())
	}
	// Without the names of the outputs, it is not known which of the defaults apply.
	if attributes["outputs"] = outputs; outputs.IsKnown() {
		maps.Copy(all, outputs.AsValueMap())
		attributes["outputs"] = cty.ObjectVal(all)
	}
	if !outputs.IsWhollyKnown() {
		in.Evaluator.NoteUnknownFrom(name)
	}
	return cty.ObjectVal(attributes), nil
}

func remoteOutputs(in *Inputs, resource *graph.Resource, name string, attributes map[string]cty.Value, arguments cty.Value) (_ cty.Value, err error) {
	backend, workspace := attributes["backend"], "default"
	if backend.IsNull() {
		return cty.NilVal, errors.New("the backend is null")
	}
	if backend.AsString() == "resmon" {
		return stackOutputs(in, resource, name, attributes["config"])
	}
	if !attributes["workspace"].IsNull() {
		workspace = attributes["workspace"].AsString()
	}
	// With its marks, so that errors leave its secrets out.
	config, given := schema.Part(arguments, cty.StringVal("config"))
	if !given {
		config = attributes["config"]
	}
	var outputs map[string]cty.Value
	in.Evaluator.Loop.Offload(func() {
		outputs, err = remotestate.Read(in.Pass.Context, backend.AsString(), workspace, config, in.Evaluator.Folder)
	})
	return cty.ObjectVal(outputs), err
}

func stackOutputs(in *Inputs, resource *graph.Resource, name string, config cty.Value) (cty.Value, error) {
	stack, ok := schema.Part(config, cty.StringVal("stack"))
	if !ok || stack.IsNull() || stack.Type() != cty.String || config.LengthInt() > 1 {
		return cty.NilVal, errors.New(`the backend "resmon" takes config = { stack = "PROJECT/STACK" }`)
	}
	named := stack.AsString()
	if strings.Count(named, "/") == 1 {
		named = "organization/" + named
	}
	const stackOutputs = "resmon:index:StackOutputs"
	inputs := map[string]*pb.Expression{"name": wire.Text(named)}
	if names, certain := resource.OutputsTaken(); certain {
		var uses []*pb.Expression
		for _, output := range names {
			uses = append(uses, wire.Text(output))
		}
		inputs["uses"] = wire.List(uses...)
	}
	in.Pass.Register(&pb.Registration{
		Kind: pb.ResourceKind_RESOURCE_KIND_FUNCTION, Type: stackOutputs, Name: name, Source: Position(resource.Range),
		Inputs: inputs, Options: &pb.ResourceOptions{MayFail: true},
	})
	answer := in.Pass.Await([]string{stackOutputs + "::" + name}, Position(resource.Range))[0]
	if answer.Error != "" {
		return cty.NilVal, errors.New(answer.Error)
	} else if answer.Value == nil {
		return cty.NilVal, eval.ErrUpstream
	}
	return wire.StackOutputs(answer.Value), nil
}
