package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/address"
)

var providerSchema = schema("alias version for_each count depends_on source", "lifecycle", "locals", "_")

func (d *decoder) provider(block *hcl.Block) {
	content, rest := d.split(block.Body, providerSchema)
	arguments := content.Attributes
	name := ProviderName{Local: block.Labels[0]}
	d.checkLocalName(name.Local, block.LabelRanges[0])
	if alias := arguments["alias"]; alias != nil {
		d.setString(&name.Alias, alias)
		d.checkName(name.Alias, alias.Expr.Range())
	}
	provider := &Provider{Name: name, Range: block.DefRange}
	if d.override && name.Alias == "" && d.module.Providers[name] == nil {
		// A default configuration is there to override even if no block declares it.
		d.module.Providers[name] = provider
	}
	provider = declare(d, d.module.Providers, name, provider, "provider")
	provider.Body = overridden(provider.Body, rest)

	if version := arguments["version"]; version != nil {
		provider.constraint = d.constraint(version.Expr)
	}
	switch forEach := arguments["for_each"]; {
	case forEach == nil:
	case name.Alias == "":
		d.fail(forEach.NameRange, "A provider with for_each needs an alias", "The default configuration has only one instance. Add an alias argument.")
	case !d.ignoredInOverride(forEach):
		provider.ForEach = forEach.Expr
	}
	for _, reserved := range []string{"count", "depends_on", "source"} {
		if argument := arguments[reserved]; argument != nil {
			d.fail(argument.NameRange, "Unsupported argument", "A provider block cannot have %s. If the provider has a setting of that name, put it inside a block named _.", reserved)
		}
	}
	d.reserve(content.Blocks, "lifecycle", "locals")
}

func (p *Provider) isEmpty() bool { return p.constraint == "" && !p.HasSettings() }

func (p *Provider) HasSettings() bool { return len(namesIn(p.Body)) > 0 }

func (d *decoder) checkLocalName(name string, at hcl.Range) bool {
	valid := address.IsProviderPart(name) && name == strings.ToLower(name)
	if !valid {
		d.fail(at, "Invalid provider name", "%q cannot name a provider. Use lower-case letters and digits, with single dashes between them.", name)
	}
	return valid
}

// providerRef reads NAME, NAME.ALIAS or NAME.ALIAS[KEY].
func (d *decoder) providerRef(expr hcl.Expression) (ProviderRef, bool) {
	ref := ProviderRef{Range: expr.Range()}
	expr, ok := d.unquoted(expr)
	if !ok {
		return ref, false
	}
	if index, ok := expr.(*hclsyntax.IndexExpr); ok {
		expr, ref.Key = index.Collection, index.Key
	}
	steps, _ := hcl.AbsTraversalForExpr(expr)
	if len(steps) == 3 && ref.Key == nil {
		if index, ok := steps[2].(hcl.TraverseIndex); ok {
			steps, ref.Key = steps[:2], &hclsyntax.LiteralValueExpr{Val: index.Key, SrcRange: index.SrcRange}
		}
	}
	ref.Local, ref.Alias = address.Name(steps, 0), address.Name(steps, 1)
	if plain, aliased := len(steps) == 1 && ref.Key == nil, len(steps) == 2 && ref.Alias != ""; !plain && !aliased {
		d.fail(ref.Range, "Invalid provider reference", `Name a provider block, as in aws, aws.west or aws.regions["west"].`)
		return ref, false
	}
	return ref, d.checkLocalName(ref.Local, ref.Range)
}
