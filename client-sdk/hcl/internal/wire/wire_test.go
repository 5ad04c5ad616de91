package wire

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/proto"

	"resmon.invalid/hcl/internal/schema"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

var keys = []string{"a", "b.c", `q"`, "0", "é", "*", ""}

func someType(r *rand.Rand, depth int) cty.Type {
	switch kind := r.IntN(3 + 5*min(depth, 1)); kind {
	case 0, 1, 2:
		return []cty.Type{cty.String, cty.Number, cty.Bool}[kind]
	case 3, 4, 5:
		return []func(cty.Type) cty.Type{cty.List, cty.Set, cty.Map}[kind-3](someType(r, depth-1))
	case 6:
		return cty.Tuple([]cty.Type{someType(r, depth-1), someType(r, depth-1)})
	}
	return cty.Object(map[string]cty.Type{keys[r.IntN(len(keys))]: someType(r, depth-1)})
}

func someValue(r *rand.Rand, t cty.Type) cty.Value {
	switch empty := r.IntN(4) == 0; {
	case r.IntN(8) == 0:
		return cty.NullVal(t)
	case t == cty.String:
		return cty.StringVal(keys[r.IntN(len(keys))])
	case t == cty.Bool:
		return cty.BoolVal(empty)
	case t == cty.Number:
		numbers := []string{"0", "-7", "0.1", "1e30", "9223372036854775808", "0.12345678901234567890123", "1e-40"}
		return cty.MustParseNumberVal(numbers[r.IntN(len(numbers))])
	case t.IsListType() && empty:
		return cty.ListValEmpty(t.ElementType())
	case t.IsListType():
		return cty.ListVal([]cty.Value{someValue(r, t.ElementType()), someValue(r, t.ElementType())})
	case t.IsSetType():
		return cty.SetVal([]cty.Value{someValue(r, t.ElementType()), someValue(r, t.ElementType())})
	case t.IsMapType() && empty:
		return cty.MapValEmpty(t.ElementType())
	case t.IsMapType():
		return cty.MapVal(map[string]cty.Value{keys[r.IntN(len(keys))]: someValue(r, t.ElementType())})
	case t.IsTupleType():
		return cty.TupleVal([]cty.Value{someValue(r, t.TupleElementType(0)), someValue(r, t.TupleElementType(1))})
	}
	attributes := map[string]cty.Value{}
	for name, inner := range t.AttributeTypes() {
		attributes[name] = someValue(r, inner)
	}
	return cty.ObjectVal(attributes)
}

func TestValuesComeBackWithTheirTypes(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		fixed := someType(r, 3)
		object := schema.NewObject(map[string]*schema.Attribute{
			"fixed": {Type: fixed}, "open": {Type: cty.DynamicPseudoType}, "opens": {Type: cty.Map(cty.DynamicPseudoType)},
		})
		given := cty.ObjectVal(map[string]cty.Value{
			"fixed": someValue(r, fixed),
			"open":  someValue(r, someType(r, 3)),
			"opens": cty.MapVal(map[string]cty.Value{keys[r.IntN(len(keys))]: someValue(r, someType(r, 2))}),
		})
		inputs, err := (&Encoder{MaxDepth: 10}).Arguments(given, object)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		// Plain expressions and values have the same encoding.
		bytes, _ := proto.Marshal(Map(inputs))
		outputs := new(pb.Value)
		if err := proto.Unmarshal(bytes, outputs); err != nil {
			t.Fatal(err)
		}
		if back := (Decoder{}).Outputs(outputs, object.Type); !back.RawEquals(given) {
			t.Fatalf("seed %d: %#v came back as %#v", seed, given, back)
		}
	}
}

func TestNumbersThatCannotBeWrittenAreRefused(t *testing.T) {
	for _, number := range []cty.Value{cty.PositiveInfinity, cty.MustParseNumberVal("1e100000000"), cty.MustParseNumberVal("1e-100000000")} {
		if _, err := (&Encoder{MaxDepth: 10}).Value(number); err == nil {
			t.Errorf("a number with the exponent %d was taken", number.AsBigFloat().MantExp(nil))
		}
	}
}

func ExamplePath_String() {
	fmt.Println(Path{cty.StringVal("rules"), cty.Zero, cty.StringVal("a.b"), cty.StringVal("port")})
	// Output: rules[0]["a.b"].port
}
