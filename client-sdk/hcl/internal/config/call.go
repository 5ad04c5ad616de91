package config

import (
	"maps"

	"github.com/hashicorp/hcl/v2"
)

var (
	callSchema          = schema("source version count for_each depends_on providers", "lifecycle", "locals", "provider type", "_")
	callLifecycleSchema = schema("enabled")
)

func (d *decoder) call(block *hcl.Block) {
	name := block.Labels[0]
	d.checkName(name, block.LabelRanges[0])
	call := declare(d, d.module.Calls, name, &Call{Name: name, Arguments: hcl.Attributes{}, Range: block.DefRange}, "module")
	content, rest := d.split(block.Body, callSchema)
	if !d.override {
		d.need(block, content, "source")
	}
	for _, inner := range content.Blocks {
		if inner.Type == "locals" || inner.Type == "provider" {
			d.fail(inner.TypeRange, "Unexpected "+inner.Type+" block", "A module block cannot have one. Move it to the top level of the file.")
		}
	}
	setExpression(&call.source, content.Attributes["source"])
	setExpression(&call.version, content.Attributes["version"])
	d.setDependsOn(&call.DependsOn, content.Attributes["depends_on"])
	var lifecycle hcl.Attributes
	if inner := d.single(content.Blocks, "lifecycle"); inner != nil {
		lifecycle = d.content(inner.Body, callLifecycleSchema).Attributes
	}
	d.setRepetition(&call.Repetition, content.Attributes, lifecycle)
	if argument := content.Attributes["providers"]; argument != nil {
		if passed := d.passedProviders(argument.Expr); len(passed) > 0 || !d.override {
			call.Providers = passed
		}
	}
	arguments, diags := rest.JustAttributes()
	d.add(diags)
	maps.Copy(call.Arguments, arguments)
}

func (d *decoder) passedProviders(expr hcl.Expression) map[ProviderName]ProviderRef {
	pairs, diags := hcl.ExprMap(expr)
	d.add(diags)
	passed := map[ProviderName]ProviderRef{}
	for _, pair := range pairs {
		inChild, ok := d.providerRef(pair.Key)
		inParent, _ := d.providerRef(pair.Value)
		switch earlier, twice := passed[inChild.ProviderName]; {
		case !ok:
		case inChild.Key != nil:
			d.fail(inChild.Range, "Invalid provider reference", "The child's name for a provider has no key. Put the key on the right.")
		case twice:
			d.fail(inChild.Range, "Provider is passed twice", "%s is already passed at %s. Remove one of the two.", inChild.ProviderName, line(earlier.Range))
		default:
			passed[inChild.ProviderName] = inParent
		}
	}
	return passed
}

func (r *report) checkArguments(call *Call) {
	variables := call.Module.Variables
	for name, argument := range call.Arguments {
		if variables[name] == nil {
			r.fail(argument.NameRange, "Unsupported argument", "The module in %s has no variable named %q.%s", call.Module.Folder, name, Suggest(name, maps.Keys(variables)))
		}
	}
	for name, variable := range variables {
		if variable.Required() && call.Arguments[name] == nil {
			r.add(missingArgument(call, variable))
		}
	}
}

func missingArgument(call *Call, variable *Variable) hcl.Diagnostics {
	return failure(call.Range, "Missing required argument", "Set %q, since that variable has no default. It is declared at %s.", variable.Name, line(variable.Range))
}
