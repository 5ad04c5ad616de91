package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/funcs"
	"resmon.invalid/hcl/internal/marks"
)

var variableSchema = schema("description type default sensitive ephemeral nullable deprecated const", "validation")

// reservedNames mean something else in a module block, so no variable could be given under them.
var reservedNames = strings.Fields("source version providers count for_each depends_on lifecycle locals provider _")

func (d *decoder) variable(block *hcl.Block) {
	name := block.Labels[0]
	d.checkName(name, block.LabelRanges[0])
	if slices.Contains(reservedNames, name) {
		d.fail(block.LabelRanges[0], "Reserved variable name", "%q has its own meaning in a module block. Choose another name.", name)
	}
	fresh := &Variable{Name: name, Type: cty.DynamicPseudoType, Literal: true, Nullable: true, Range: block.DefRange}
	variable := declare(d, d.module.Variables, name, fresh, "variable")
	content := d.content(block.Body, variableSchema)
	arguments := content.Attributes
	d.constant(arguments["description"], cty.String)
	d.constant(arguments["const"], cty.Bool)
	d.setBool(&variable.Sensitive, arguments["sensitive"])
	d.setBool(&variable.Ephemeral, arguments["ephemeral"])
	d.setBool(&variable.Nullable, arguments["nullable"])
	d.setDeprecated(&variable.Deprecated, arguments["deprecated"])
	d.setTypeAndDefault(variable, arguments["type"], arguments["default"])
	for _, validation := range d.conditions(content.Blocks, "validation") {
		if !slices.ContainsFunc(validation.Test.Variables(), func(reference hcl.Traversal) bool {
			return reference.RootName() == "var" && address.Name(reference, 1) == name
		}) {
			d.fail(validation.Test.Range(), "Validation does not test its variable", "The condition must refer to var.%s.", name)
		}
		variable.Validations = append(variable.Validations, validation)
	}
}

// setTypeAndDefault follows tofu: an override's optional() defaults fill in only the default beside them.
func (d *decoder) setTypeAndDefault(variable *Variable, typed, fallback *hcl.Attribute) {
	var defaults *typeexpr.Defaults
	if typed != nil {
		variable.Type, defaults = d.typeOf(typed.Expr)
		variable.Literal = variable.Type.IsPrimitiveType()
		if !d.override {
			variable.Defaults = defaults
		}
	}
	if fallback != nil {
		if value, diags := fallback.Expr.Value(nil); d.add(diags) {
			variable.Default, d.variableDefaults[variable] = withDefaults(value, defaults), fallback.Expr.Range()
		}
	}
	if variable.Required() || typed == nil && fallback == nil {
		return
	}
	converted, err := funcs.Convert(variable.Default, variable.Type)
	if err != nil {
		d.fail(d.variableDefaults[variable], "Invalid default for variable "+variable.Name, "%s", variable.misfit(variable.Default, err))
		converted = cty.DynamicVal
	}
	variable.Default = converted
}

func (d *decoder) checkDefaults() {
	for variable, at := range d.variableDefaults {
		if !variable.Nullable && variable.Default.IsNull() {
			d.fail(at, "Invalid default for variable "+variable.Name, "It cannot be null, since the variable has nullable = false.")
		}
	}
}

func (d *decoder) typeOf(expr hcl.Expression) (cty.Type, *typeexpr.Defaults) {
	if _, quoted := expr.(*hclsyntax.TemplateExpr); quoted {
		d.fail(expr.Range(), "Type is in quotes", "Only Terraform 0.11 took that. Write it bare, as in string, list(string) or map(string).")
		return cty.DynamicPseudoType, nil
	}
	expr, ok := d.native(expr)
	if !ok {
		return cty.DynamicPseudoType, nil
	}
	switch hcl.ExprAsKeyword(expr) {
	case "list":
		return cty.List(cty.DynamicPseudoType), nil
	case "map":
		return cty.Map(cty.DynamicPseudoType), nil
	}
	result, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
	if !d.add(diags) {
		return cty.DynamicPseudoType, nil
	}
	return result, defaults
}

