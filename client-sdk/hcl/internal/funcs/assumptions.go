package funcs

import (
	"errors"
	"math"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
)

// The assume functions say more about an unknown value, and check that once it is known.
func assumptionFunctions() map[string]builtin {
	functions := map[string]builtin{
		"assumeequal":        defineNullable(cty.DynamicPseudoType, assumeEqual, anything("actual_value"), anything("expected_value")),
		"assumenotnull":      assumption(cty.DynamicPseudoType, assumeNotNull),
		"assumestringprefix": assumption(cty.String, assumePrefix, text("prefix")),
	}
	least, most := param("min_length", cty.Number), param("max_length", cty.Number)
	for kind, ty := range map[string]cty.Type{
		"list": anyList, "map": cty.Map(cty.DynamicPseudoType), "set": cty.Set(cty.DynamicPseudoType),
	} {
		functions["assume"+kind+"length"] = assumption(ty, assumeLength(1, 2), least, most)
		functions["assume"+kind+"lengthmin"] = assumption(ty, assumeLength(1, 0), least)
		functions["assume"+kind+"lengthmax"] = assumption(ty, assumeLength(0, 1), most)
	}
	return functions
}

// assumption makes a function that returns its first argument, marks and all, refined by the body.
func assumption(ty cty.Type, refine body, others ...function.Parameter) builtin {
	subject := anything("value")
	subject.Type = ty
	return defineNullable(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
		value, marks := args[0].Unmark()
		refined, err := refine(append([]cty.Value{value}, args[1:]...))
		if err != nil {
			return cty.NilVal, err
		}
		return refined.WithMarks(marks), nil
	}, append([]function.Parameter{subject}, others...)...)
}

func assumeEqual(args []cty.Value) (cty.Value, error) {
	actual, _ := args[0].UnmarkDeep()
	expected, _ := args[1].UnmarkDeep()
	actual, err := convert.Convert(actual, expected.Type())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	if same := actual.Equals(expected); same.IsKnown() && same.False() {
		return cty.NilVal, function.NewArgErrorf(0, "it is not equal to the expected value")
	}
	return args[1].WithMarks(foreignWithin(args[0])), nil
}

func assumeNotNull(args []cty.Value) (cty.Value, error) {
	switch value := args[0]; {
	case value.IsNull():
		return cty.NilVal, function.NewArgErrorf(0, "it was assumed not to be null, and it is null")
	case value.Type() == cty.DynamicPseudoType:
		return value, nil
	default:
		return value.RefineNotNull(), nil
	}
}

func assumePrefix(args []cty.Value) (cty.Value, error) {
	value, prefix := args[0], args[1].AsString()
	switch {
	case !value.IsKnown():
		return value.Refine().StringPrefix(prefix).NewValue(), nil
	case !value.IsNull() && !strings.HasPrefix(value.AsString(), prefix):
		return cty.NilVal, function.NewArgErrorf(0, "it does not start with %q, as was assumed", prefix)
	}
	return value, nil
}

// assumeLength takes the positions of the two bounds among the arguments; zero is no bound.
func assumeLength(leastAt, mostAt int) body {
	return func(args []cty.Value) (result cty.Value, err error) {
		value, least, most := args[0], 0, math.MaxInt
		if leastAt > 0 {
			if least, err = wholeNumber(args, leastAt); err != nil {
				return cty.NilVal, err
			}
		}
		if mostAt > 0 {
			if most, err = wholeNumber(args, mostAt); err != nil {
				return cty.NilVal, err
			}
		}
		switch {
		case least < 0 || most < least:
			return cty.NilVal, errors.New("a length cannot be negative, nor the greatest below the least")
		case !value.IsKnown() && least == most && least > leastPartsAllowed:
			// cty would build a list of that many unknowns.
			return value, nil
		case !value.IsKnown():
			return value.Refine().CollectionLengthLowerBound(least).CollectionLengthUpperBound(most).NewValue(), nil
		case value.IsNull() || !value.Length().IsKnown():
			return value, nil
		case value.LengthInt() < least || value.LengthInt() > most:
			return cty.NilVal, function.NewArgErrorf(0, "its length is %d, which is not what was assumed", value.LengthInt())
		}
		return value, nil
	}
}
