package schema

import (
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"resmon.invalid/hcl/internal/address"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// A TypeName is a kind of resource, data source or ephemeral resource.
type TypeName struct {
	Mode address.Mode
	Name string
}

// RemoteState is read by the program itself.
var RemoteState = TypeName{address.Data, "terraform_remote_state"}

var remoteState = NewObject(map[string]*Attribute{
	"backend":   {Type: cty.String, Required: true},
	"config":    {Type: cty.DynamicPseudoType},
	"defaults":  {Type: cty.DynamicPseudoType},
	"workspace": {Type: cty.String},
	"outputs":   {Type: cty.DynamicPseudoType, Computed: true, ReadOnly: true},
})

// A Provider has the schemas that a configuration needs of one.
type Provider struct {
	Settings  *Object
	types     map[TypeName]*Object
	problems  map[TypeName]string
	functions map[string]*pb.FunctionSchema
	missing   error
}

// Missing stands for a provider that is required, but that no block uses and that cannot be had.
func Missing(cause error) *Provider { return &Provider{missing: cause} }

// Fetch gets a provider's schemas, with those of some of its types.
func Fetch(ask func(*pb.GetSchemasRequest) (*pb.GetSchemasResponse, error), source address.Provider, version string, types []TypeName) (*Provider, error) {
	kinds := [...]pb.TypeKind{address.Data: pb.TypeKind_TYPE_KIND_DATA_SOURCE, address.Ephemeral: pb.TypeKind_TYPE_KIND_EPHEMERAL}
	request := &pb.GetSchemasRequest{Provider: source.Package(), Source: source.String(), Version: version}
	for _, name := range types {
		request.Types = append(request.Types, &pb.TypeName{Kind: kinds[name.Mode], Name: name.Name})
	}
	response, err := ask(request)
	if err != nil {
		return nil, err
	}
	if len(response.Types) != len(types) {
		return nil, errors.New("the daemon left out some of its types")
	}
	provider := &Provider{types: map[TypeName]*Object{}, problems: map[TypeName]string{}, functions: response.Functions}
	if provider.Settings, err = readObject(response.Settings); err != nil {
		return nil, err
	}
	for at, name := range types {
		if source == address.Builtin && name == RemoteState {
			provider.types[name] = remoteState
		} else if problem := response.Types[at].Problem; problem != "" {
			provider.problems[name] = problem
		} else if provider.types[name], err = readObject(response.Types[at].Attributes); err != nil {
			return nil, fmt.Errorf("%s: %w", name.Name, err)
		}
	}
	return provider, nil
}

// Type takes one of the names that Fetch was given.
func (p *Provider) Type(name TypeName) (*Object, error) {
	if object := p.types[name]; object != nil {
		return object, nil
	}
	return nil, errors.New(p.problems[name])
}

// Function gives all of a function but its Impl.
func (p *Provider) Function(name string) (*function.Spec, error) {
	if p.missing != nil {
		return nil, p.missing
	}
	described := p.functions[name]
	if described == nil {
		return nil, fmt.Errorf("the provider has no function %q", name)
	}
	returned, err := ctyjson.UnmarshalType([]byte(described.ReturnType))
	spec := &function.Spec{Type: function.StaticReturnType(returned)}
	read := func(parameter *pb.Parameter) *function.Parameter {
		t, problem := ctyjson.UnmarshalType([]byte(parameter.Type))
		err = errors.Join(err, problem)
		return &function.Parameter{Name: parameter.Name, Type: t, AllowNull: parameter.AllowsNull, AllowDynamicType: true, AllowMarked: true, AllowUnknown: true}
	}
	for _, parameter := range described.Parameters {
		spec.Params = append(spec.Params, *read(parameter))
	}
	if described.Variadic != nil {
		spec.VarParam = read(described.Variadic)
	}
	return spec, err
}
