package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
)

var importSchema = schema("to id identity for_each provider")

func (d *decoder) importBlock(block *hcl.Block) {
	content := d.content(block.Body, importSchema)
	if !d.ordinaryOnly(block) || !d.need(block, content, "to") {
		return
	}
	arguments := content.Attributes
	found := &Import{Range: block.DefRange}
	setExpression(&found.ID, arguments["id"])
	setExpression(&found.Identity, arguments["identity"])
	setExpression(&found.ForEach, arguments["for_each"])
	if (found.ID == nil) == (found.Identity == nil) {
		d.fail(block.DefRange, "Invalid import block", "It needs either id or identity, and not both.")
	}
	if argument := arguments["provider"]; argument != nil {
		if ref, ok := d.providerRef(argument.Expr); ok {
			found.provider = &ref
		}
	}
	var ok bool
	if found.To, ok = d.native(arguments["to"].Expr); !ok {
		return
	}
	if !found.readTarget() {
		d.fail(found.To.Range(), "Invalid import address", "Name an instance of a resource block, with no quotes around it, as in aws_vpc.main or module.net[each.key].aws_subnet.this[0].")
		return
	}
	d.module.Imports = append(d.module.Imports, found)
}

func (i *Import) readTarget() bool {
	steps := i.flatten(i.To)
	if steps == nil {
		return false
	}
	target, diags := address.FromTraversal(steps)
	if diags.HasErrors() || target.IsModule() || target.Resource.Mode != address.Managed {
		return false
	}
	i.keyed, i.Target.Resource = target, target.Resource
	for _, step := range target.Module {
		i.Target.Module = i.Target.Module.Child(step.Name, nil)
	}
	return true
}

// flatten collects the keys that are expressions, and puts 0 in their places.
func (i *Import) flatten(expr hcl.Expression) hcl.Traversal {
	var front, back hcl.Traversal
	switch expr := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		front = expr.Traversal
	case *hclsyntax.RelativeTraversalExpr:
		front, back = i.flatten(expr.Source), expr.Traversal
	case *hclsyntax.IndexExpr:
		front, back = i.flatten(expr.Collection), hcl.Traversal{hcl.TraverseIndex{Key: cty.Zero, SrcRange: expr.BracketRange}}
		i.keys = append(i.keys, expr.Key)
	}
	if front == nil {
		return nil
	}
	return append(front[:len(front):len(front)], back...)
}

func (r *report) checkImports(m *Module) {
	seen := map[string]*Import{}
	for _, each := range m.Imports {
		if _, ok := m.declares(each.Target); !ok {
			r.fail(each.To.Range(), "Import target is not declared", "There is no block for %s. Write one, or correct the address.", each.Target.In(m.Path))
			continue
		}
		if len(each.keys) == 0 {
			if other := seen[each.keyed.String()]; other != nil {
				r.fail(each.Range, "Duplicate import block", "The one at %s is also for %s. Remove one of the two.", line(other.Range), each.keyed)
			}
			seen[each.keyed.String()] = each
		}
		inner := m
		for _, step := range each.keyed.Module {
			r.checkImportKey(each, "module."+step.Name, step.Key, inner.Calls[step.Name].Repetition)
			inner = inner.Calls[step.Name].Module
		}
		resource := inner.Resources[each.Target.Resource]
		r.checkImportKey(each, resource.Address.String(), each.keyed.Key, resource.Repetition)
		if ref := each.provider; ref != nil && (inner != m || ref.ProviderName != resource.Provider.ProviderName) {
			r.fail(ref.Range, "Invalid provider in an import block", "An object is imported with its resource's provider. Remove this argument, and set it on the resource or its module.")
		}
	}
}

// checkImportKey refuses an import that could match no instance, since the object would be made anew.
func (r *report) checkImportKey(each *Import, name string, key address.Key, repetition Repetition) {
	switch {
	case key == nil && repetition.HasKeys():
		r.fail(each.To.Range(), "Import address needs a key", "%s has count or for_each, so name one of its instances.", name)
	case key != nil && !repetition.HasKeys():
		r.fail(each.To.Range(), "Import address has a key too many", "%s has neither count nor for_each, so leave its key out.", name)
	}
}
