package wire

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"google.golang.org/protobuf/proto"

	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/schema"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// An Encoder encodes one block's arguments, or one value.
type Encoder struct {
	MaxDepth int
	// Stored is true if only write-only attributes may be ephemeral.
	Stored bool
	// HideEphemeral sends their values as unknown. They differ from pass to pass, and a saved plan
	// binds all that is known.
	HideEphemeral bool
	// Computed gives the expression for a part that reads a cycle.
	Computed func(path Path, part cty.Value, typeOnly bool) *pb.Expression

	// Ephemeral has the paths of the ephemeral parts that it has met.
	Ephemeral []string
	types     map[string]*pb.Expression
	err       error
}

// An Error is about one part of a value.
type Error struct {
	Path Path
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }

// A spot is where in a block a value is, and what the schema says of that.
type spot struct {
	path Path
	// wanted is cty.NilType inside a value of no fixed type.
	wanted cty.Type
	// object describes the value or, with items, its items.
	object    *schema.Object
	items     bool
	writeOnly bool
}

func (s spot) to(key cty.Value) spot {
	next := spot{path: s.path.To(key), writeOnly: s.writeOnly}
	if s.wanted != cty.NilType && s.wanted != cty.DynamicPseudoType {
		next.wanted = partType(s.wanted, key)
	}
	if s.items {
		next.object = s.object
	} else if s.object != nil {
		attribute := s.object.Attributes[key.AsString()]
		next.object, next.items = attribute.Nested, attribute.Nested != nil && !attribute.Single()
		next.writeOnly = s.writeOnly || attribute.WriteOnly
	}
	return next
}

// Arguments encodes a block's, as inputs.
func (e *Encoder) Arguments(arguments cty.Value, object *schema.Object) (map[string]*pb.Expression, error) {
	inputs := e.encode(arguments, spot{wanted: object.Type, object: object}).GetMap().GetEntries()
	if len(e.types) > 0 {
		inputs[TypesKey] = Map(e.types)
	}
	return inputs, e.err
}

// Part encodes what Arguments would, for one path in them.
func (e *Encoder) Part(part cty.Value, object *schema.Object, path Path) (*pb.Expression, error) {
	at := spot{wanted: object.Type, object: object}
	for _, key := range path {
		at = at.to(key)
	}
	encoded := e.encode(part, at)
	return encoded, e.err
}

// Value encodes one that has no schema.
func (e *Encoder) Value(value cty.Value) (*pb.Expression, error) {
	encoded := e.encode(value, spot{})
	return encoded, e.err
}

func (e *Encoder) fail(at spot, err error) *pb.Expression {
	if e.err == nil {
		e.err = &Error{at.path, err}
	}
	return null()
}

func (e *Encoder) encode(marked cty.Value, at spot) *pb.Expression {
	if len(at.path) > e.MaxDepth {
		return e.fail(at, fmt.Errorf("it is nested more than %d deep, which is the daemon's --max-depth", e.MaxDepth))
	}
	if at.wanted == cty.DynamicPseudoType && !at.writeOnly {
		e.noteType(marked, at)
	}
	if !marked.IsMarked() {
		return e.bare(marked, at)
	}
	ephemeral := marked.HasMark(marks.Ephemeral)
	if ephemeral && e.Stored && !at.writeOnly {
		return e.fail(at, errors.New("it is stored in the state, so it cannot be ephemeral"))
	} else if ephemeral {
		e.Ephemeral = append(e.Ephemeral, at.path.String())
	}
	var encoded *pb.Expression
	switch value, _ := marked.Unmark(); {
	case ephemeral && e.HideEphemeral && !value.IsNull():
		encoded = unknown()
	case e.Computed != nil && hasRead(marked) && !value.IsWhollyKnown():
		encoded = e.Computed(at.path, marked, false)
	default:
		encoded = e.bare(value, at)
	}
	if ephemeral || marked.HasMark(marks.Sensitive) {
		return secret(encoded)
	}
	return encoded
}

func hasRead(value cty.Value) bool {
	for range cty.ValueMarksOfType[expr.Read](value) {
		return true
	}
	return false
}

