package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/address"
)

// A decoder reads one folder's blocks into a module. A block in an override file is read onto the
// one that it overrides, so that it changes only what it sets.
type decoder struct {
	report
	module *Module
	// override is whether the present file is an override file.
	override bool
	// requiredAt is the required_providers block, of which there is only one.
	requiredAt *hcl.Range
	// variableDefaults are where the defaults are, which are checked once their types are final.
	variableDefaults map[*Variable]hcl.Range
}

var fileSchema = schema("", "terraform", "language", "required_providers", "provider name", "variable name", "locals",
	"output name", "module name", "resource type name", "data type name", "ephemeral type name", "check name",
	"moved", "removed", "import", "action type name", "list type name")

func newModule(folder string) *Module {
	return &Module{
		Folder:    folder,
		Variables: map[string]*Variable{},
		Locals:    map[string]*Local{},
		Outputs:   map[string]*Output{},
		Resources: map[address.Resource]*Resource{},
		Calls:     map[string]*Call{},
		Providers: map[ProviderName]*Provider{},
		Checks:    map[string]*Check{},
		Sources:   map[string]address.Provider{},
		required:  map[string]*required{},
	}
}

func decodeModule(folder string, files []*file) (*Module, hcl.Diagnostics) {
	d := &decoder{module: newModule(folder), variableDefaults: map[*Variable]hcl.Range{}}
	for _, each := range files {
		d.override = each.override
		for _, block := range d.content(each.parsed.Body, fileSchema).Blocks {
			d.block(block)
		}
	}
	d.checkDefaults()
	// A block that was refused would make every reference to it an error too.
	if !d.diags.HasErrors() {
		d.checkReferences()
	}
	return d.module, d.diags
}

func (d *decoder) block(block *hcl.Block) {
	switch block.Type {
	case "terraform":
		d.settings(block)
	case "language":
		d.language(block)
	case "provider":
		d.provider(block)
	case "variable":
		d.variable(block)
	case "locals":
		d.locals(block)
	case "output":
		d.output(block)
	case "module":
		d.call(block)
	case "resource":
		d.resource(block, address.Managed, nil)
	case "data":
		d.resource(block, address.Data, nil)
	case "ephemeral":
		d.resource(block, address.Ephemeral, nil)
	case "check":
		d.check(block)
	case "moved":
		d.moved(block)
	case "removed":
		d.removed(block)
	case "import":
		d.importBlock(block)
	case "required_providers":
		d.fail(block.DefRange, "Misplaced required_providers block", "Put it inside a terraform block.")
	case "action":
		d.refuseAction(block)
	case "list":
		d.fail(block.DefRange, "List blocks are not supported", "resmon does not run queries. Remove the block, and use import blocks to adopt what exists.")
	}
}

// schema takes the names of optional arguments, and of each block its type and then its labels.
func schema(arguments string, blocks ...string) *hcl.BodySchema {
	result := &hcl.BodySchema{}
	for name := range strings.FieldsSeq(arguments) {
		result.Attributes = append(result.Attributes, hcl.AttributeSchema{Name: name})
	}
	for _, block := range blocks {
		words := strings.Fields(block)
		result.Blocks = append(result.Blocks, hcl.BlockHeaderSchema{Type: words[0], LabelNames: words[1:]})
	}
	return result
}

func (d *decoder) content(body hcl.Body, schema *hcl.BodySchema) *hcl.BodyContent {
	content, diags := body.Content(schema)
	d.add(diags)
	return content
}

// need reports whether the block has the arguments.
func (d *decoder) need(block *hcl.Block, content *hcl.BodyContent, names ...string) bool {
	has := true
	for _, name := range names {
		if content.Attributes[name] == nil {
			d.fail(block.DefRange, "Missing required argument", "This %s block needs the argument %q.", block.Type, name)
			has = false
		}
	}
	return has
}

