package funcs

import (
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

var (
	anyList     = cty.List(cty.DynamicPseudoType)
	stringLists = cty.Map(cty.List(cty.String))
)

func collectionFunctions() map[string]builtin {
	return map[string]builtin{
		"alltrue":         define(cty.Bool, allTrue, param("list", cty.List(cty.Bool))),
		"anytrue":         define(cty.Bool, anyTrue, param("list", cty.List(cty.Bool))),
		"chunklist":       {general: stdlib.ChunklistFunc},
		"coalesce":        {general: coalesceFunction, unifies: true},
		"coalescelist":    {general: stdlib.CoalesceListFunc},
		"compact":         {general: stdlib.CompactFunc},
		"concat":          {general: stdlib.ConcatFunc, estimate: concatBytes},
		"contains":        {general: stdlib.ContainsFunc},
		"distinct":        {general: stdlib.DistinctFunc, quick: distinctStrings},
		"element":         {general: stdlib.ElementFunc, quick: quickElement},
		"flatten":         {general: flattenFunction, estimate: flattenBytes},
		"index":           define(cty.Number, indexOf, param("list", cty.DynamicPseudoType), param("value", cty.DynamicPseudoType)),
		"keys":            {general: stdlib.KeysFunc},
		"length":          lengthBuiltin(),
		"list":            withdrawn("tolist([...])"),
		"lookup":          lookupBuiltin(),
		"map":             withdrawn("tomap({...})"),
		"matchkeys":       {general: matchKeysFunction, unifies: true},
		"merge":           {general: stdlib.MergeFunc, quick: quickMerge},
		"one":             {general: oneFunction},
		"range":           {general: stdlib.RangeFunc, measured: true},
		"reverse":         {general: stdlib.ReverseListFunc},
		"setintersection": {general: stdlib.SetIntersectionFunc, unifies: true},
		"setproduct":      {general: stdlib.SetProductFunc, estimate: productBytes, unifies: true},
		"setsubtract":     {general: stdlib.SetSubtractFunc, unifies: true},
		"setunion":        {general: stdlib.SetUnionFunc, unifies: true},
		"slice":           {general: stdlib.SliceFunc},
		"sort":            {general: stdlib.SortFunc},
		"transpose":       define(stringLists, transpose, param("values", stringLists)),
		"values":          {general: stdlib.ValuesFunc},
		"zipmap":          {general: stdlib.ZipmapFunc},
	}
}

func withdrawn(instead string) builtin {
	return defineVariadic(cty.DynamicPseudoType, func([]cty.Value) (cty.Value, error) {
		return cty.NilVal, fmt.Errorf("this function is no longer part of the language; write %s instead", instead)
	}, anything("values"))
}

func allTrue(args []cty.Value) (cty.Value, error) {
	for _, element := range args[0].Elements() {
		if !element.IsKnown() {
			return cty.UnknownVal(cty.Bool), nil
		}
		if element.IsNull() || element.False() {
			return cty.False, nil
		}
	}
	return cty.True, nil
}

func anyTrue(args []cty.Value) (cty.Value, error) {
	otherwise := cty.False
	for _, element := range args[0].Elements() {
		if !element.IsKnown() {
			otherwise = cty.UnknownVal(cty.Bool)
		} else if !element.IsNull() && element.True() {
			return cty.True, nil
		}
	}
	return otherwise, nil
}

func commonType(values ...cty.Value) (cty.Type, bool) {
	types := make([]cty.Type, len(values))
	for i, value := range values {
		types[i] = value.Type()
	}
	common, _ := convert.UnifyUnsafe(types)
	return common, common != cty.NilType
}

var coalesceFunction = function.New(&function.Spec{
	VarParam: &function.Parameter{
		Name: "vals", Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true,
	},
	RefineResult: notNull,
	Type: func(args []cty.Value) (cty.Type, error) {
		if common, ok := commonType(args...); ok {
			return common, nil
		}
		return cty.NilType, errors.New("it needs one or more arguments that convert to one type")
	},
	Impl: func(args []cty.Value, common cty.Type) (cty.Value, error) {
		for i, arg := range args {
			candidate, err := convert.Convert(arg, common)
			switch {
			case err != nil:
				return cty.NilVal, function.NewArgError(i, err)
			case !candidate.IsKnown():
				return cty.UnknownVal(common), nil
			case !candidate.IsNull() && (common != cty.String || candidate.AsString() != ""):
				return candidate, nil
			}
		}
		return cty.NilVal, errors.New("every argument is null or an empty string")
	},
})

// distinctStrings saves comparing every pair, for the usual list.
func distinctStrings(args []cty.Value) (cty.Value, bool) {
	list, listMarks := args[0].Unmark()
	if !present(list) || !isSequence(list.Type()) || list.LengthInt() == 0 {
		return cty.NilVal, false
	}
	marks := []cty.ValueMarks{listMarks}
	seen := map[string]bool{}
	var firsts []cty.Value
	for _, element := range list.Elements() {
		element, elementMarks := element.Unmark()
		if !present(element) || element.Type() != cty.String {
			return cty.NilVal, false
		}
		marks = append(marks, elementMarks)
		if !seen[element.AsString()] {
			seen[element.AsString()] = true
			firsts = append(firsts, element)
		}
	}
	return cty.ListVal(firsts).WithMarks(marks...), true
}

// The library's flatten takes a marked unknown for a single element, though it may become a list.
var flattenFunction = define(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
	if !isSequence(args[0].Type()) {
		return cty.NilVal, function.NewArgErrorf(0, "a list, set or tuple is required, not a %s", args[0].Type().FriendlyName())
	}
	var flat flattened
	if !flat.add(args[0]) {
		return cty.DynamicVal.WithMarks(flat.marks...), nil
	}
	return cty.TupleVal(flat.elements).WithMarks(flat.marks...), nil
}, function.Parameter{Name: "list", Type: cty.DynamicPseudoType, AllowMarked: true}).general

