package funcs

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
)

type body func(args []cty.Value) (cty.Value, error)

// define makes a function whose result has one type and is never null. Unless a parameter allows
// more, the body gets arguments that are known, not null, and without marks.
func define(result cty.Type, run body, params ...function.Parameter) builtin {
	return builtin{general: function.New(specify(result, run, params...))}
}

// defineNullable is define for a function whose unknown result may turn out null.
func defineNullable(result cty.Type, run body, params ...function.Parameter) builtin {
	spec := specify(result, run, params...)
	spec.RefineResult = nil
	return builtin{general: function.New(spec)}
}

// defineVariadic is define where the last parameter takes any number of arguments.
func defineVariadic(result cty.Type, run body, params ...function.Parameter) builtin {
	last := len(params) - 1
	spec := specify(result, run, params[:last]...)
	spec.VarParam = &params[last]
	return builtin{general: function.New(spec)}
}

// defineText makes a function from one string to another.
func defineText(name string, run func(string) (string, error)) builtin {
	return define(cty.String, func(args []cty.Value) (cty.Value, error) {
		result, err := run(args[0].AsString())
		if err != nil {
			return cty.NilVal, argumentError(0, err)
		}
		return cty.StringVal(result), nil
	}, text(name))
}

func specify(result cty.Type, run body, params ...function.Parameter) *function.Spec {
	return &function.Spec{
		Params:       params,
		Type:         function.StaticReturnType(result),
		RefineResult: notNull,
		Impl:         func(args []cty.Value, _ cty.Type) (cty.Value, error) { return run(args) },
	}
}

func notNull(result *cty.RefinementBuilder) *cty.RefinementBuilder {
	return result.NotNull()
}

// argumentError blames an argument. A limit's error stays as it is, since ArgError would hide it.
func argumentError(index int, err error) error {
	if _, ok := asLimit(err); ok {
		return err
	}
	return function.NewArgError(index, err)
}

func param(name string, ty cty.Type) function.Parameter {
	return function.Parameter{Name: name, Type: ty}
}

func text(name string) function.Parameter {
	return param(name, cty.String)
}

// anything is a parameter that reaches the body whatever it is: null, unknown or marked.
func anything(name string) function.Parameter {
	return function.Parameter{
		Name: name, Type: cty.DynamicPseudoType,
		AllowNull: true, AllowUnknown: true, AllowMarked: true, AllowDynamicType: true,
	}
}

func wholeNumber(args []cty.Value, index int) (int, error) {
	var number int
	if err := gocty.FromCtyValue(args[index], &number); err != nil {
		return 0, function.NewArgError(index, err)
	}
	return number, nil
}

// present reports whether there is something to look at: the value is neither unknown nor null.
func present(value cty.Value) bool {
	return value.IsKnown() && !value.IsNull()
}

func isSequence(ty cty.Type) bool {
	return ty.IsListType() || ty.IsSetType() || ty.IsTupleType()
}

func isMapping(ty cty.Type) bool {
	return ty.IsMapType() || ty.IsObjectType()
}

func listOf(element cty.Type, elements []cty.Value) cty.Value {
	if len(elements) == 0 {
		return cty.ListValEmpty(element)
	}
	return cty.ListVal(elements)
}
