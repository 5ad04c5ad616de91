package schema

import (
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/marks"
)

// Mark makes a resource's value sensitive where the schema says so, and where its arguments were.
func (o *Object) Mark(value, arguments cty.Value) cty.Value {
	return markLike(o.markSensitive(value), arguments)
}

func (o *Object) markSensitive(value cty.Value) cty.Value {
	if !o.sensitive {
		return value
	}
	return mapParts(value, func(key, part cty.Value) cty.Value {
		switch attribute := o.Attributes[key.AsString()]; {
		case attribute == nil:
			return part
		case attribute.Sensitive:
			return part.Mark(marks.Sensitive)
		case attribute.Nested == nil || !attribute.Nested.sensitive:
			return part
		case attribute.Single():
			return attribute.Nested.markSensitive(part)
		default:
			return mapParts(part, func(_, item cty.Value) cty.Value { return attribute.Nested.markSensitive(item) })
		}
	})
}

func markLike(value, given cty.Value) cty.Value {
	switch {
	case !marks.Within(given, marks.Sensitive):
		return value
	case given.HasMark(marks.Sensitive) || !value.IsKnown() || value.Type().IsSetType():
		return value.Mark(marks.Sensitive)
	}
	given, _ = given.Unmark()
	return mapParts(value, func(key, part cty.Value) cty.Value {
		if like, ok := Part(given, key); ok {
			return markLike(part, like)
		}
		return part
	})
}

// Part is an attribute or element of a known, unmarked value.
func Part(value, key cty.Value) (cty.Value, bool) {
	switch t := value.Type(); {
	case value.IsNull() || !value.IsKnown():
	case t.IsObjectType():
		if key.Type() == cty.String && t.HasAttribute(key.AsString()) {
			return value.GetAttr(key.AsString()), true
		}
	case t.IsMapType() || t.IsListType() || t.IsTupleType():
		if value.HasIndex(key).True() {
			return value.Index(key), true
		}
	}
	return cty.NilVal, false
}

// mapParts rebuilds an object or collection from its parts, which must keep their types.
func mapParts(marked cty.Value, change func(key, part cty.Value) cty.Value) cty.Value {
	value, kept := marked.Unmark()
	if value.IsNull() || !value.IsKnown() || !value.CanIterateElements() || value.LengthInt() == 0 {
		return marked
	}
	var items []cty.Value
	named := map[string]cty.Value{}
	t := value.Type()
	for key, part := range value.Elements() {
		if t.IsObjectType() || t.IsMapType() {
			named[key.AsString()] = change(key, part)
		} else {
			items = append(items, change(key, part))
		}
	}
	switch {
	case t.IsObjectType():
		value = cty.ObjectVal(named)
	case t.IsMapType():
		value = cty.MapVal(named)
	case t.IsListType():
		value = cty.ListVal(items)
	case t.IsSetType():
		value = cty.SetVal(items)
	default:
		value = cty.TupleVal(items)
	}
	return value.WithMarks(kept)
}

// Unknown is an object of which only the attributes' types are known.
func (o *Object) Unknown() cty.Value {
	attributes := make(map[string]cty.Value, len(o.Attributes))
	for name, attribute := range o.Attributes {
		attributes[name] = cty.UnknownVal(attribute.Type)
	}
	return cty.ObjectVal(attributes)
}

// Planned is what is known of a data source that cannot be read yet: its plain arguments.
func (o *Object) Planned(arguments cty.Value) cty.Value {
	attributes := make(map[string]cty.Value, len(o.Attributes))
	for name, attribute := range o.Attributes {
		given, ok := Part(arguments, cty.StringVal(name))
		switch ok = ok && !given.IsNull(); {
		case ok && given.Type().TestConformance(attribute.Type) == nil && attribute.Nested == nil:
			attributes[name], _ = given.UnmarkDeep()
		case ok || attribute.Computed || attribute.Block:
			attributes[name] = cty.UnknownVal(attribute.Type)
		default:
			attributes[name] = cty.NullVal(attribute.Type)
		}
	}
	return cty.ObjectVal(attributes)
}
