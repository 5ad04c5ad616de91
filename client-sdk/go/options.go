package resmon

import (
	"time"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// An Option changes how a resource is managed. Those that take a list add to it.
type Option struct {
	set func(*pb.Registration) error
}

// Parent puts a resource under another, from which it takes [Protect], [RetainOnDelete],
// [DeletedWith] and [Providers].
func Parent(parent Handle) Option {
	return Option{func(r *pb.Registration) (err error) {
		r.Parent, err = addressOf(parent)
		return err
	}}
}

// DependsOn waits for these resources too. A component stands for all that is in it.
func DependsOn(resources ...Handle) Option {
	return Option{func(r *pb.Registration) error { return addTo(&r.Options.DependsOn, resources) }}
}

// Providers gives explicit providers. A resource uses the one of its package, and its children
// inherit all.
func Providers(providers ...Handle) Option {
	return Option{func(r *pb.Registration) error { return addTo(&r.Options.Providers, providers) }}
}

// ProviderVersion chooses the version of the default provider.
func ProviderVersion(version string) Option {
	return option(func(o *pb.ResourceOptions) { o.ProviderVersion = version })
}

// Aliases gives the addresses that the resource had before.
func Aliases(addresses ...string) Option {
	return option(func(o *pb.ResourceOptions) { o.Aliases = append(o.Aliases, addresses...) })
}

// Protect refuses to delete or replace the resource.
func Protect(protect bool) Option {
	return option(func(o *pb.ResourceOptions) { o.Protect = &protect })
}

// RetainOnDelete forgets the resource instead of deleting it.
func RetainOnDelete(retain bool) Option {
	return option(func(o *pb.ResourceOptions) { o.RetainOnDelete = &retain })
}

// DeletedWith says that deleting the other resource takes this one along.
func DeletedWith(other Handle) Option {
	return Option{func(r *pb.Registration) (err error) {
		r.Options.DeletedWith, err = addressOf(other)
		return err
	}}
}

// ReplaceWith replaces the resource whenever one of the others is replaced. They may depend on it.
func ReplaceWith(others ...Handle) Option {
	return Option{func(r *pb.Registration) error { return addTo(&r.Options.ReplaceWith, others) }}
}

// ReplacementTrigger replaces the resource when the value changes.
func ReplacementTrigger(value any) Option {
	trigger := OutputOf(value)
	return Option{func(r *pb.Registration) error {
		r.Options.ReplacementTrigger = trigger.expression
		return trigger.err
	}}
}

// IgnoreChanges keeps the stored values at these paths, such as rules[*].port.
func IgnoreChanges(paths ...string) Option {
	return option(func(o *pb.ResourceOptions) { o.IgnoreChanges = append(o.IgnoreChanges, paths...) })
}

// ReplaceOnChanges replaces the resource for any change at these paths.
func ReplaceOnChanges(paths ...string) Option {
	return option(func(o *pb.ResourceOptions) { o.ReplaceOnChanges = append(o.ReplaceOnChanges, paths...) })
}

// DeleteBeforeReplace sets the order of a replacement. By default the provider decides.
func DeleteBeforeReplace(deleteFirst bool) Option {
	return option(func(o *pb.ResourceOptions) { o.DeleteBeforeReplace = &deleteFirst })
}

// DeleteBeforeCreate deletes the resource before any create, once the program drops it.
func DeleteBeforeCreate() Option {
	return option(func(o *pb.ResourceOptions) { o.DeleteBeforeCreate = true })
}

// AfterDeleteOf deletes dropped resources, by name, address or glob, before this one starts.
func AfterDeleteOf(patterns ...string) Option {
	return option(func(o *pb.ResourceOptions) { o.AfterDeleteOf = append(o.AfterDeleteOf, patterns...) })
}

// ImportID takes over the existing object with this id instead of creating one.
func ImportID(id string) Option {
	return option(func(o *pb.ResourceOptions) { o.ImportId = id })
}

// SecretOutputs treats these outputs as secret.
func SecretOutputs(names ...string) Option {
	return option(func(o *pb.ResourceOptions) { o.SecretOutputs = append(o.SecretOutputs, names...) })
}

// Timeouts limits the provider's operations. Zero leaves one to the provider.
func Timeouts(create, update, delete time.Duration) Option {
	return option(func(o *pb.ResourceOptions) {
		o.Timeouts = &pb.Timeouts{Create: create.Seconds(), Update: update.Seconds(), Delete: delete.Seconds()}
	})
}

func option(set func(*pb.ResourceOptions)) Option {
	return Option{func(r *pb.Registration) error {
		set(r.Options)
		return nil
	}}
}

func configure(r *pb.Registration, options []Option) error {
	r.Options = &pb.ResourceOptions{}
	for _, option := range options {
		if option.set == nil {
			continue
		}
		if err := option.set(r); err != nil {
			return err
		}
	}
	return nil
}

func addressOf(resource Handle) (string, error) {
	if resource == nil || resource.Address() == "" {
		return "", errUnassigned
	}
	return resource.Address(), nil
}

func addTo(addresses *[]string, resources []Handle) error {
	for _, resource := range resources {
		address, err := addressOf(resource)
		if err != nil {
			return err
		}
		*addresses = append(*addresses, address)
	}
	return nil
}
