package funcs

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func numberFunctions(limit limit) map[string]builtin {
	return map[string]builtin{
		"abs":      {general: stdlib.AbsoluteFunc},
		"ceil":     {general: stdlib.CeilFunc},
		"floor":    {general: stdlib.FloorFunc},
		"log":      {general: stdlib.LogFunc},
		"max":      {general: stdlib.MaxFunc},
		"min":      {general: stdlib.MinFunc},
		"parseint": {general: stdlib.ParseIntFunc, estimate: parsedNumberBytes},
		"pow":      {general: stdlib.PowFunc},
		"signum":   {general: stdlib.SignumFunc},
		"sum": define(cty.Number, func(args []cty.Value) (cty.Value, error) {
			return sum(args[0], limit)
		}, param("list", cty.DynamicPseudoType)),
	}
}

func sum(list cty.Value, limit limit) (cty.Value, error) {
	if !isSequence(list.Type()) || list.LengthInt() == 0 {
		return cty.NilVal, function.NewArgErrorf(0, "a list, set or tuple of one or more numbers is required")
	}
	if !list.IsWhollyKnown() {
		return cty.UnknownVal(cty.Number), nil
	}
	var total cty.Value
	for i, element := range list.AsValueSlice() {
		number, err := convert.Convert(element, cty.Number)
		if err != nil || number.IsNull() {
			return cty.NilVal, function.NewArgErrorf(0, "element %d is not a number", i)
		}
		if err := limit.measure(number); err != nil {
			return cty.NilVal, err
		}
		if i > 0 {
			number = total.Add(number)
		}
		total = number
	}
	return total, nil
}
