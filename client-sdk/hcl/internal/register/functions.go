package register

import (
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"google.golang.org/protobuf/proto"

	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/schema"
	"resmon.invalid/hcl/internal/task"
	"resmon.invalid/hcl/internal/wire"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// functions calls providers' functions, once for the same arguments.
type functions struct {
	*Inputs
	providers *Providers
	results   task.Memo[string, cty.Value]
	calls     int
}

func (f *functions) get(s *eval.Scope, used *graph.Function) (function.Function, error) {
	source := used.Provider.Provider.Source
	spec, err := f.Schemas[source.Short()].Function(used.Name)
	if err != nil {
		return function.Function{}, err
	}
	provider, err := f.providers.serving(s, used.Provider, eval.Frame{})
	if err != nil {
		return function.Function{}, err
	}
	spec.Impl = func(arguments []cty.Value, returned cty.Type) (cty.Value, error) {
		given := cty.TupleVal(arguments)
		bare, kept := given.UnmarkDeep()
		if !bare.IsWhollyKnown() {
			return cty.UnknownVal(returned).WithMarks(kept), nil
		}
		encoder := wire.Encoder{MaxDepth: int(f.Pass.Start.Limits.GetMaxDepth())}
		inputs, err := encoder.Arguments(cty.ObjectVal(map[string]cty.Value{"arguments": given}), parameters(spec, len(arguments)))
		if err != nil {
			return cty.NilVal, err
		}
		result, err := f.call(used, returned, &pb.Registration{
			Kind: pb.ResourceKind_RESOURCE_KIND_FUNCTION, Type: source.Package() + ":function:" + used.Name, Inputs: inputs,
			Options: &pb.ResourceOptions{Providers: []string{provider}, MayFail: true},
		})
		if err != nil && marks.Hidden(given) {
			return cty.NilVal, errors.New("the provider refused its arguments, which are sensitive")
		} else if err != nil {
			return cty.NilVal, err
		}
		return result.WithMarks(kept), nil
	}
	return function.New(spec), nil
}

func parameters(spec *function.Spec, given int) *schema.Object {
	types := make([]cty.Type, given)
	for at := range types {
		if at < len(spec.Params) {
			types[at] = spec.Params[at].Type
		} else {
			types[at] = spec.VarParam.Type
		}
	}
	return schema.NewObject(map[string]*schema.Attribute{"arguments": {Type: cty.Tuple(types)}})
}

func (f *functions) call(used *graph.Function, returned cty.Type, registration *pb.Registration) (cty.Value, error) {
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(registration)
	return f.results.Get(f.Evaluator.Loop, string(key), func() (cty.Value, error) {
		f.calls++
		registration.Name, registration.Source = fmt.Sprintf("%s#%d", used.Name, f.calls), Position(used.Range)
		f.Pass.Register(registration)
		answer := f.Pass.Await([]string{registration.Type + "::" + registration.Name}, registration.Source)[0]
		switch {
		case answer.Error != "":
			return cty.NilVal, errors.New(answer.Error)
		case answer.Value == nil:
			return cty.NilVal, eval.ErrUpstream
		}
		return wire.Decoder{}.Outputs(answer.Value, cty.Object(map[string]cty.Type{"result": returned})).GetAttr("result"), nil
	})
}
