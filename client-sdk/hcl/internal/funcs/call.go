package funcs

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// A builtin is one function, without what all have in common: limits, foreign marks, and keeping
// secrets out of errors.
type builtin struct {
	general function.Function
	// quick, if set, answers the usual calls without looking inside the arguments' elements. It
	// places all marks itself. What it declines goes to general.
	quick func(args []cty.Value) (cty.Value, bool)
	// estimate, if set, says about how many bytes general would build. It may stop counting past
	// the limit. The arguments have no marks, and none is null or unknown as a whole, except those
	// that the function allows to be.
	estimate func(args []cty.Value, limit int) float64
	// measured is for results that are cheap enough to build first, and are not one string or number.
	measured bool
	// unifies is for a function that seeks one type for its arguments, or for their elements.
	unifies bool
}

// cty walks the whole of every argument several times per call, which makes lookup in a loop
// quadratic, and never ends on a value that doubles itself sixty times. So an argument travels in a
// box, which cty does not open.
var boxType = cty.CapsuleWithOps("argument", reflect.TypeFor[cty.Value](), &cty.CapsuleOps{
	ExtensionData: func(key any) any {
		if key != customdecode.CustomExpressionDecoder {
			return nil
		}
		return evaluateIntoBox
	},
})

var evaluateIntoBox customdecode.CustomExpressionDecoderFunc

// Set here because the type and its decoder refer to each other.
func init() {
	evaluateIntoBox = func(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		value, diags := expr.Value(ctx)
		return cty.CapsuleVal(boxType, &value), diags
	}
}

func boxed(param function.Parameter) function.Parameter {
	if customdecode.CustomExpressionDecoderForType(param.Type) != nil {
		return param
	}
	return function.Parameter{Name: param.Name, Type: boxType, AllowMarked: true}
}

// function makes the builtin callable from HCL.
func (b builtin) function(limit limit) function.Function {
	call := caller{builtin: b, params: b.general.Params(), rest: b.general.VarParam(), limit: limit}
	spec := &function.Spec{Type: function.StaticReturnType(cty.DynamicPseudoType)}
	for _, param := range call.params {
		spec.Params = append(spec.Params, boxed(param))
	}
	if call.rest != nil {
		spec.VarParam = new(boxed(*call.rest))
	}
	spec.Impl = func(boxes []cty.Value, _ cty.Type) (cty.Value, error) {
		args := make([]cty.Value, len(boxes))
		for i, box := range boxes {
			args[i] = box
			if box.Type() == boxType {
				args[i] = *box.EncapsulatedValue().(*cty.Value)
			}
		}
		return call.call(args)
	}
	return function.New(spec)
}

type caller struct {
	builtin
	params []function.Parameter
	rest   *function.Parameter
	limit  limit
}

func (c caller) param(i int) function.Parameter {
	if i < len(c.params) {
		return c.params[i]
	}
	return *c.rest
}

func (c caller) call(args []cty.Value) (cty.Value, error) {
	if c.quick != nil {
		if result, ok := c.quick(args); ok {
			return result, nil
		}
	}
	for _, arg := range args {
		if _, err := c.limit.survey(arg); err != nil {
			return cty.NilVal, err
		}
	}
	result, err := c.callGeneral(args)
	if err != nil {
		return cty.NilVal, withoutSecrets(err, args, c.callGeneral)
	}
	if !result.IsKnown() {
		return result.WithMarks(foreignWithin(args...)), nil
	}
	return result.WithMarks(foreignOn(args...)), nil
}

func (c caller) callGeneral(given []cty.Value) (result cty.Value, err error) {
	// The libraries panic on some arguments, such as those of pow(-1, 0.5).
	defer func() {
		if cause := recover(); cause != nil {
			err = function.PanicError{Value: cause}
		}
		if panicked, ok := errors.AsType[function.PanicError](err); ok {
			err = fmt.Errorf("there is no result for these arguments (%v)", panicked.Value)
		}
	}()

	args := make([]cty.Value, len(given))
	for i, arg := range given {
		if args[i], err = Convert(arg, c.param(i).Type); err != nil {
			if c.param(i).Type.IsCollectionType() && hasUntypedUnknown(arg) {
				return cty.DynamicVal, nil
			}
			return cty.NilVal, function.NewArgError(i, err)
		}
		// A short string can name a number with a billion digits.
		if args[i].Type() == cty.Number {
			if err := c.limit.measure(args[i]); err != nil {
				return cty.NilVal, err
			}
		}
	}
	if err := c.checkEstimate(args); err != nil {
		return cty.NilVal, err
	}
	if result, err = c.general.Call(args); err != nil {
		if c.unifies && slices.ContainsFunc(args, hasUntypedUnknown) {
			return cty.DynamicVal, nil
		}
		return cty.NilVal, err
	}
	if c.measured || result.Type().IsPrimitiveType() {
		return result, c.limit.measure(result)
	}
	return result, nil
}

// hasUntypedUnknown reports whether it is too early to say that a value does not convert. cty finds
// no common type for an object and an unknown of no type, though the unknown may be just such an
// object. If that were an error, try would take its fallback.
func hasUntypedUnknown(value cty.Value) bool {
	return !walk(value, "", func(_ string, part cty.Value) bool {
		return part.IsKnown() || !part.Type().HasDynamicTypes()
	})
}

func (c caller) checkEstimate(args []cty.Value) error {
	if c.estimate == nil || c.limit == 0 {
		return nil
	}
	plain := make([]cty.Value, len(args))
	for i, arg := range args {
		param := c.param(i)
		if arg.IsNull() && !param.AllowNull || !arg.IsKnown() && !param.AllowUnknown {
			return nil
		}
		plain[i], _ = arg.UnmarkDeep()
	}
	return c.limit.check(c.estimate(plain, int(c.limit)))
}
