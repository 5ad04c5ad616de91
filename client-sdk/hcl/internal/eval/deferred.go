package eval

import (
	"errors"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/expr"
)

// deferredFunctions has deferred(value, initial), which means more in a trial than just its value.
func deferredFunctions(trial *Trial) map[string]function.Function {
	anything := func(name string) function.Parameter {
		return function.Parameter{Name: name, Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true}
	}
	initial := anything("initial")
	return map[string]function.Function{"deferred": function.New(&function.Spec{
		Params:   []function.Parameter{anything("value")},
		VarParam: &initial,
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(arguments []cty.Value, _ cty.Type) (cty.Value, error) {
			if len(arguments) > 2 {
				return cty.NilVal, errors.New("it takes a value, and the one to start from")
			}
			return trial.deferred(arguments[0], append(arguments, cty.NullVal(cty.DynamicPseudoType))[1]), nil
		},
	})}
}

func (t *Trial) deferred(value, initial cty.Value) cty.Value {
	switch {
	case t == nil || !waiting(value):
		return value
	case t != t.discovery:
		return initial
	}
	_, all := value.UnmarkDeep()
	_, kept := initial.UnmarkDeep()
	link := cty.DynamicVal.WithMarks(kept)
	for mark := range all {
		if read, ok := mark.(expr.Read); ok {
			mark = expr.Read{Place: read.Place, Deferred: true}
		}
		link = link.Mark(mark)
	}
	return link
}

func waiting(value cty.Value) bool { return !value.IsWhollyKnown() && len(expr.Reads(value)) > 0 }
