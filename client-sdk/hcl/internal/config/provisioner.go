package config

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

var (
	provisionerSchema = schema("when on_failure", "connection", "lifecycle", "_")
	localExecSchema   = schema("command working_dir interpreter environment quiet")
)

func (d *decoder) provisioners(blocks hcl.Blocks) []*Provisioner {
	var all []*Provisioner
	for _, block := range blocks.OfType("provisioner") {
		if kind := block.Labels[0]; kind != "local-exec" {
			d.fail(block.DefRange, fmt.Sprintf("The %q provisioner is not supported", kind),
				"resmon runs only local-exec. Call ssh or scp from that, or set the machine up with its user data.")
			continue
		}
		all = append(all, d.localExec(block))
	}
	return all
}

func (d *decoder) localExec(block *hcl.Block) *Provisioner {
	meta, rest := d.split(block.Body, provisionerSchema)
	d.reserve(meta.Blocks, "lifecycle")
	d.single(meta.Blocks, "connection")
	content := d.content(rest, localExecSchema)
	d.need(block, content, "command")
	provisioner := &Provisioner{
		OnDestroy:         d.keyword(meta.Attributes["when"], "create", "destroy") == "destroy",
		ContinueOnFailure: d.keyword(meta.Attributes["on_failure"], "fail", "continue") == "continue",
		Arguments:         content.Attributes,
		Range:             block.DefRange,
	}
	if provisioner.OnDestroy {
		d.checkDestroyReferences(content.Attributes)
	}
	return provisioner
}

func (d *decoder) checkDestroyReferences(arguments hcl.Attributes) {
	for _, argument := range arguments {
		for _, reference := range argument.Expr.Variables() {
			if !isInstanceKey(reference) && !slices.Contains([]string{"self", "path", "terraform", "tofu"}, reference.RootName()) {
				d.fail(reference.SourceRange(), "Invalid reference in a destroy provisioner",
					"It can refer only to self, count.index, each.key, path and terraform, since all else may be gone by then. Keep the value in one of the resource's arguments, and read it through self.")
			}
		}
	}
}

// keyword reads an argument that is one of two words. It is empty for one that is absent.
func (d *decoder) keyword(argument *hcl.Attribute, first, second string) string {
	if argument == nil {
		return ""
	}
	expr, ok := d.unquoted(argument.Expr)
	if !ok {
		return ""
	}
	word := hcl.ExprAsKeyword(expr)
	if word != first && word != second {
		d.fail(argument.Expr.Range(), "Invalid "+argument.Name, "It must be %s or %s.", first, second)
	}
	return word
}
