package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/address"
)

// required is an entry of required_providers, but for its source.
type required struct {
	constraint string
	aliases    []string
	at         hcl.Range
}

func (d *decoder) requiredProviders(block *hcl.Block) {
	if d.requiredAt != nil && !d.override {
		d.fail(block.DefRange, "Duplicate required_providers block", "A module has only one, and there is one at %s. Join the two.", line(*d.requiredAt))
		return
	}
	d.requiredAt = &block.DefRange
	entries, diags := block.Body.JustAttributes()
	d.add(diags)
	for name, entry := range entries {
		if d.checkLocalName(name, entry.NameRange) {
			d.requiredProvider(name, entry)
		}
	}
}

func (d *decoder) requiredProvider(name string, entry *hcl.Attribute) {
	// An override replaces the whole entry.
	delete(d.module.Sources, name)
	source, found := d.module.Source(name), &required{at: entry.Range}
	pairs, diags := hcl.ExprMap(entry.Expr)
	if diags.HasErrors() {
		found.constraint = d.constraint(entry.Expr)
	}
	for _, pair := range pairs {
		switch key, _ := constantString(pair.Key); key {
		case "source":
			source = d.providerSource(pair.Value)
		case "version":
			found.constraint = d.constraint(pair.Value)
		case "configuration_aliases":
			found.aliases = d.configurationAliases(name, pair.Value)
		default:
			d.fail(pair.Key.Range(), "Invalid required_providers entry", "It can have only source, version and configuration_aliases. A provider's settings go in a provider block.")
		}
	}
	if source == address.Builtin && found.constraint != "" {
		d.fail(entry.Range, "The built-in provider has no version", "Remove the constraint.")
	}
	d.module.Sources[name], d.module.required[name] = source, found
}

func (d *decoder) providerSource(expr hcl.Expression) address.Provider {
	text, ok := constantString(expr)
	source, err := address.ParseProvider(text)
	switch {
	case !ok:
		d.fail(expr.Range(), "Invalid provider source", `It must be a constant string, such as "hashicorp/aws".`)
	case err != nil:
		d.fail(expr.Range(), "Invalid provider source", "%q is not of the form [HOST/]NAMESPACE/TYPE: %s.", text, err)
	case source.Host == address.Builtin.Host && source.Namespace == address.Builtin.Namespace && source != address.Builtin:
		d.fail(expr.Range(), "Invalid provider source", "The only built-in provider is %s.", address.Builtin)
	}
	return source
}

func (d *decoder) configurationAliases(name string, expr hcl.Expression) []string {
	items, diags := hcl.ExprList(expr)
	d.add(diags)
	var aliases []string
	for _, item := range items {
		steps, _ := hcl.AbsTraversalForExpr(item)
		if address.Name(steps, 0) != name || len(steps) > 1 && address.Name(steps, 1) == "" {
			d.fail(item.Range(), "Invalid configuration_aliases", "Each item is this provider's name and an alias, with no quotes, as in %s.west.", name)
		}
		aliases = append(aliases, address.Name(steps, 1))
	}
	return aliases
}

// constraint is empty for null.
func (d *decoder) constraint(expr hcl.Expression) string {
	if value, diags := expr.Value(nil); !diags.HasErrors() && value.IsNull() {
		return ""
	}
	text, ok := constantString(expr)
	if !ok {
		d.fail(expr.Range(), "Invalid version constraint", `It must be a constant string, such as ">= 1.2".`)
		return ""
	}
	d.checkConstraint(text, expr.Range())
	return text
}

func (r *report) checkConstraint(text string, at hcl.Range) bool {
	_, err := version.NewConstraint(text)
	if err != nil {
		r.fail(at, "Invalid version constraint", `%q is not one. Write one such as "1.2.0", "~> 1.2" or ">= 1.2, < 2.0".`, text)
	}
	return err == nil
}

func constantString(expr hcl.Expression) (string, bool) {
	value, diags := expr.Value(nil)
	value, err := convert.Convert(value, cty.String)
	if diags.HasErrors() || err != nil || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}

// gatherRequirements goes in a fixed order, since the first to name a provider decides its host.
func (c *Config) gatherRequirements() {
	seen := map[string]bool{}
	for m := range c.Root.All() {
		if seen[m.Folder] {
			continue
		}
		seen[m.Folder] = true
		for _, name := range sortedKeys(m.required) {
			c.require(m.Source(name), m.required[name].constraint, m.required[name].at)
		}
		for _, block := range inFileOrder(m.Providers) {
			c.require(m.Source(block.Name.Local), block.constraint, block.Range)
		}
		for _, resource := range inFileOrder(m.Resources) {
			c.require(m.Source(resource.Provider.Local), "", resource.Range)
		}
	}
}

func (c *Config) require(source address.Provider, constraint string, at hcl.Range) {
	if source == address.Builtin {
		return
	}
	requirement := c.Requirements[source.Short()]
	if requirement == nil {
		requirement = &Requirement{Provider: source, Range: at}
		c.Requirements[source.Short()] = requirement
	}
	if constraint != "" && !slices.Contains(requirement.Constraints, constraint) {
		requirement.Constraints = append(requirement.Constraints, constraint)
	}
}

func inFileOrder[K comparable, D declaration](all map[K]D) []D {
	return slices.SortedFunc(maps.Values(all), func(a, b D) int {
		x, y := a.declaredAt(), b.declaredAt()
		return cmp.Or(cmp.Compare(x.Filename, y.Filename), cmp.Compare(x.Start.Byte, y.Start.Byte))
	})
}
