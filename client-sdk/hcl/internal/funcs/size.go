package funcs

import (
	"math"

	"github.com/zclconf/go-cty/cty"
)

// partBytes is what a value costs besides its text: about what separates it from the next in JSON.
const partBytes = 4

// Size says about how many bytes the value would take if written out. It stops as soon as that is
// more than the limit, so its time is bounded even if the value holds one part a billion times.
func Size(value cty.Value, limit int) int {
	size := 0
	walk(value, "", func(key string, part cty.Value) bool {
		size += partBytes + len(key)
		switch {
		case !present(part):
		case part.Type() == cty.String:
			size += len(part.AsString())
		case part.Type() == cty.Number:
			size += numberBytes(part)
		}
		return size <= limit
	})
	return size
}

// numberBytes is about how long the number is in decimal, where no exponent is ever used.
func numberBytes(number cty.Value) int {
	bits := math.Abs(float64(number.AsBigFloat().MantExp(nil)))
	return int(min(digitBytes(bits*math.Ln2/math.Ln10), math.MaxInt/2))
}

// digitBytes charges a very long number extra, since reading or writing it takes quadratic time.
func digitBytes(digits float64) float64 {
	return digits * max(1, digits/100)
}

// walk visits the value and its parts, without their own marks and in no order, until visit returns
// false. Unlike cty.Walk, it builds no paths and does not sort attributes.
func walk(value cty.Value, key string, visit func(key string, part cty.Value) bool) bool {
	if value == cty.NilVal {
		return true
	}
	value, _ = value.Unmark()
	if !visit(key, value) {
		return false
	}
	ty := value.Type()
	switch {
	case !present(value):
	case ty.IsObjectType():
		for name := range ty.AttributeTypes() {
			if !walk(value.GetAttr(name), name, visit) {
				return false
			}
		}
	case ty.IsMapType():
		for name, element := range value.Elements() {
			if !walk(element, name.AsString(), visit) {
				return false
			}
		}
	case isSequence(ty):
		for _, element := range value.Elements() {
			if !walk(element, "", visit) {
				return false
			}
		}
	}
	return true
}