// single gives the block of a type that may appear only once, or nil.
func (d *decoder) single(blocks hcl.Blocks, kind string) *hcl.Block {
	found := blocks.OfType(kind)
	if len(found) == 0 {
		return nil
	}
	for _, extra := range found[1:] {
		d.fail(extra.DefRange, "Duplicate "+kind+" block", "There is already one at %s. Join the two.", line(found[0].DefRange))
	}
	return found[0]
}

// reserve refuses blocks of types that the language keeps for itself.
func (d *decoder) reserve(blocks hcl.Blocks, kinds ...string) {
	for _, kind := range kinds {
		for _, block := range blocks.OfType(kind) {
			d.fail(block.TypeRange, "Unexpected "+kind+" block", "A %s block cannot be used here. If the provider has one of that name, put it inside a block named _.", kind)
		}
	}
}

// A declaration is a block that has a name within its module.
type declaration interface {
	comparable
	declaredAt() hcl.Range
}

func (v *Variable) declaredAt() hcl.Range { return v.Range }
func (l *Local) declaredAt() hcl.Range    { return l.Range }
func (o *Output) declaredAt() hcl.Range   { return o.Range }
func (r *Resource) declaredAt() hcl.Range { return r.Range }
func (p *Provider) declaredAt() hcl.Range { return p.Range }
func (c *Call) declaredAt() hcl.Range     { return c.Range }
func (c *Check) declaredAt() hcl.Range    { return c.Range }

// declare adds a declaration, and gives the one to read the block onto. In an override file that is
// the one from before.
func declare[K comparable, D declaration](d *decoder, all map[K]D, key K, fresh D, kind string) D {
	earlier, exists := all[key]
	switch {
	case d.override && exists:
		return earlier
	case d.override:
		d.fail(fresh.declaredAt(), "Nothing to override", "No other file declares the %s %v. An override file can only change what exists, so move it to an ordinary file.", kind, key)
	case exists:
		d.fail(fresh.declaredAt(), "Duplicate "+kind, "The %s %v is already declared at %s. Rename or remove one of the two.", kind, key, line(earlier.declaredAt()))
	default:
		all[key] = fresh
	}
	return fresh
}

// ordinaryOnly reports whether the file may have a block that cannot be overridden.
func (d *decoder) ordinaryOnly(block *hcl.Block) bool {
	if d.override {
		d.fail(block.DefRange, "Cannot override "+block.Type+" blocks", "Move the block to an ordinary file.")
	}
	return !d.override
}

// ignoredInOverride is for the arguments that tofu takes in an override file, and does not apply.
func (d *decoder) ignoredInOverride(argument *hcl.Attribute) bool {
	if d.override {
		d.warn(argument.NameRange, "Override has no effect", "As in OpenTofu, %s cannot be overridden. Set it in the original block.", argument.Name)
	}
	return d.override
}

func (d *decoder) checkName(name string, at hcl.Range) {
	if !hclsyntax.ValidIdentifier(name) {
		d.fail(at, "Invalid name", "%q cannot be a name. Use letters, digits, underscores and dashes, and start with a letter or an underscore.", name)
	}
}

// constant reads an argument that can refer to nothing. It is false for one that is absent.
func (d *decoder) constant(argument *hcl.Attribute, want cty.Type) (cty.Value, bool) {
	if argument == nil {
		return cty.NilVal, false
	}
	value, diags := argument.Expr.Value(nil)
	if diags.HasErrors() {
		d.fail(argument.Expr.Range(), "Invalid "+argument.Name, "It must be a constant %s, with no references or function calls.", want.FriendlyName())
		return cty.NilVal, false
	}
	value, err := convert.Convert(value, want)
	if err != nil || value.IsNull() || !value.IsKnown() {
		d.fail(argument.Expr.Range(), "Invalid "+argument.Name, "It must be a %s.", want.FriendlyName())
		return cty.NilVal, false
	}
	return value, true
}