type flattened struct {
	elements []cty.Value
	marks    []cty.ValueMarks
}

// add reports whether it is known how many elements the value gives.
func (f *flattened) add(value cty.Value) bool {
	if value.IsNull() || !isSequence(value.Type()) {
		f.elements = append(f.elements, value)
		return value.IsKnown() || value.Type() != cty.DynamicPseudoType
	}
	value, marks := value.Unmark()
	f.marks = append(f.marks, marks)
	if !value.IsKnown() || !value.Length().IsKnown() {
		return false
	}
	known := true
	for _, element := range value.Elements() {
		known = f.add(element) && known
	}
	return known
}

func indexOf(args []cty.Value) (cty.Value, error) {
	if ty := args[0].Type(); !ty.IsListType() && !ty.IsTupleType() {
		return cty.NilVal, function.NewArgErrorf(0, "a list or tuple is required, not a %s", ty.FriendlyName())
	}
	for position, element := range args[0].Elements() {
		same := element.Equals(args[1])
		if !same.IsKnown() {
			return cty.UnknownVal(cty.Number), nil
		}
		if same.True() {
			return position, nil
		}
	}
	return cty.NilVal, function.NewArgErrorf(1, "it is not in the list")
}

var matchKeysFunction = function.New(&function.Spec{
	Params:       []function.Parameter{param("values", anyList), param("keys", anyList), param("searchset", anyList)},
	RefineResult: notNull,
	Type: func(args []cty.Value) (cty.Type, error) {
		if _, ok := commonType(args[1], args[2]); !ok {
			return cty.NilType, errors.New("the keys and the search set must convert to one type")
		}
		return args[0].Type(), nil
	},
	Impl: matchKeys,
})

func matchKeys(args []cty.Value, result cty.Type) (cty.Value, error) {
	values := args[0].AsValueSlice()
	if len(values) != args[1].LengthInt() {
		return cty.NilVal, fmt.Errorf("there are %d values but %d keys", len(values), args[1].LengthInt())
	}
	if args[2].LengthInt() > 0 && !cty.TupleVal(args).IsWhollyKnown() {
		return cty.UnknownVal(result), nil
	}
	common, _ := commonType(args[1], args[2])
	keys, keysErr := convert.Convert(args[1], common)
	wanted, wantedErr := convert.Convert(args[2], common)
	if err := errors.Join(keysErr, wantedErr); err != nil {
		return cty.NilVal, err
	}
	var matches []cty.Value
	for i, key := range keys.AsValueSlice() {
		for _, candidate := range wanted.Elements() {
			if key.Equals(candidate).True() {
				matches = append(matches, values[i])
				break
			}
		}
	}
	return listOf(result.ElementType(), matches), nil
}

var errNotOne = function.NewArgErrorf(0, "a list, set or tuple with at most one element is required")

var oneFunction = function.New(&function.Spec{
	Params: []function.Parameter{param("list", cty.DynamicPseudoType)},
	Type: func(args []cty.Value) (cty.Type, error) {
		switch ty := args[0].Type(); {
		case ty.IsListType() || ty.IsSetType():
			return ty.ElementType(), nil
		case !ty.IsTupleType() || ty.Length() > 1:
			return cty.NilType, errNotOne
		case ty.Length() == 1:
			return ty.TupleElementType(0), nil
		}
		return cty.DynamicPseudoType, nil
	},
	Impl: func(args []cty.Value, element cty.Type) (cty.Value, error) {
		switch list := args[0]; {
		case !list.Length().IsKnown():
			return cty.UnknownVal(element), nil
		case list.LengthInt() == 0:
			return cty.NullVal(element), nil
		case list.LengthInt() == 1:
			return list.AsValueSlice()[0], nil
		}
		return cty.NilVal, errNotOne
	},
})

func transpose(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.UnknownVal(stringLists), nil
	}
	// A map gives its keys in order, so each list comes out sorted.
	owners := map[string][]cty.Value{}
	for key, list := range args[0].Elements() {
		if list.IsNull() {
			return cty.NilVal, function.NewArgErrorf(0, "the list at %q is null", key.AsString())
		}
		for _, element := range list.Elements() {
			if element.IsNull() {
				return cty.NilVal, function.NewArgErrorf(0, "the list at %q holds a null", key.AsString())
			}
			owners[element.AsString()] = append(owners[element.AsString()], key)
		}
	}
	if len(owners) == 0 {
		return cty.MapValEmpty(stringLists.ElementType()), nil
	}
	lists := make(map[string]cty.Value, len(owners))
	for key, list := range owners {
		lists[key] = cty.ListVal(list)
	}
	return cty.MapVal(lists), nil
}