func (d *decoder) setDeprecated(target *string, argument *hcl.Attribute) {
	if value, ok := d.constant(argument, cty.String); ok {
		if *target = value.AsString(); strings.TrimSpace(*target) == "" {
			d.fail(argument.Expr.Range(), "Invalid deprecated", "It is empty. Say what to use instead.")
		}
	}
}

// Required reports whether the variable has no default.
func (v *Variable) Required() bool { return v.Default == cty.NilVal }

// Accept makes a value that was given at some place into the variable's. It keeps the value's marks,
// and adds none. With errors, the result is unknown.
func (v *Variable) Accept(value cty.Value, at hcl.Range) (cty.Value, hcl.Diagnostics) {
	refuse := func(reason string) (cty.Value, hcl.Diagnostics) {
		unknown := cty.UnknownVal(v.Type.WithoutOptionalAttributesDeep()).WithSameMarks(value)
		return unknown, failure(at, "Invalid value for variable "+v.Name, "%s The variable is declared at %s.", reason, line(v.Range))
	}
	converted, err := funcs.Convert(withDefaults(value, v.Defaults), v.Type)
	switch {
	case err != nil:
		return refuse(v.misfit(value, err))
	case v.Nullable || !converted.IsNull():
		return withMarksOfNulls(converted, value), nil
	case v.Required():
		return refuse("It cannot be null, since the variable has nullable = false and no default.")
	}
	return v.Default.WithSameMarks(value), nil
}

func withDefaults(value cty.Value, defaults *typeexpr.Defaults) cty.Value {
	if defaults == nil || value.IsNull() {
		return value
	}
	return defaults.Apply(value)
}

// withMarksOfNulls puts back the marks that conversion takes off null attributes. As in tofu, such an
// attribute is no longer sensitive or ephemeral.
func withMarksOfNulls(converted, given cty.Value) cty.Value {
	lost := map[string]cty.ValueMarks{}
	for path, part := range cty.DeepValues(given) {
		if part.IsMarked() && part.IsNull() {
			others := part.Marks()
			delete(others, marks.Sensitive)
			delete(others, marks.Ephemeral)
			lost[pathText(asKeys(path))] = others
		}
	}
	if len(lost) == 0 {
		return converted
	}
	converted, _ = cty.Transform(converted, func(path cty.Path, part cty.Value) (cty.Value, error) {
		return part.WithMarks(lost[pathText(asKeys(path))]), nil
	})
	return converted
}

// asKeys gives a path that is the same in an object and in the map that it becomes.
func asKeys(path cty.Path) cty.Path {
	path = path.Copy()
	for at, step := range path {
		if attribute, ok := step.(cty.GetAttrStep); ok {
			path[at] = cty.IndexStep{Key: cty.StringVal(attribute.Name)}
		}
	}
	return path
}

// misfit is a sentence about a failed conversion.
func (v *Variable) misfit(value cty.Value, err error) string {
	// The error can quote a map's keys.
	if v.Sensitive || v.Ephemeral || marks.Hidden(value) {
		return fmt.Sprintf("It does not fit the type %s. No more is said, because it is sensitive.", typeexpr.TypeString(v.Type))
	}
	var inner cty.PathError
	if errors.As(err, &inner) && len(inner.Path) > 0 {
		return fmt.Sprintf("It does not fit the type, at %s%s: %s.", v.Name, pathText(inner.Path), err)
	}
	return fmt.Sprintf("It does not fit the type: %s.", err)
}

func pathText(path cty.Path) string {
	var out strings.Builder
	for _, step := range path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			out.WriteString("." + step.Name)
		case cty.IndexStep:
			key, ok := address.KeyOf(step.Key)
			if !ok {
				key = address.Any{}
			}
			out.WriteString(key.String())
		}
	}
	return out.String()
}