func (d *decoder) setBool(target *bool, argument *hcl.Attribute) {
	if value, ok := d.constant(argument, cty.Bool); ok {
		*target = value.True()
	}
}

func (d *decoder) setString(target *string, argument *hcl.Attribute) {
	if value, ok := d.constant(argument, cty.String); ok {
		*target = value.AsString()
	}
}

func setExpression(target *hcl.Expression, argument *hcl.Attribute) {
	if argument != nil {
		*target = argument.Expr
	}
}

func (d *decoder) list(argument *hcl.Attribute) []hcl.Expression {
	if argument == nil {
		return nil
	}
	items, diags := hcl.ExprList(argument.Expr)
	d.add(diags)
	return items
}

// native parses the string that JSON has where the native syntax has a bare expression.
func (d *decoder) native(expr hcl.Expression) (hcl.Expression, bool) {
	if !json.IsJSONExpression(expr) {
		return expr, true
	}
	return d.parseString(expr)
}

// unquoted is like native, but also takes the quotes that Terraform 0.11 needed around references.
func (d *decoder) unquoted(expr hcl.Expression) (hcl.Expression, bool) {
	if key, ok := expr.(*hclsyntax.ObjectConsKeyExpr); ok {
		expr = key.Wrapped
	}
	if _, quoted := expr.(*hclsyntax.TemplateExpr); quoted {
		return d.parseString(expr)
	}
	return d.native(expr)
}

func (d *decoder) parseString(expr hcl.Expression) (hcl.Expression, bool) {
	at := expr.Range()
	value, diags := expr.Value(nil)
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() || strings.HasPrefix(value.AsString(), "${") {
		d.fail(at, "Invalid expression", "A plain name or reference is needed here, with no ${ } around it.")
		return nil, false
	}
	start := hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + 1, Byte: at.Start.Byte + 1}
	parsed, diags := ParseExpression(value.AsString(), at.Filename, start)
	return parsed, d.add(diags)
}

// traversals reads a list of bare references.
func (d *decoder) traversals(items []hcl.Expression, read func(hcl.Expression) (hcl.Traversal, hcl.Diagnostics)) []hcl.Traversal {
	var all []hcl.Traversal
	for _, item := range items {
		if expr, ok := d.unquoted(item); ok {
			if traversal, diags := read(expr); d.add(diags) {
				all = append(all, traversal)
			}
		}
	}
	return all
}

func (d *decoder) setDependsOn(target *[]hcl.Traversal, argument *hcl.Attribute) {
	switch all := d.traversals(d.list(argument), hcl.AbsTraversalForExpr); {
	case len(all) == 0:
	case d.override:
		d.fail(argument.NameRange, "Cannot override depends_on", "Set it in the original block.")
	default:
		*target = all
	}
}

// setRepetition takes a block's arguments, and those of its lifecycle block.
func (d *decoder) setRepetition(target *Repetition, arguments, lifecycle hcl.Attributes) {
	setExpression(&target.Count, arguments["count"])
	setExpression(&target.ForEach, arguments["for_each"])
	if enabled := lifecycle["enabled"]; enabled != nil && !d.ignoredInOverride(enabled) {
		target.Enabled = enabled.Expr
	}
	conflict := func(second hcl.Expression, names string) {
		d.fail(second.Range(), "Cannot use both "+names, "Each says how many instances there are. Remove one of them.")
	}
	switch {
	case target.Count != nil && target.ForEach != nil:
		conflict(target.ForEach, "count and for_each")
	case target.Count != nil && target.Enabled != nil:
		conflict(target.Enabled, "count and enabled")
	case target.ForEach != nil && target.Enabled != nil:
		conflict(target.Enabled, "for_each and enabled")
	}
}

// HasKeys reports whether the instances' addresses end in a key.
func (r Repetition) HasKeys() bool { return r.Count != nil || r.ForEach != nil }

func (r Repetition) isSet() bool { return r.HasKeys() || r.Enabled != nil }
