package wire

import (
	"maps"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"resmon.invalid/hcl/internal/marks"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// A Decoder gives values their types back. It never fails: a value that was stored under an older
// schema keeps the shape that it has.
type Decoder struct {
	// KeepSecrets makes them sensitive.
	KeepSecrets bool
	types       map[string]*pb.Value
}

// Outputs decodes an object that may have the output TypesKey.
func (d Decoder) Outputs(outputs *pb.Value, t cty.Type) cty.Value {
	d.types = Revealed(Revealed(outputs).GetMap().GetEntries()[TypesKey]).GetMap().GetEntries()
	return d.decode(outputs, t, nil)
}

// Value decodes one that stands alone.
func (d Decoder) Value(value *pb.Value, t cty.Type) cty.Value { return d.decode(value, t, nil) }

// Revealed is what is inside a secret, or the value itself.
func Revealed(value *pb.Value) *pb.Value {
	for value.GetSecret() != nil {
		value = value.GetSecret()
	}
	return value
}

// ReadType reads what Type has written. It leaves the type open if it cannot.
func ReadType(value *pb.Value) cty.Type {
	t, err := ctyjson.UnmarshalType([]byte(Revealed(value).GetStringValue()))
	if err != nil {
		return cty.DynamicPseudoType
	}
	return t
}

func (d Decoder) decode(value *pb.Value, t cty.Type, path Path) cty.Value {
	if t == cty.DynamicPseudoType && d.types != nil {
		if told := d.types[path.String()]; told != nil {
			t = ReadType(told)
		}
		d.types = nil
	}
	switch kind := value.GetKind().(type) {
	case *pb.Value_Secret:
		inner := d.decode(kind.Secret, t, path)
		if d.KeepSecrets {
			return inner.Mark(marks.Sensitive)
		}
		return inner
	case *pb.Value_Unknown:
		return cty.UnknownVal(t)
	case *pb.Value_BoolValue:
		return conform(cty.BoolVal(kind.BoolValue), t)
	case *pb.Value_IntValue:
		return conform(cty.NumberIntVal(kind.IntValue), t)
	case *pb.Value_FloatValue:
		return number(strconv.FormatFloat(kind.FloatValue, 'g', -1, 64), t)
	case *pb.Value_DecimalValue:
		return number(kind.DecimalValue, t)
	case *pb.Value_StringValue:
		return conform(cty.StringVal(kind.StringValue), t)
	case *pb.Value_Resource:
		return conform(cty.StringVal(kind.Resource), t)
	case *pb.Value_List:
		return d.list(kind.List.Items, t, path)
	case *pb.Value_Map:
		return d.object(kind.Map.Entries, t, path)
	}
	return cty.NullVal(t)
}

func number(text string, t cty.Type) cty.Value {
	value, err := cty.ParseNumberVal(text)
	if err != nil {
		return cty.StringVal(text)
	}
	return conform(value, t)
}

func conform(value cty.Value, t cty.Type) cty.Value {
	if t.IsPrimitiveType() && value.Type() != t {
		if converted, err := convert.Convert(value, t); err == nil {
			return converted
		}
	}
	return value
}

func (d Decoder) part(value *pb.Value, t cty.Type, path Path, key cty.Value) cty.Value {
	if d.types != nil {
		path = path.To(key)
	}
	return d.decode(value, partType(t, key), path)
}

func (d Decoder) list(encoded []*pb.Value, t cty.Type, path Path) cty.Value {
	items := make([]cty.Value, len(encoded))
	for at, item := range encoded {
		items[at] = d.part(item, t, path, cty.NumberIntVal(int64(at)))
	}
	switch {
	case t.IsListType() && len(items) == 0:
		return cty.ListValEmpty(t.ElementType())
	case t.IsSetType() && len(items) == 0:
		return cty.SetValEmpty(t.ElementType())
	case t.IsListType() && cty.CanListVal(items):
		return cty.ListVal(items)
	case t.IsSetType() && cty.CanSetVal(items):
		return cty.SetVal(items)
	}
	return cty.TupleVal(items)
}

func (d Decoder) object(encoded map[string]*pb.Value, t cty.Type, path Path) cty.Value {
	names := maps.Keys(encoded)
	if t.IsObjectType() {
		names = maps.Keys(t.AttributeTypes())
	}
	parts := make(map[string]cty.Value, len(encoded))
	for name := range names {
		parts[name] = d.part(encoded[name], t, path, cty.StringVal(name))
	}
	switch {
	case t.IsMapType() && len(parts) == 0:
		return cty.MapValEmpty(t.ElementType())
	case t.IsMapType() && cty.CanMapVal(parts):
		return cty.MapVal(parts)
	}
	return cty.ObjectVal(parts)
}
