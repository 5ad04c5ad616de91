package funcs

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// These four make most of a large module's calls, often in loops over their own argument. None of
// them looks inside an element, so an element's marks stay with that element.

func lengthBuiltin() builtin {
	b := define(cty.Number, func(args []cty.Value) (cty.Value, error) {
		return cty.NilVal, function.NewArgErrorf(0,
			"only a string, a collection or an object has a length, and this is a %s", args[0].Type().FriendlyName())
	}, function.Parameter{Name: "value", Type: cty.DynamicPseudoType, AllowUnknown: true})
	b.quick = quickLength
	return b
}

func quickLength(args []cty.Value) (cty.Value, bool) {
	value, marks := args[0].Unmark()
	ty := value.Type()
	var length cty.Value
	switch {
	case value.IsNull():
		return cty.NilVal, false
	case ty == cty.DynamicPseudoType:
		length = cty.UnknownVal(cty.Number)
	case ty == cty.String:
		var err error
		if length, err = stdlib.Strlen(value); err != nil {
			return cty.NilVal, false
		}
	case ty.IsObjectType():
		length = cty.NumberIntVal(int64(len(ty.AttributeTypes())))
	case ty.IsTupleType():
		length = cty.NumberIntVal(int64(ty.Length()))
	case ty.IsCollectionType():
		length = value.Length()
	default:
		return cty.NilVal, false
	}
	if !length.IsKnown() {
		length = length.RefineNotNull().WithMarks(foreignWithin(value))
	}
	return length.WithMarks(marks), true
}

func lookupBuiltin() builtin {
	return builtin{quick: quickLookup, general: function.New(&function.Spec{
		Params: []function.Parameter{
			{Name: "inputMap", Type: cty.DynamicPseudoType, AllowMarked: true},
			{Name: "key", Type: cty.String, AllowMarked: true},
		},
		VarParam: new(anything("default")),
		Type:     lookupType,
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if found, ok := quickLookup(args); ok {
				return found, nil
			}
			return cty.NilVal, missingKey(args[1])
		},
	})}
}

func missingKey(key cty.Value) error {
	key, _ = key.Unmark()
	return function.NewArgErrorf(1, "there is no key %q, and no default was given", key.AsString())
}

func lookupType(args []cty.Value) (cty.Type, error) {
	ty := args[0].Type()
	switch {
	case len(args) > 3:
		return cty.NilType, errors.New("it takes a map, a key and at most one default")
	case ty.IsMapType():
		if len(args) == 3 {
			if _, err := convert.Convert(args[2], ty.ElementType()); err != nil {
				return cty.NilType, function.NewArgError(2, fmt.Errorf("it must have the type of the map's elements: %w", err))
			}
		}
		return ty.ElementType(), nil
	case !ty.IsObjectType():
		return cty.NilType, function.NewArgErrorf(0, "a map or an object is required, not a %s", ty.FriendlyName())
	case !args[1].IsKnown():
		return cty.DynamicPseudoType, nil
	}
	if key, _ := args[1].Unmark(); ty.HasAttribute(key.AsString()) {
		return ty.AttributeType(key.AsString()), nil
	}
	if len(args) == 3 {
		return args[2].Type(), nil
	}
	return cty.NilType, missingKey(args[1])
}

func quickLookup(args []cty.Value) (cty.Value, bool) {
	from, fromMarks := args[0].Unmark()
	key, keyMarks := args[1].Unmark()
	ty := from.Type()
	if len(args) > 3 || !present(from) || !isMapping(ty) || !present(key) || key.Type() != cty.String {
		return cty.NilVal, false
	}
	var found cty.Value
	ok := len(args) == 3
	if ok {
		found = args[2]
	}
	if ty.IsMapType() {
		if ok {
			var err error
			if found, err = convert.Convert(found, ty.ElementType()); err != nil {
				return cty.NilVal, false
			}
		}
		if from.HasIndex(key).True() {
			found, ok = from.Index(key), true
		}
	} else if ty.HasAttribute(key.AsString()) {
		found, ok = from.GetAttr(key.AsString()), true
	}
	if !ok {
		return cty.NilVal, false
	}
	return found.WithMarks(fromMarks, keyMarks), true
}

func quickElement(args []cty.Value) (cty.Value, bool) {
	list, listMarks := args[0].Unmark()
	index, indexMarks := args[1].Unmark()
	ordered := list.Type().IsListType() || list.Type().IsTupleType()
	if !ordered || !present(list) || list.LengthInt() == 0 || !present(index) {
		return cty.NilVal, false
	}
	index, err := convert.Convert(index, cty.Number)
	if err != nil {
		return cty.NilVal, false
	}
	number := index.AsBigFloat()
	position, accuracy := number.Int64()
	if accuracy != big.Exact || !number.IsInt() {
		return cty.NilVal, false
	}
	length := int64(list.LengthInt())
	return list.Index(cty.NumberIntVal((position%length+length)%length)).WithMarks(listMarks, indexMarks), true
}

func quickMerge(args []cty.Value) (cty.Value, bool) {
	merged := map[string]cty.Value{}
	var marks []cty.ValueMarks
	// The result is a map only if all arguments are maps of one type.
	sameMaps := len(args) > 0
	for _, arg := range args {
		ty := arg.Type()
		if !arg.IsKnown() || !isMapping(ty) && ty != cty.DynamicPseudoType {
			return cty.NilVal, false
		}
		sameMaps = sameMaps && ty.IsMapType() && ty.Equals(args[0].Type())
		if arg.IsNull() {
			marks = append(marks, foreignOn(arg))
			continue
		}
		arg, argMarks := arg.Unmark()
		marks = append(marks, argMarks)
		for key, value := range arg.Elements() {
			merged[key.AsString()] = value
		}
	}
	switch {
	case !sameMaps:
		return cty.ObjectVal(merged).WithMarks(marks...), true
	case len(merged) == 0:
		return cty.MapValEmpty(args[0].Type().ElementType()).WithMarks(marks...), true
	}
	return cty.MapVal(merged).WithMarks(marks...), true
}