// noteType notes even a type that the daemon would infer, so that a preview's inputs and its apply's
// have the same shape.
func (e *Encoder) noteType(value cty.Value, at spot) {
	encoded := Type(value)
	if encoded.GetUnknown() != nil && e.Computed != nil && len(expr.Reads(value)) > 0 {
		encoded = e.Computed(at.path, value, true)
	}
	if e.types == nil {
		e.types = map[string]*pb.Expression{}
	}
	e.types[at.path.String()] = encoded
}

// Type is a value's, in Terraform's JSON notation. It is unknown while some of it may yet be settled.
func Type(value cty.Value) *pb.Expression {
	if value.Type().HasDynamicTypes() && !value.IsWhollyKnown() {
		return unknown()
	}
	text, _ := value.Type().MarshalJSON()
	return Text(string(text))
}

func (e *Encoder) bare(value cty.Value, at spot) *pb.Expression {
	switch t := value.Type(); {
	case !value.IsKnown():
		return unknown()
	case value.IsNull():
		return null()
	case t == cty.Bool:
		return &pb.Expression{Kind: &pb.Expression_BoolValue{BoolValue: value.True()}}
	case t == cty.Number:
		return e.number(value.AsBigFloat(), at)
	case t == cty.String && !utf8.ValidString(value.AsString()):
		return e.fail(at, errors.New("it is not valid UTF-8"))
	case t == cty.String:
		return Text(value.AsString())
	case t.IsObjectType() || t.IsMapType():
		entries := make(map[string]*pb.Expression, value.LengthInt())
		for key, part := range value.Elements() {
			if inner := at.to(key); at.object == nil || at.items || !unset(part, inner) {
				entries[key.AsString()] = e.encode(part, inner)
			}
		}
		return Map(entries)
	case t.IsSetType() && !value.IsWhollyKnown() && at.wanted == cty.NilType:
		// Unknown items may turn out to be equal.
		return unknown()
	case value.CanIterateElements():
		return List(e.items(value, at)...)
	}
	return e.fail(at, fmt.Errorf("a %s cannot be stored", value.Type().FriendlyName()))
}

// To a provider, a null attribute is one that is not set. A state file also has its type and its mark.
func unset(value cty.Value, at spot) bool {
	typed := at.wanted == cty.DynamicPseudoType && value.Type() != cty.DynamicPseudoType
	return value.IsNull() && !typed && !value.HasMark(marks.Sensitive)
}

func (e *Encoder) items(value cty.Value, at spot) []*pb.Expression {
	items := make([]*pb.Expression, 0, value.LengthInt())
	// Blocks come as a tuple even where they make a set.
	unique := at.wanted.IsSetType() && value.Type().IsTupleType() && value.IsWhollyKnown()
	seen := map[string]bool{}
	for _, part := range value.Elements() {
		item := e.encode(part, at.to(cty.NumberIntVal(int64(len(items)))))
		if unique {
			bytes, _ := proto.MarshalOptions{Deterministic: true}.Marshal(item)
			if seen[string(bytes)] {
				continue
			}
			seen[string(bytes)] = true
		}
		items = append(items, item)
	}
	return items
}

// Writing out a number takes time that grows with the square of its exponent.
const maxExponent = 1 << 16

func (e *Encoder) number(number *big.Float, at spot) *pb.Expression {
	if whole, accuracy := number.Int64(); accuracy == big.Exact {
		return &pb.Expression{Kind: &pb.Expression_IntValue{IntValue: whole}}
	}
	if exponent := number.MantExp(nil); number.IsInf() || max(exponent, -exponent) > maxExponent {
		return e.fail(at, errors.New("the number is too large or too small to store"))
	}
	text := number.Text('f', -1)
	if near, _ := number.Float64(); strconv.FormatFloat(near, 'f', -1, 64) == text && !number.IsInt() {
		return &pb.Expression{Kind: &pb.Expression_FloatValue{FloatValue: near}}
	}
	return &pb.Expression{Kind: &pb.Expression_DecimalValue{DecimalValue: text}}
}
