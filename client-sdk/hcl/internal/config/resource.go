package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
)

const resourceArguments = "count for_each provider depends_on"

var (
	resourceSchema = schema(resourceArguments, "lifecycle", "provisioner type", "connection", "locals", "_")
	// A data source may have its own block named connection.
	dataSchema = schema(resourceArguments, "lifecycle", "locals", "_")

	lifecycleSchema = schema("enabled create_before_destroy prevent_destroy destroy ignore_changes replace_triggered_by",
		"precondition", "postcondition", "action_trigger")
)

// resource reads a resource, data or ephemeral block, which may be inside a check block.
func (d *decoder) resource(block *hcl.Block, mode address.Mode, check *Check) {
	name := address.Resource{Mode: mode, Type: block.Labels[0], Name: block.Labels[1]}
	d.checkName(name.Type, block.LabelRanges[0])
	d.checkName(name.Name, block.LabelRanges[1])
	implied, _, _ := strings.Cut(strings.ToLower(name.Type), "_")
	resource := declare(d, d.module.Resources, name, &Resource{
		Address:  name,
		Provider: ProviderRef{ProviderName: ProviderName{Local: implied}, Range: block.LabelRanges[0]},
		Check:    check,
		Range:    block.DefRange,
	}, "resource")

	meta := resourceSchema
	if mode == address.Data {
		meta = dataSchema
	}
	content, rest := d.split(block.Body, meta)
	resource.Body = overridden(resource.Body, rest)
	d.reserve(content.Blocks, "locals")
	d.setDependsOn(&resource.DependsOn, content.Attributes["depends_on"])
	if argument := content.Attributes["provider"]; argument != nil {
		resource.Provider, _ = d.providerRef(argument.Expr)
	} else if !address.IsProviderPart(implied) && !d.override {
		d.fail(block.LabelRanges[0], "Type implies no provider", "A type starts with its provider's name, as aws_vpc does. Correct it, or add a provider argument.")
	}

	lifecycle := &hcl.BodyContent{}
	if inner := d.single(content.Blocks, "lifecycle"); inner != nil {
		lifecycle = d.content(inner.Body, lifecycleSchema)
		if check != nil {
			d.fail(inner.DefRange, "Unexpected lifecycle block", "A data source inside a check cannot have one. Use the check's assert blocks.")
		}
	}
	d.setRepetition(&resource.Repetition, content.Attributes, lifecycle.Attributes)
	if check != nil && resource.HasKeys() {
		d.fail(block.DefRange, "Cannot repeat a data source inside a check", "Remove its count or for_each, or move it out of the check.")
	}
	d.lifecycle(resource, lifecycle)

	if mode != address.Managed {
		d.reserve(content.Blocks, "provisioner", "connection")
		return
	}
	// Only remote provisioners use a connection.
	d.single(content.Blocks, "connection")
	if provisioners := d.provisioners(content.Blocks); len(provisioners) > 0 {
		resource.Provisioners = provisioners
	}
}

func (d *decoder) lifecycle(resource *Resource, content *hcl.BodyContent) {
	resource.Preconditions = append(resource.Preconditions, d.conditions(content.Blocks, "precondition")...)
	resource.Postconditions = append(resource.Postconditions, d.conditions(content.Blocks, "postcondition")...)
	for _, trigger := range content.Blocks.OfType("action_trigger") {
		d.refuseAction(trigger)
	}
	arguments := content.Attributes
	if resource.Address.Mode != address.Managed {
		for name, argument := range arguments {
			if name != "enabled" {
				d.fail(argument.NameRange, "Invalid lifecycle argument", "Only a resource block can have %s. Remove it.", name)
			}
		}
		return
	}
	d.setBool(&resource.CreateBeforeDestroy, arguments["create_before_destroy"])
	setExpression(&resource.preventDestroy, arguments["prevent_destroy"])
	setExpression(&resource.destroy, arguments["destroy"])
	if argument := arguments["ignore_changes"]; argument != nil {
		d.ignoreChanges(&resource.Lifecycle, argument)
	}
	if argument := arguments["replace_triggered_by"]; argument != nil && !d.ignoredInOverride(argument) {
		for _, item := range d.list(argument) {
			if trigger, ok := d.native(item); ok {
				d.checkTrigger(trigger)
				resource.ReplaceTriggeredBy = append(resource.ReplaceTriggeredBy, trigger)
			}
		}
	}
}

func (d *decoder) ignoreChanges(lifecycle *Lifecycle, argument *hcl.Attribute) {
	if hcl.ExprAsKeyword(argument.Expr) == "all" {
		lifecycle.IgnoreAll = true
		return
	}
	items := d.list(argument)
	for _, item := range items {
		if value, diags := item.Value(nil); !diags.HasErrors() && value.RawEquals(cty.StringVal("*")) {
			d.fail(item.Range(), "Invalid ignore_changes", `Only Terraform 0.11 took "*". Write ignore_changes = all.`)
			return
		}
	}
	if paths := d.traversals(items, hcl.RelTraversalForExpr); len(paths) > 0 {
		lifecycle.IgnoreChanges = paths
	}
}

func (d *decoder) checkTrigger(trigger hcl.Expression) {
	resources := 0
	for _, reference := range trigger.Variables() {
		if isInstanceKey(reference) {
			continue
		}
		if _, _, ok := address.TakeResource(reference); !ok || !namesResource(reference) {
			d.fail(reference.SourceRange(), "Invalid replace_triggered_by",
				"It can refer only to resources, count.index and each.key. To follow another value, make it the input of a terraform_data, and name that.")
			return
		}
		resources++
	}
	if resources != 1 {
		d.fail(trigger.Range(), "Invalid replace_triggered_by", "Each item must refer to exactly one resource, with no quotes around it.")
	}
}

// isInstanceKey reports whether it is count.index or each.key.
func isInstanceKey(reference hcl.Traversal) bool {
	name := reference.RootName() + "." + address.Name(reference, 1)
	return name == "count.index" || name == "each.key"
}

func (d *decoder) refuseAction(block *hcl.Block) {
	d.fail(block.DefRange, "Actions are not supported", "Remove this %s block. A local-exec provisioner can run a command when a resource is created or destroyed.", block.Type)
}
