// Package body evaluates the arguments and nested blocks of a resource or provider, by its schema.
package body

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/schema"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// A Body has the fields that a block sets, in the order of their names.
type Body struct{ Fields []*Field }

// Field is nil for a name that the block does not set.
func (b *Body) Field(name string) *Field {
	for _, field := range b.Fields {
		if field.Name == name {
			return field
		}
	}
	return nil
}

// A Field is one argument, or all the nested blocks of one type.
type Field struct {
	Name   string
	Schema *schema.Attribute
	Range  hcl.Range
	// Expressions are all that are inside it.
	Expressions []Expression

	argument *expr.Compiled
	wanted   cty.Type
	blocks   []*block
}

// An Expression may use the iterators of the dynamic blocks around it.
type Expression struct {
	*expr.Compiled
	Iterators []string
}

// A block is written out, or else has forEach and an iterator.
type block struct {
	body     *Body
	label    hcl.Expression
	forEach  *expr.Compiled
	iterator string
	at       hcl.Range
}

type compiler struct {
	*expr.Compiler
	diags hcl.Diagnostics
}

// Compile checks a block's body against its schema.
func Compile(expressions *expr.Compiler, source hcl.Body, object *schema.Object) (*Body, hcl.Diagnostics) {
	c := compiler{Compiler: expressions}
	body := c.body(source, object, nil)
	return body, c.diags
}

func (c *compiler) note(diags hcl.Diagnostics) { c.diags = append(c.diags, diags...) }

func (c *compiler) expression(field *Field, source hcl.Expression, iterators []string) *expr.Compiled {
	compiled, diags := c.Compile(source)
	c.note(diags)
	field.Expressions = append(field.Expressions, Expression{compiled, iterators})
	return compiled
}

func (c *compiler) body(source hcl.Body, object *schema.Object, iterators []string) *Body {
	wanted, blockTypes := syntaxOf(source, object)
	content, diags := source.Content(wanted)
	c.note(diags)
	fields := map[string]*Field{}
	for name, argument := range content.Attributes {
		attribute := object.Attributes[name]
		field := &Field{Name: name, Schema: attribute, Range: argument.Range, wanted: attribute.ArgumentType()}
		field.argument = c.expression(field, argument.Expr, iterators)
		fields[name] = field
	}
	for _, nested := range content.Blocks {
		name := nested.Type
		if name == "dynamic" {
			name = nested.Labels[0]
		}
		if blockTypes[name] == nil {
			c.note(expr.Error(nested.LabelRanges[0], "Unsupported block type", fmt.Sprintf("Blocks of type %q are not expected here.", name)))
			continue
		}
		if fields[name] == nil {
			fields[name] = &Field{Name: name, Schema: blockTypes[name], Range: nested.DefRange}
		}
		c.block(fields[name], nested, iterators)
	}
	for _, name := range slices.Sorted(maps.Keys(blockTypes)) {
		if fields[name] == nil {
			c.note(checkNumber(name, blockTypes[name], 0, source.MissingItemRange()))
		}
	}
	return &Body{slices.SortedFunc(maps.Values(fields), func(a, b *Field) int { return cmp.Compare(a.Name, b.Name) })}
}

// syntaxOf says what a body may hold. An attribute that can be written as blocks is taken to be,
// unless the body has it as an argument.
func syntaxOf(source hcl.Body, object *schema.Object) (*hcl.BodySchema, map[string]*schema.Attribute) {
	wanted := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "dynamic", LabelNames: []string{"type"}}}}
	blockTypes := map[string]*schema.Attribute{}
	for _, name := range slices.Sorted(maps.Keys(object.Attributes)) {
		attribute := object.Attributes[name]
		if blocks := attribute.AsBlocks(); blocks != nil && !hasArgument(source, name) {
			attribute = blocks
		}
		if !attribute.Block {
			wanted.Attributes = append(wanted.Attributes, hcl.AttributeSchema{Name: name, Required: attribute.Required})
			continue
		}
		header := hcl.BlockHeaderSchema{Type: name}
		if attribute.Nesting == pb.Nesting_NESTING_MAP {
			header.LabelNames = []string{"key"}
		}
		wanted.Blocks, blockTypes[name] = append(wanted.Blocks, header), attribute
	}
	return wanted, blockTypes
}

func hasArgument(source hcl.Body, name string) bool {
	content, _, _ := source.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	return content.Attributes[name] != nil
}

func (c *compiler) block(field *Field, source *hcl.Block, iterators []string) {
	compiled := &block{at: source.DefRange}
	inner := source.Body
	if source.Type == "dynamic" {
		if inner = c.dynamic(field, compiled, source, iterators); inner == nil {
			return
		}
		iterators = append(slices.Clip(iterators), compiled.iterator)
	} else if len(source.Labels) > 0 {
		compiled.label = hcl.StaticExpr(cty.StringVal(source.Labels[0]), source.LabelRanges[0])
	}
	compiled.body = c.body(inner, field.Schema.Nested, iterators)
	for _, nested := range compiled.body.Fields {
		field.Expressions = append(field.Expressions, nested.Expressions...)
	}
	field.blocks = append(field.blocks, compiled)
}

// dynamic reads a dynamic block's own arguments, and returns its content.
func (c *compiler) dynamic(field *Field, compiled *block, source *hcl.Block, iterators []string) hcl.Body {
	labelled := field.Schema.Nesting == pb.Nesting_NESTING_MAP
	wanted := &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "for_each", Required: true}, {Name: "iterator"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "content"}},
	}
	if labelled {
		wanted.Attributes = append(wanted.Attributes, hcl.AttributeSchema{Name: "labels", Required: true})
	}
	content, diags := source.Body.Content(wanted)
	if c.note(diags); diags.HasErrors() {
		return nil
	}
	if len(content.Blocks) != 1 {
		c.note(expr.Error(source.DefRange, "Invalid dynamic block", "A dynamic block must have exactly one content block."))
		return nil
	}
	compiled.forEach, compiled.iterator = c.expression(field, content.Attributes["for_each"].Expr, iterators), field.Name
	if iterator := content.Attributes["iterator"]; iterator != nil {
		if compiled.iterator = hcl.ExprAsKeyword(iterator.Expr); compiled.iterator == "" {
			c.note(expr.Error(iterator.Expr.Range(), "Invalid dynamic iterator name", "The iterator must be a single name."))
		}
	}
	if labelled {
		labels, diags := hcl.ExprList(content.Attributes["labels"].Expr)
		if diags.HasErrors() || len(labels) != 1 {
			c.note(expr.Error(content.Attributes["labels"].Range, "Invalid dynamic block labels", "Give a list of one label, such as [each.key]."))
			return nil
		}
		compiled.label = c.expression(field, labels[0], append(slices.Clip(iterators), compiled.iterator)).Expression
	}
	return content.Blocks[0].Body
}

func checkNumber(name string, attribute *schema.Attribute, given int, at hcl.Range) hcl.Diagnostics {
	most := attribute.Most
	if attribute.Single() {
		most = 1
	}
	switch {
	case given < attribute.Fewest:
		return expr.Error(at, "Insufficient "+name+" blocks", fmt.Sprintf("At least %d %q blocks are required.", attribute.Fewest, name))
	case most > 0 && given > most:
		return expr.Error(at, "Too many "+name+" blocks", fmt.Sprintf("No more than %d %q blocks are allowed.", most, name))
	}
	return nil
}
