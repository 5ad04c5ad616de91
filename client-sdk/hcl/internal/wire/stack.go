package wire

import (
	"github.com/zclconf/go-cty/cty"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// StackOutputs decodes the outputs in an answer about another stack. Each is as known as it came, and
// the whole is unknown only if their names are.
func StackOutputs(answer *pb.Value) cty.Value {
	all := Revealed(Revealed(answer).GetMap().GetEntries()["outputs"])
	if Revealed(answer).GetUnknown() != nil || all.GetUnknown() != nil {
		return cty.DynamicVal
	}
	encoded := all.GetMap().GetEntries()
	types := Revealed(encoded[TypesKey]).GetMap().GetEntries()
	outputs := map[string]cty.Value{}
	for name, value := range encoded {
		if name == TypesKey {
			continue
		}
		output := Decoder{KeepSecrets: true}.Value(value, ReadType(types[name]))
		if Revealed(types[name]).GetUnknown() != nil && !output.IsWhollyKnown() {
			output = withoutPossibleSets(output)
		}
		outputs[name] = output
	}
	return cty.ObjectVal(outputs)
}

// withoutPossibleSets is for a value whose type is yet to be settled. Any known list in it may turn
// out to be a set, and for_each would refuse the tuple that stands for it.
func withoutPossibleSets(value cty.Value) cty.Value {
	value, _ = cty.Transform(value, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.Type().IsTupleType() && part.IsWhollyKnown() {
			_, marked := part.UnmarkDeep()
			return cty.DynamicVal.WithMarks(marked), nil
		}
		return part, nil
	})
	return value
}
