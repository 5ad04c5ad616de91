package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/expand"
)

// ProviderName is that of a provider configuration within its module, as the state has it.
func ProviderName(source address.Provider, alias string) string {
	name := `provider["` + source.Short() + `"]`
	if alias != "" {
		name += "." + alias
	}
	return name
}

func newProvider(m *Module, source address.Provider, c *config.Provider) *Provider {
	name := ProviderName(source, c.Name.Alias)
	shape := newShape(m, config.Repetition{ForEach: c.ForEach}, name, c.Range)
	return add(m, &Provider{Source: source, Shape: shape}, name, c.Range)
}

func (b *builder) linkProvider(p *Provider, c *config.Provider) {
	if b.schemas != nil {
		p.Schema = b.schemas[p.Source.Short()].Settings
	}
	b.linkShape(p.Shape, config.Repetition{ForEach: c.ForEach})
	p.edge(p.Shape, After)
	from := b.at(p)
	from.shape = p.Shape
	from.arguments(&p.Arguments, c.Body)
}

// impliedProvider has no settings. The provider says if it needs any.
func (b *builder) impliedProvider(source address.Provider, at hcl.Range) *Provider {
	if b.implied[source.Short()] == nil {
		b.implied[source.Short()] = newProvider(b.root, source, &config.Provider{Range: at})
	}
	return b.implied[source.Short()]
}

// Imply gives the root a default provider for a source that the files no longer mention.
func (g *Graph) Imply(source address.Provider) {
	name := ProviderName(source, "")
	if !slices.ContainsFunc(g.Root.Nodes, func(node Node) bool { return node.Base().Name == name }) {
		newProvider(g.Root, source, new(config.Provider))
	}
}

func (o origin) provider(ref config.ProviderRef) ProviderUse {
	resolved := o.module.Config.ResolveProvider(ref.ProviderName)
	var use ProviderUse
	if resolved.Block == nil {
		use.Provider = o.impliedProvider(resolved.Source, o.node.Base().Range)
	} else {
		use.Provider = o.module.ancestor(resolved.Module).Providers[resolved.Name]
	}
	o.field, o.kind = "", After
	o.edge(use.Provider, ServedBy, nil)
	if ref.Key != nil {
		use.Key = o.expression(ref.Key)
	} else if resolved.Key != nil {
		for use.Via = o.module; use.Via.Parent.Config != resolved.KeyIn; {
			use.Via = use.Via.Parent
		}
		o.module, o.shape, o.self = use.Via.Parent, use.Via.Shape, nil
		use.Key = o.expression(resolved.Key)
	}
	if repeated := use.Provider.Shape.Kind == expand.ForEach; repeated != (use.Key != nil) {
		o.fail(o.node.Base().Range, "Invalid provider instance",
			fmt.Sprintf("A key must pick an instance of %s if it has for_each, and only then.", use.Provider.Address()))
	}
	return use
}

func (m *Module) ancestor(c *config.Module) *Module {
	for m.Config != c {
		m = m.Parent
	}
	return m
}

// function resolves `provider::NAME::FUNCTION` and `provider::NAME::ALIAS::FUNCTION`.
func (o origin) function(call *hclsyntax.FunctionCallExpr, uses *Uses) {
	if slices.ContainsFunc(uses.Functions, func(f *Function) bool { return f.Call == call.Name }) {
		return
	}
	parts := strings.Split(call.Name, "::")
	if len(parts) != 3 && len(parts) != 4 {
		o.fail(call.NameRange, "Invalid function name", "Write a provider's function as provider::NAME::FUNCTION.")
		return
	}
	name := config.ProviderName{Local: parts[1], Alias: strings.Join(parts[2:len(parts)-1], "")}
	if o.module.Config.Source(name.Local) == address.Builtin {
		return
	}
	if _, required := o.module.Config.Sources[name.Local]; !required {
		o.fail(call.NameRange, "Unknown function provider", fmt.Sprintf("Add %q to this module's required_providers to use its functions.", name.Local))
		return
	}
	if name.Alias != "" && o.module.Config.ResolveProvider(name).Block == nil {
		o.fail(call.NameRange, "Unknown function provider", fmt.Sprintf("This module has no provider configuration %s.", name))
		return
	}
	function := &Function{Call: call.Name, Name: parts[len(parts)-1], Range: call.NameRange}
	function.Provider = o.provider(config.ProviderRef{ProviderName: name})
	if o.schemas != nil {
		if _, err := o.schemas[function.Provider.Provider.Source.Short()].Function(function.Name); err != nil {
			o.fail(call.NameRange, "Call to unknown function", fmt.Sprintf("Cannot call %s: %s.", call.Name, err))
		}
	}
	uses.Functions = append(uses.Functions, function)
}
