package resmon

import (
	"errors"
	"fmt"
	"strings"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// A Resource names a resource of the stack. As a value it stands for all of its outputs. Embed it
// in a struct for a typed resource.
type Resource struct {
	address string
	ctx     *Context
}

// A Handle is a [Resource], or a type that embeds one.
type Handle interface {
	// Address is TYPE::NAME, as commands and run options take it.
	Address() string
}

// Address is TYPE::NAME, as commands and run options take it.
func (r Resource) Address() string { return r.address }

// Get selects an output, by string keys and int indexes: Get("rules", 0, "port").
func (r Resource) Get(path ...any) Output { return r.output().Get(path...) }

// ID is the provider's id for the object.
func (r Resource) ID() Output { return r.Get("id") }

// Format fails the program, as [Output.String] does.
func (r Resource) Format(state fmt.State, verb rune) { r.output().Format(state, verb) }

// MarshalText fails the program, as [Output.MarshalText] does.
func (r Resource) MarshalText() ([]byte, error) { return r.output().MarshalText() }

var errUnassigned = errors.New("this resource has not been assigned: to name a later one, use Context.Ref")

func (r Resource) output() Output {
	if r.address == "" {
		return Output{err: errUnassigned}
	}
	return Output{expression: reference(r.address, nil, false), ctx: r.ctx}
}

// A Component is a group of resources: those that name it as their [Parent].
type Component struct{ Resource }

// Close says that all of the component's children are declared, and gives its outputs.
func (c Component) Close(outputs Map) {
	source := caller()
	encoded, err := encodeMap(outputs)
	if err != nil {
		c.ctx.failAt(source, err)
		return
	}
	closing := &pb.CloseComponent{Component: c.address, Outputs: encoded}
	c.ctx.send(source, &pb.ClientMessage{Kind: &pb.ClientMessage_CloseComponent{CloseComponent: closing}})
}

// Resource declares an object for its provider to create, update and delete. The type is
// package:module:Name, or a Terraform type such as aws_vpc.
func (c *Context) Resource(typ, name string, inputs Map, options ...Option) Resource {
	return c.register(registration(pb.ResourceKind_RESOURCE_KIND_MANAGED, typ, name), inputs, options)
}

// Ref names a resource that is declared elsewhere in the program, perhaps further on. Of the
// options, only [Parent] matters.
func (c *Context) Ref(typ, name string, options ...Option) Resource {
	r := &pb.Registration{Type: typ, Name: name}
	if err := configure(r, options); err != nil {
		c.failAt(caller(), err)
	}
	return c.resourceFor(r)
}

// Component declares a group of resources.
func (c *Context) Component(typ, name string, options ...Option) Component {
	return Component{c.register(registration(pb.ResourceKind_RESOURCE_KIND_COMPONENT, typ, name), nil, options)}
}

// Provider declares a provider with settings of its own, for [Providers]. The package of a
// Terraform provider is tf-NAME.
func (c *Context) Provider(pkg, name string, settings Map, options ...Option) Resource {
	r := registration(pb.ResourceKind_RESOURCE_KIND_PROVIDER, "pulumi:providers:"+pkg, name)
	return c.register(r, settings, options)
}

// External reads someone else's object on every run, and never changes it.
func (c *Context) External(typ, name string, id any, inputs Map, options ...Option) Resource {
	withID := func(r *pb.Registration) error {
		encoded := OutputOf(id)
		r.Id = encoded.expression
		return encoded.err
	}
	r := registration(pb.ResourceKind_RESOURCE_KIND_EXTERNAL, typ, name)
	return c.register(r, inputs, append([]Option{{withID}}, options...))
}

// Data calls a data source or provider function. Its result is its outputs, and is not stored.
func (c *Context) Data(typ, name string, inputs Map, options ...Option) Resource {
	return c.register(registration(pb.ResourceKind_RESOURCE_KIND_FUNCTION, typ, name), inputs, options)
}

// OutputsOf gives the outputs of STACK or PROJECT/STACK, which may be this one.
func (c *Context) OutputsOf(stack string) Output {
	name := fmt.Sprint("outputs-", c.lastID.Add(1))
	return c.Data("resmon:index:StackOutputs", name, Map{"name": stack}).Get("outputs")
}

func registration(kind pb.ResourceKind, typ, name string) *pb.Registration {
	return &pb.Registration{Kind: kind, Type: typ, Name: name, Source: caller()}
}

func (c *Context) register(r *pb.Registration, inputs Map, options []Option) Resource {
	var err error
	r.Inputs, err = encodeMap(inputs)
	if err = errors.Join(err, OutputOf(r.Name).err, configure(r, options)); err != nil {
		c.failAt(r.Source, fmt.Errorf("%q: %w", r.Name, err))
	} else {
		c.send(r.Source, &pb.ClientMessage{Kind: &pb.ClientMessage_Register{Register: r}})
	}
	return c.resourceFor(r)
}

func (c *Context) resourceFor(r *pb.Registration) Resource {
	address := r.Type + "::" + r.Name
	if ancestors, _, ok := strings.Cut(r.Parent, "::"); ok {
		address = ancestors + "$" + address
	}
	return Resource{address: address, ctx: c}
}
