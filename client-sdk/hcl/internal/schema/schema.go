// Package schema describes the blocks that providers take.
package schema

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// An Object is a resource, a provider's settings, or a part of either whose attributes have rules.
type Object struct {
	Attributes map[string]*Attribute
	Type       cty.Type
	// sensitive is true if any attribute is, however deep.
	sensitive bool
}

type Attribute struct {
	Type cty.Type
	// Nested is set if it holds objects with rules of their own, as Nesting says.
	Nested  *Object
	Nesting pb.Nesting
	// Block is true if those objects are written as blocks. A Most of 0 is no limit.
	Block                        bool
	Fewest, Most                 int
	Required, Computed, ReadOnly bool
	Sensitive, WriteOnly         bool
}

// NewObject works out the type.
func NewObject(attributes map[string]*Attribute) *Object {
	object, types := &Object{Attributes: attributes}, make(map[string]cty.Type, len(attributes))
	for name, attribute := range attributes {
		types[name] = attribute.Type
		object.sensitive = object.sensitive || attribute.Sensitive || attribute.Nested != nil && attribute.Nested.sensitive
	}
	object.Type = cty.Object(types)
	return object
}

func readObject(described []*pb.Attribute) (*Object, error) {
	attributes := make(map[string]*Attribute, len(described))
	for _, d := range described {
		attribute := &Attribute{
			Nesting: d.Nesting, Block: d.Block, Fewest: int(d.Fewest), Most: int(d.Most),
			Required: d.Required, Computed: d.Computed, ReadOnly: d.ReadOnly, Sensitive: d.Sensitive, WriteOnly: d.WriteOnly,
		}
		var err error
		if d.Nesting == pb.Nesting_NESTING_UNSPECIFIED {
			attribute.Type, err = ctyjson.UnmarshalType([]byte(d.Type))
		} else if attribute.Nested, err = readObject(d.Attributes); err == nil {
			attribute.Type = Holding(d.Nesting, attribute.Nested.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.Name, err)
		}
		attributes[d.Name] = attribute
	}
	return NewObject(attributes), nil
}

// Holding is the type of what holds objects of a type.
func Holding(nesting pb.Nesting, object cty.Type) cty.Type {
	switch nesting {
	case pb.Nesting_NESTING_LIST:
		return cty.List(object)
	case pb.Nesting_NESTING_SET:
		return cty.Set(object)
	case pb.Nesting_NESTING_MAP:
		return cty.Map(object)
	}
	return object
}

// Single reports whether the attribute holds one object, and no collection of them.
func (a *Attribute) Single() bool {
	return a.Nesting == pb.Nesting_NESTING_SINGLE || a.Nesting == pb.Nesting_NESTING_GROUP
}

// ArgumentType is what an argument is converted to. Nested objects may leave out what is not required.
func (a *Attribute) ArgumentType() cty.Type {
	if a.Nested == nil {
		return a.Type
	}
	types := make(map[string]cty.Type, len(a.Nested.Attributes))
	var optional []string
	for name, attribute := range a.Nested.Attributes {
		types[name] = attribute.ArgumentType()
		if !attribute.Required {
			optional = append(optional, name)
		}
	}
	return Holding(a.Nesting, cty.ObjectWithOptionalAttrs(types, optional))
}

// AsBlocks describes a list or set of plain objects as blocks. Old providers allow both ways to write
// one. It is nil for any other attribute.
func (a *Attribute) AsBlocks() *Attribute {
	if a.Nested != nil || !a.Type.IsListType() && !a.Type.IsSetType() || !a.Type.ElementType().IsObjectType() {
		return nil
	}
	attributes := map[string]*Attribute{}
	for name, t := range a.Type.ElementType().AttributeTypes() {
		attributes[name] = &Attribute{Type: t}
	}
	return &Attribute{Type: a.Type, Nested: NewObject(attributes), Nesting: pb.Nesting_NESTING_LIST, Block: true}
}
