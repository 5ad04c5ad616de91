package config

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// layers is one body made of several: a block's own, its "_" block's, and those of its overrides.
type layers []layer

// A layer is a native or a JSON body.
type layer struct {
	body hcl.Body
	// hidden are the arguments and the types of block that a later override replaces.
	hidden map[string]bool
}

func layersOf(body hcl.Body) layers {
	if several, ok := body.(layers); ok {
		return several
	}
	return layers{{body: body}}
}

// split takes out the meta-arguments. What a "_" block has is part of the rest, whatever its name.
func (d *decoder) split(body hcl.Body, meta *hcl.BodySchema) (*hcl.BodyContent, hcl.Body) {
	content, rest, diags := body.PartialContent(meta)
	d.add(diags)
	if native, ok := body.(*hclsyntax.Body); ok {
		rest = without(native, meta)
	}
	if escape := d.single(content.Blocks, "_"); escape != nil {
		rest = layers{{body: rest}, {body: escape.Body}}
	}
	return content, rest
}

// without is needed because what PartialContent leaves still has everything in its exported fields.
func without(body *hclsyntax.Body, meta *hcl.BodySchema) *hclsyntax.Body {
	rest := &hclsyntax.Body{Attributes: maps.Clone(body.Attributes), SrcRange: body.SrcRange, EndRange: body.EndRange}
	for _, argument := range meta.Attributes {
		delete(rest.Attributes, argument.Name)
	}
	for _, block := range body.Blocks {
		if !slices.ContainsFunc(meta.Blocks, func(header hcl.BlockHeaderSchema) bool { return header.Type == block.Type }) {
			rest.Blocks = append(rest.Blocks, block)
		}
	}
	return rest
}

// overridden lets each argument replace that of the same name, and blocks replace all those of their
// type. The base is nil for a first declaration.
func overridden(base, override hcl.Body) hcl.Body {
	if base == nil {
		return override
	}
	replaced := namesIn(override)
	var merged layers
	for _, each := range layersOf(base) {
		hidden := maps.Clone(replaced)
		maps.Copy(hidden, each.hidden)
		merged = append(merged, layer{each.body, hidden})
	}
	return append(merged, layersOf(override)...)
}

var dynamicSchema = schema("", "dynamic type")

// namesIn gives the names of a body's arguments, and the types of the blocks that it has or makes.
func namesIn(body hcl.Body) map[string]bool {
	names := map[string]bool{}
	for _, each := range layersOf(body) {
		// In JSON, blocks are among these.
		arguments, _ := each.body.JustAttributes()
		for name := range arguments {
			names[name] = true
		}
		for _, block := range blocksOf(each.body) {
			names[madeType(block)] = true
		}
	}
	delete(names, "dynamic")
	return names
}

// blocksOf gives those that can be told from arguments with no schema.
func blocksOf(body hcl.Body) hcl.Blocks {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		content, _, _ := body.PartialContent(dynamicSchema)
		return content.Blocks
	}
	blocks := make(hcl.Blocks, len(native.Blocks))
	for at, block := range native.Blocks {
		blocks[at] = block.AsHCLBlock()
	}
	return blocks
}

func isDynamic(block *hcl.Block) bool { return block.Type == "dynamic" && len(block.Labels) == 1 }

func madeType(block *hcl.Block) string {
	if isDynamic(block) {
		return block.Labels[0]
	}
	return block.Type
}

func (all layers) Content(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	return all.merge(schema, func(each layer, optional *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
		return each.body.Content(optional)
	})
}

func (all layers) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	var remains layers
	content, diags := all.merge(schema, func(each layer, optional *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
		content, rest, diags := each.body.PartialContent(optional)
		remains = append(remains, layer{rest, each.hidden})
		return content, diags
	})
	return content, remains, diags
}

func (all layers) JustAttributes() (hcl.Attributes, hcl.Diagnostics) {
	content, diags := all.merge(&hcl.BodySchema{}, func(each layer, _ *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
		arguments, diags := each.body.JustAttributes()
		return &hcl.BodyContent{Attributes: arguments}, diags
	})
	return content.Attributes, diags
}

func (all layers) MissingItemRange() hcl.Range { return all[0].body.MissingItemRange() }

// merge reads each layer with no argument required, since any of them may supply it.
func (all layers) merge(schema *hcl.BodySchema, read func(layer, *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics)) (*hcl.BodyContent, hcl.Diagnostics) {
	optional := &hcl.BodySchema{Blocks: schema.Blocks}
	for _, argument := range schema.Attributes {
		optional.Attributes = append(optional.Attributes, hcl.AttributeSchema{Name: argument.Name})
	}
	var problems report
	merged := &hcl.BodyContent{Attributes: hcl.Attributes{}, MissingItemRange: all.MissingItemRange()}
	for _, each := range all {
		content, diags := read(each, optional)
		problems.add(diags)
		for name, argument := range content.Attributes {
			switch earlier := merged.Attributes[name]; {
			case each.hidden[name]:
			case earlier != nil:
				problems.fail(argument.NameRange, "Duplicate argument", "%q is already set at %s. Remove one of the two.", name, line(earlier.NameRange))
			default:
				merged.Attributes[name] = argument
			}
		}
		for _, block := range content.Blocks {
			if !each.hidden[madeType(block)] {
				merged.Blocks = append(merged.Blocks, block)
			}
		}
	}
	for _, argument := range schema.Attributes {
		if argument.Required && merged.Attributes[argument.Name] == nil {
			problems.fail(merged.MissingItemRange, "Missing required argument", "This block needs the argument %q.", argument.Name)
		}
	}
	return merged, problems.diags
}
