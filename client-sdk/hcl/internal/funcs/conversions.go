package funcs

import (
	"fmt"
	"reflect"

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
			if have := args[0].Type(); !have.Equals(want) && convert.GetConversionUnsafe(have, want) == nil {
				return cty.NilType, function.NewArgErrorf(0, "%s", convert.MismatchMessage(have, want))
			}
			return want, nil
		},
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			converted, err := convert.Convert(args[0], want)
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
	converted, err := convert.Convert(value, want.ty)
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	return converted, nil
}
