package resmon

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Withheld stands in a run's outputs for a value that the daemon did not send.
type Withheld string

const (
	WithheldSecret  Withheld = "[secret]"
	WithheldUnknown Withheld = "[unknown]"
)

// decode gives what encoding/json would, with json.Number for numbers.
func decode(value *pb.Value) any {
	switch kind := value.GetKind().(type) {
	case *pb.Value_NullValue:
		return nil
	case *pb.Value_BoolValue:
		return kind.BoolValue
	case *pb.Value_IntValue:
		return json.Number(strconv.FormatInt(kind.IntValue, 10))
	case *pb.Value_FloatValue:
		// The daemon keeps some big integers as floats, and a big.Int takes no exponent.
		format := byte('g')
		if math.Abs(kind.FloatValue) >= 1 {
			format = 'f'
		}
		return json.Number(strconv.FormatFloat(kind.FloatValue, format, -1, 64))
	case *pb.Value_DecimalValue:
		return json.Number(kind.DecimalValue)
	case *pb.Value_StringValue:
		return kind.StringValue
	case *pb.Value_Resource:
		return kind.Resource
	case *pb.Value_List:
		items := make([]any, len(kind.List.GetItems()))
		for i, item := range kind.List.GetItems() {
			items[i] = decode(item)
		}
		return items
	case *pb.Value_Map:
		return decodeMap(kind.Map.GetEntries())
	case *pb.Value_Secret:
		return decode(kind.Secret)
	case *pb.Value_Unknown:
		return WithheldUnknown
	}
	return WithheldSecret
}

func decodeMap(entries map[string]*pb.Value) Map {
	values := make(Map, len(entries))
	for key, value := range entries {
		values[key] = decode(value)
	}
	return values
}

func decodeInto[T any](value *pb.Value, into *T) error {
	err := convert(decode(value), into)
	if err != nil && contains(value, isSecret) {
		return fmt.Errorf("a secret value does not fit the callback's argument, of type %T", *into)
	}
	return err
}

func isSecret(value *pb.Value) bool  { return value.GetSecret() != nil }
func isUnknown(value *pb.Value) bool { return value.GetUnknown() != nil }

// contains reports whether the value, or any part of it, is wanted.
func contains(value *pb.Value, wanted func(*pb.Value) bool) bool {
	within := func(part *pb.Value) bool { return contains(part, wanted) }
	for _, entry := range value.GetMap().GetEntries() {
		if within(entry) {
			return true
		}
	}
	return wanted(value) ||
		isSecret(value) && within(value.GetSecret()) ||
		slices.ContainsFunc(value.GetList().GetItems(), within)
}
