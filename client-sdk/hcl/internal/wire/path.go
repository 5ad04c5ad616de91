// Package wire turns values into the protocol's, and back.
package wire

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// TypesKey is the input or output that gives the types which a schema leaves open.
const TypesKey = "__types"

// A Path has a known string or number for each step.
type Path []cty.Value

// To leaves the receiver as it is.
func (p Path) To(key cty.Value) Path { return append(p[:len(p):len(p)], key) }

var plainKey = regexp.MustCompile(`^[\pL\pN_#-]+$`)

// String is the daemon's notation: `rules[0].port`, `tags["a.b"]`.
func (p Path) String() string {
	var out strings.Builder
	for at, key := range p {
		switch {
		case key.Type() == cty.Number:
			out.WriteString("[" + key.AsBigFloat().Text('f', 0) + "]")
		case !plainKey.MatchString(key.AsString()):
			out.WriteString("[" + quote(key.AsString()) + "]")
		case at > 0:
			out.WriteString("." + key.AsString())
		default:
			out.WriteString(key.AsString())
		}
	}
	return out.String()
}

func quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)
	return strings.TrimSpace(out.String())
}

// Reference reads the path in a resource's outputs, or null if they lack it.
func (p Path) Reference(resource string) *pb.Reference {
	reference := &pb.Reference{Resource: resource, Optional: true}
	for _, key := range p {
		segment := new(pb.PathSegment)
		if index, ok := keyIndex(key); ok {
			segment.Kind = &pb.PathSegment_Index{Index: uint32(index)}
		} else {
			segment.Kind = &pb.PathSegment_Key{Key: key.AsString()}
		}
		reference.Path = append(reference.Path, segment)
	}
	return reference
}

func keyIndex(key cty.Value) (address.Index, bool) {
	parsed, _ := address.KeyOf(key)
	index, ok := parsed.(address.Index)
	return index, ok
}

// Step finds the part of a type that a key leads to, and puts the key in the form that the type takes.
func Step(t cty.Type, key cty.Value) (part cty.Type, normal cty.Value, ok bool) {
	parsed, valid := address.KeyOf(key)
	index, isIndex := parsed.(address.Index)
	switch {
	case !valid:
		return t, key, false
	case t == cty.DynamicPseudoType:
		return t, key, true
	case t.IsListType():
		return t.ElementType(), key, isIndex
	case t.IsTupleType() && isIndex && int(index) < t.Length():
		return t.TupleElementType(int(index)), key, true
	case isIndex:
		key = cty.StringVal(key.AsBigFloat().Text('f', 0))
	}
	switch {
	case t.IsMapType():
		return t.ElementType(), key, true
	case t.IsObjectType() && t.HasAttribute(key.AsString()):
		return t.AttributeType(key.AsString()), key, true
	}
	return t, key, false
}

// partType is Step for walking a value, where a set's items have places too.
func partType(t cty.Type, key cty.Value) cty.Type {
	if t.IsCollectionType() {
		return t.ElementType()
	}
	if part, _, ok := Step(t, key); ok {
		return part
	}
	return cty.DynamicPseudoType
}
