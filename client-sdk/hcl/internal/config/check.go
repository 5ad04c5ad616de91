package config

import (
	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
)

var (
	checkSchema     = schema("", "assert", "data type name")
	conditionSchema = schema("condition error_message")
)

func (d *decoder) check(block *hcl.Block) {
	if !d.ordinaryOnly(block) {
		return
	}
	name := block.Labels[0]
	d.checkName(name, block.LabelRanges[0])
	check := declare(d, d.module.Checks, name, &Check{Name: name, Range: block.DefRange}, "check")
	blocks := d.content(block.Body, checkSchema).Blocks
	if len(blocks.OfType("assert")) == 0 {
		d.fail(block.DefRange, "Check has no assert block", "Add one, or remove the check.")
	}
	check.Asserts = d.conditions(blocks, "assert")
	for at, data := range blocks.OfType("data") {
		if at > 0 {
			d.fail(data.DefRange, "Check has more than one data block", "Move this one out of the check.")
		}
		d.resource(data, address.Data, check)
	}
}

// conditions gives the sound ones among the blocks of a type.
func (d *decoder) conditions(blocks hcl.Blocks, kind string) []*Condition {
	var all []*Condition
	for _, block := range blocks.OfType(kind) {
		content := d.content(block.Body, conditionSchema)
		if !d.ordinaryOnly(block) || !d.need(block, content, "condition", "error_message") {
			continue
		}
		test := content.Attributes["condition"].Expr
		if len(test.Variables()) == 0 {
			d.fail(test.Range(), "Condition is a constant", "It refers to nothing, so it tests nothing. Make it refer to the value that it is about.")
			continue
		}
		all = append(all, &Condition{Test: test, Message: content.Attributes["error_message"].Expr, Range: block.DefRange})
	}
	return all
}
