package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
)

var (
	removedSchema          = schema("from", "lifecycle", "provisioner type", "connection")
	removedLifecycleSchema = schema("destroy")
)

func (d *decoder) removed(block *hcl.Block) {
	content := d.content(block.Body, removedSchema)
	if !d.ordinaryOnly(block) || !d.need(block, content, "from") {
		return
	}
	expr := content.Attributes["from"].Expr
	from, ok := d.address(expr)
	switch {
	case !ok:
		return
	case from.Key != nil || slices.ContainsFunc(from.Module, func(step address.Step) bool { return step.Key != nil }):
		d.fail(expr.Range(), "Invalid address", "A removed block is about all the instances of a block. Leave out the keys.")
	case from.Resource.Mode != address.Managed:
		d.fail(expr.Range(), "Invalid address", "Only resources and modules need a removed block. Remove this one.")
	}
	removed := &Removed{From: from, Provisioners: d.provisioners(content.Blocks), Range: block.DefRange}
	var destroy *hcl.Attribute
	if lifecycle := d.single(content.Blocks, "lifecycle"); lifecycle != nil {
		destroy = d.content(lifecycle.Body, removedLifecycleSchema).Attributes["destroy"]
	}
	if d.setBool(&removed.Destroy, destroy); destroy == nil {
		d.fail(block.DefRange, "Say whether to destroy "+from.String(),
			"Without that, Terraform destroys it and OpenTofu forgets it. Add lifecycle { destroy = false } to leave it in place, or lifecycle { destroy = true }.")
	}
	for _, provisioner := range removed.Provisioners {
		if !provisioner.OnDestroy || from.IsModule() {
			d.fail(provisioner.Range, "Invalid provisioner in a removed block", "It must have when = destroy, and the block must name a resource.")
		}
	}
	d.module.Removed = append(d.module.Removed, removed)
}

func (r *report) checkRemoved(root *Module) {
	seen := map[string]*Removed{}
	for m := range root.All() {
		for _, removed := range m.Removed {
			from := removed.From.In(m.Path)
			if at, ok := m.declares(removed.From); ok {
				r.fail(removed.Range, "Removed object is still declared", "%s is declared at %s. Remove that block, or this one.", from, line(at))
			}
			if other := seen[from.String()]; other != nil && other.Destroy != removed.Destroy {
				r.fail(removed.Range, "Removed blocks disagree", "This one and that at %s differ on whether to destroy %s. Remove one of the two.", line(other.Range), from)
			}
			seen[from.String()] = removed
		}
	}
}

// declares finds the block at a relative address, whatever its keys.
func (m *Module) declares(target address.Address) (hcl.Range, bool) {
	switch inner := m.Descendant(target.Module); {
	case inner == nil:
	case target.IsModule():
		return inner.Call.Range, true
	case inner.Resources[target.Resource] != nil:
		return inner.Resources[target.Resource].Range, true
	}
	return hcl.Range{}, false
}
