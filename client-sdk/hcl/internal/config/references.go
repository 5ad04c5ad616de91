package config

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// References gives all that a Resource's or a Provider's Body refers to, in the order of the text.
// It needs no schema. It leaves out what has been overridden, and the iterators of dynamic blocks.
func References(body hcl.Body) []hcl.Traversal {
	var found finder
	for _, each := range layersOf(body) {
		found.inBody(each.body, each.hidden, nil)
	}
	slices.SortFunc(found, func(a, b hcl.Traversal) int {
		x, y := a.SourceRange(), b.SourceRange()
		return cmp.Or(cmp.Compare(x.Filename, y.Filename), cmp.Compare(x.Start.Byte, y.Start.Byte))
	})
	return slices.CompactFunc(found, func(a, b hcl.Traversal) bool { return a.SourceRange() == b.SourceRange() })
}

type finder []hcl.Traversal

var dynamicSpecSchema = schema("for_each iterator labels", "content")

func (f *finder) inBody(body hcl.Body, hidden map[string]bool, iterators []string) {
	_, native := body.(*hclsyntax.Body)
	arguments, diags := body.JustAttributes()
	blocks := blocksOf(body)
	for name, argument := range arguments {
		switch {
		case hidden[name]:
		case native:
			f.inExpression(argument.Expr, iterators)
		case name != "dynamic":
			f.inJSON(argument.Expr, iterators)
			// JSON may give a type of block twice, and then only the first is among the arguments.
			if diags.HasErrors() {
				content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: name}}})
				blocks = append(blocks, content.Blocks...)
			}
		}
	}
	for _, block := range blocks {
		switch {
		case hidden[madeType(block)]:
		case isDynamic(block):
			f.inDynamic(block, iterators)
		default:
			f.inBody(block.Body, nil, iterators)
		}
	}
}

func (f *finder) inDynamic(block *hcl.Block, outer []string) {
	content, _, _ := block.Body.PartialContent(dynamicSpecSchema)
	iterator := block.Labels[0]
	if argument := content.Attributes["iterator"]; argument != nil {
		iterator = hcl.ExprAsKeyword(argument.Expr)
	}
	inner := append(slices.Clip(outer), iterator)
	if argument := content.Attributes["for_each"]; argument != nil {
		f.inExpression(argument.Expr, outer)
	}
	if argument := content.Attributes["labels"]; argument != nil {
		f.inExpression(argument.Expr, inner)
	}
	for _, each := range content.Blocks {
		f.inBody(each.Body, nil, inner)
	}
}

// inJSON takes a value that may be an argument or nested blocks: only a schema could tell.
func (f *finder) inJSON(expr hcl.Expression, iterators []string) {
	if items, diags := hcl.ExprList(expr); !diags.HasErrors() {
		for _, item := range items {
			f.inJSON(item, iterators)
		}
		return
	}
	pairs, diags := hcl.ExprMap(expr)
	if diags.HasErrors() {
		f.inExpression(expr, iterators)
	}
	for _, pair := range pairs {
		switch key, _ := constantString(pair.Key); key {
		case "//":
		case "dynamic":
			f.inJSONDynamic(pair.Value, "", iterators)
		default:
			f.inExpression(pair.Key, iterators)
			f.inJSON(pair.Value, iterators)
		}
	}
}

// inJSONDynamic takes what is under "dynamic", or with a label, what is under that.
func (f *finder) inJSONDynamic(expr hcl.Expression, label string, outer []string) {
	if items, diags := hcl.ExprList(expr); !diags.HasErrors() {
		for _, item := range items {
			f.inJSONDynamic(item, label, outer)
		}
		return
	}
	pairs, diags := hcl.ExprMap(expr)
	if diags.HasErrors() {
		f.inExpression(expr, outer)
	}
	iterator := label
	for _, pair := range pairs {
		if key, _ := constantString(pair.Key); key == "iterator" {
			iterator = hcl.ExprAsKeyword(pair.Value)
		}
	}
	for _, pair := range pairs {
		switch key, _ := constantString(pair.Key); {
		case key == "//":
		case label == "":
			f.inJSONDynamic(pair.Value, key, outer)
		case key == "content" || key == "labels":
			f.inJSON(pair.Value, append(slices.Clip(outer), iterator))
		default:
			f.inJSON(pair.Value, outer)
		}
	}
}

func (f *finder) inExpression(expr hcl.Expression, iterators []string) {
	for _, reference := range expr.Variables() {
		if !slices.Contains(iterators, reference.RootName()) {
			*f = append(*f, reference)
		}
	}
}
