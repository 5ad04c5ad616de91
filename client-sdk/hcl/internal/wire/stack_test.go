package wire

import (
	"testing"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/marks"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

func answered(e *pb.Expression) *pb.Value {
	switch kind := e.Kind.(type) {
	case *pb.Expression_Secret:
		return &pb.Value{Kind: &pb.Value_Secret{Secret: answered(kind.Secret)}}
	case *pb.Expression_Unknown:
		return &pb.Value{Kind: &pb.Value_Unknown{Unknown: kind.Unknown}}
	case *pb.Expression_List:
		list := new(pb.ValueList)
		for _, item := range kind.List.Items {
			list.Items = append(list.Items, answered(item))
		}
		return &pb.Value{Kind: &pb.Value_List{List: list}}
	case *pb.Expression_Map:
		entries := map[string]*pb.Value{}
		for key, entry := range kind.Map.Entries {
			entries[key] = answered(entry)
		}
		return &pb.Value{Kind: &pb.Value_Map{Map: &pb.ValueMap{Entries: entries}}}
	}
	return &pb.Value{Kind: &pb.Value_StringValue{StringValue: e.GetStringValue()}}
}

func TestPlannedOutputsAreEachAsKnownAsTheyWereExported(t *testing.T) {
	type values = map[string]cty.Value
	type entries = map[string]*pb.Expression
	a, later := cty.StringVal("a"), cty.UnknownVal(cty.String)
	set := cty.SetVal([]cty.Value{a})
	exported := values{
		"set": set, "later": later, "secret": later.Mark(marks.Sensitive), "list": cty.ListVal([]cty.Value{a, later}),
		"open": cty.ObjectVal(values{"known": a, "set": set, "any": cty.DynamicVal}),
	}
	outputs, types := entries{}, entries{}
	for name, value := range exported {
		outputs[name], _ = (&Encoder{MaxDepth: 9}).Value(value)
		types[name] = Type(value)
	}
	check := func(got, want cty.Value) {
		t.Helper()
		if !got.RawEquals(want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
	read := func(outputs *pb.Expression) cty.Value {
		return StackOutputs(answered(Map(entries{"outputs": outputs})))
	}

	untyped := cty.ObjectVal(values{
		"set": cty.TupleVal([]cty.Value{a}), "later": cty.DynamicVal, "secret": cty.DynamicVal.Mark(marks.Sensitive),
		"list": cty.TupleVal([]cty.Value{a, cty.DynamicVal}),
		"open": cty.ObjectVal(values{"known": a, "set": cty.TupleVal([]cty.Value{a}), "any": cty.DynamicVal}),
	})
	check(read(Map(outputs)), untyped)
	outputs[TypesKey] = secret(unknown())
	check(read(Map(outputs)), untyped)

	outputs[TypesKey] = Map(types)
	exported["open"] = cty.ObjectVal(values{"known": a, "set": cty.DynamicVal, "any": cty.DynamicVal})
	check(read(Map(outputs)), cty.ObjectVal(exported))

	check(read(unknown()), cty.DynamicVal)
	check(StackOutputs(answered(unknown())), cty.DynamicVal)
}
