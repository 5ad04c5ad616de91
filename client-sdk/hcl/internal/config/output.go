package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

var outputSchema = schema("value description sensitive ephemeral deprecated depends_on", "precondition")

func (d *decoder) output(block *hcl.Block) {
	name := block.Labels[0]
	d.checkName(name, block.LabelRanges[0])
	output := declare(d, d.module.Outputs, name, &Output{Name: name, Range: block.DefRange}, "output")
	content := d.content(block.Body, outputSchema)
	if !d.override {
		d.need(block, content, "value")
	}
	arguments := content.Attributes
	setExpression(&output.Value, arguments["value"])
	d.constant(arguments["description"], cty.String)
	d.setBool(&output.Sensitive, arguments["sensitive"])
	d.setBool(&output.Ephemeral, arguments["ephemeral"])
	d.setDeprecated(&output.Deprecated, arguments["deprecated"])
	d.setDependsOn(&output.DependsOn, arguments["depends_on"])
	output.Preconditions = append(output.Preconditions, d.conditions(content.Blocks, "precondition")...)
}

func (r *report) checkRootOutputs(root *Module) {
	for _, output := range root.Outputs {
		if output.Ephemeral {
			r.fail(output.Range, "A root output cannot be ephemeral", "The root's outputs are stored. Remove the output, or its ephemeral argument.")
		}
	}
}

func (d *decoder) locals(block *hcl.Block) {
	arguments, diags := block.Body.JustAttributes()
	d.add(diags)
	for name, argument := range arguments {
		d.checkName(name, argument.NameRange)
		local := declare(d, d.module.Locals, name, &Local{Name: name, Range: argument.Range}, "local")
		local.Value, local.Range = argument.Expr, argument.Range
	}
}
