package funcs

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
)

func conversionFunctions() map[string]builtin {
	toConstraint := defineNullable(cty.DynamicPseudoType, convertToConstraint, anything("value"), param("type", constraintType()))
	toConstraint.unifies = true
	return map[string]builtin{
		"convert":  toConstraint,
		"tobool":   converter(cty.Bool),
		"tolist":   converter(anyList),
		"tomap":    converter(cty.Map(cty.DynamicPseudoType)),
		"tonumber": converter(cty.Number),
		"toset":    converter(cty.Set(cty.DynamicPseudoType)),
		"tostring": converter(cty.String),
	}
}

func converter(want cty.Type) builtin {
	return builtin{unifies: want.IsCollectionType(), general: function.New(&function.Spec{
		Params: []function.Parameter{
			{Name: "v", Type: cty.DynamicPseudoType, AllowNull: true, AllowMarked: true, AllowDynamicType: true},
		},
		Type: func(args []cty.Value) (cty.Type, error) {
			if have := collected(args[0], want).Type(); !have.Equals(want) && convert.GetConversionUnsafe(have, want) == nil {
				return cty.NilType, function.NewArgErrorf(0, "%s", convert.MismatchMessage(have, want))
			}
			return want, nil
		},
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			converted, err := Convert(args[0], want)
			if err == nil {
				return converted, nil
			}
			if given, _ := args[0].Unmark(); given.Type() == cty.String {
				err = fmt.Errorf("%w, not %.80q", err, given.AsString())
			}
			return cty.NilVal, function.NewArgError(0, err)
		},
	})}
}

// Convert is convert.Convert, but in linear time for a tuple or object whose elements have one type.
// cty compares every pair of them, which takes seconds for the result of a for over 10,000 names.
func Convert(value cty.Value, want cty.Type) (cty.Value, error) {
	converted, err := convert.Convert(collected(value, want), want)
	if err == nil && want.IsCollectionType() && value.Type().IsListType() {
		converted = converted.WithMarks(foreignOn(markedNulls(value)...))
	}
	return converted, err
}

// markedNulls are the elements whose marks cty drops when it converts a list.
func markedNulls(sequence cty.Value) []cty.Value {
	if sequence, _ = sequence.Unmark(); !present(sequence) {
		return nil
	}
	return slices.DeleteFunc(sequence.AsValueSlice(), func(element cty.Value) bool {
		return !element.IsMarked() || !element.IsNull()
	})
}

// collected makes a list or map of such a tuple or object, if a collection is wanted.
func collected(marked cty.Value, want cty.Type) cty.Value {
	value, marks := marked.Unmark()
	switch ty := value.Type(); {
	case !present(value):
	case ty.IsTupleType() && (want.IsListType() || want.IsSetType()) && areAlike(ty.TupleElementTypes()) &&
		len(markedNulls(value)) == 0:
		return cty.ListVal(value.AsValueSlice()).WithMarks(marks)
	case ty.IsObjectType() && want.IsMapType() && areAlike(slices.Collect(maps.Values(ty.AttributeTypes()))):
		return cty.MapVal(value.AsValueMap()).WithMarks(marks)
	}
	return marked
}

func areAlike(types []cty.Type) bool {
	return len(types) > 1 && !types[0].HasDynamicTypes() &&
		!slices.ContainsFunc(types, func(ty cty.Type) bool { return !ty.Equals(types[0]) })
}

// A constraint is a type as a variable declares it.
type constraint struct {
	ty       cty.Type
	defaults *typeexpr.Defaults
}

// constraintType is for a parameter whose argument is read as a type, and not evaluated.
func constraintType() cty.Type {
	var ty cty.Type
	read := func(expr hcl.Expression, _ *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		want, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
		return cty.CapsuleVal(ty, &constraint{want, defaults}), diags
	}
	ty = cty.CapsuleWithOps("type", reflect.TypeFor[constraint](), &cty.CapsuleOps{
		ExtensionData: func(key any) any {
			if key != customdecode.CustomExpressionDecoder {
				return nil
			}
			return customdecode.CustomExpressionDecoderFunc(read)
		},
	})
	return ty
}

func convertToConstraint(args []cty.Value) (cty.Value, error) {
	value, want := args[0], args[1].EncapsulatedValue().(*constraint)
	if want.defaults != nil {
		value = want.defaults.Apply(value)
	}
	converted, err := Convert(value, want.ty)
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	return converted, nil
}
