package funcs

import (
	"errors"
	"iter"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/marks"
)

func markFunctions() map[string]builtin {
	return map[string]builtin{
		"sensitive":    relabel(func(value cty.Value) cty.Value { return value.Mark(marks.Sensitive) }),
		"nonsensitive": relabel(func(value cty.Value) cty.Value { return without(value, marks.Sensitive) }),
		"issensitive":  relabel(isSensitive),
		"ephemeralasnull": defineNullable(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
			return cty.Transform(args[0], nullIfEphemeral)
		}, anything("value")),
	}
}

// relabel makes a function that looks only at its argument's own marks.
func relabel(change func(cty.Value) cty.Value) builtin {
	b := defineNullable(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
		return change(args[0]), nil
	}, anything("value"))
	b.quick = func(args []cty.Value) (cty.Value, bool) { return change(args[0]), true }
	return b
}

func without(value cty.Value, mark any) cty.Value {
	value, all := value.Unmark()
	delete(all, mark)
	return value.WithMarks(all)
}

func isSensitive(value cty.Value) cty.Value {
	if !value.IsKnown() {
		return cty.UnknownVal(cty.Bool).RefineNotNull().WithMarks(foreignWithin(value))
	}
	return cty.BoolVal(value.HasMark(marks.Sensitive)).WithMarks(foreignOn(value))
}

func nullIfEphemeral(_ cty.Path, part cty.Value) (cty.Value, error) {
	var replacement cty.Value
	switch {
	case !part.IsKnown():
		// It may turn out ephemeral, and so null, whatever was known about it.
		replacement = cty.UnknownVal(part.Type())
	case part.HasMark(marks.Ephemeral):
		replacement = cty.NullVal(part.Type())
	default:
		return part, nil
	}
	return without(replacement.WithMarks(part.Marks(), foreignWithin(part)), marks.Ephemeral), nil
}

// foreignOn returns the foreign marks on the values themselves.
func foreignOn(values ...cty.Value) cty.ValueMarks {
	return foreign(values, cty.ValueMarksOfType[any])
}

// foreignWithin returns the foreign marks on the values and all their parts.
func foreignWithin(values ...cty.Value) cty.ValueMarks {
	return foreign(values, cty.ValueMarksOfTypeDeep[any])
}

func foreign(values []cty.Value, marksOf func(cty.Value) iter.Seq[any]) cty.ValueMarks {
	var found cty.ValueMarks
	for _, value := range values {
		for mark := range marksOf(value) {
			if mark == marks.Sensitive || mark == marks.Ephemeral {
				continue
			}
			if found == nil {
				found = cty.ValueMarks{}
			}
			found[mark] = struct{}{}
		}
	}
	return found
}

var errSecretReason = errors.New("the reason is not shown, because it could reveal a sensitive or ephemeral value")

// withoutSecrets returns an error for a failed call that cannot quote a secret. It calls again with
// the secrets unknown: if that fails too, its error is safe, and says what is wrong.
func withoutSecrets(err error, args []cty.Value, call body) error {
	if _, ok := asLimit(err); ok || !slices.ContainsFunc(args, marks.Hidden) {
		return err
	}
	blanked := make([]cty.Value, len(args))
	for i, arg := range args {
		blanked[i] = blank(arg)
	}
	if _, safe := call(blanked); safe != nil {
		return safe
	}
	if blamed, ok := err.(function.ArgError); ok {
		return function.NewArgError(blamed.Index, errSecretReason)
	}
	return errSecretReason
}

// blank makes each secret part unknown. A secret object's type goes too, since it holds its keys.
func blank(value cty.Value) cty.Value {
	ty := value.Type()
	switch {
	case !marks.Hidden(value):
		return value
	case value.IsNull():
		return cty.NullVal(cty.DynamicPseudoType)
	case ty.IsPrimitiveType():
		return cty.UnknownVal(ty)
	case value.HasMark(marks.Sensitive) || value.HasMark(marks.Ephemeral) || !value.IsKnown():
		return cty.DynamicVal
	}
	value, _ = value.Unmark()
	if isMapping(ty) {
		attributes := value.AsValueMap()
		for name, attribute := range attributes {
			attributes[name] = blank(attribute)
		}
		return cty.ObjectVal(attributes)
	}
	elements := value.AsValueSlice()
	for i, element := range elements {
		elements[i] = blank(element)
	}
	return cty.TupleVal(elements)
}
