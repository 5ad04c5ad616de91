package resmon

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Far beyond the daemon's limit. It is here to stop a value that contains itself.
const maxDepth = 1000

var jsonMarshaler, textMarshaler = reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler]()

// symbolic is an [Output], a [Resource], or a type that embeds one.
type symbolic interface{ output() Output }

// OutputOf makes one output of a value with outputs anywhere in it.
func OutputOf(value any) Output {
	var e encoder
	expression := e.encode(reflect.ValueOf(value), 0)
	return Output{expression: expression, err: e.err, ctx: e.ctx}
}

func encodeMap(values Map) (map[string]*pb.Expression, error) {
	encoded := OutputOf(values)
	return encoded.expression.GetMap().GetEntries(), encoded.err
}

// An encoder keeps the first error, and the execution of the first output that has one.
type encoder struct {
	err error
	ctx *Context
}

func (e *encoder) fail(err error) *pb.Expression {
	e.err = cmp.Or(e.err, err)
	return nil
}

func (e *encoder) encode(v reflect.Value, depth int) *pb.Expression {
	if depth > maxDepth || e.err != nil {
		return e.fail(errors.New("a value contains itself, or is nested too deep"))
	}
	if isNil(v) {
		return &pb.Expression{Kind: &pb.Expression_NullValue{}}
	}
	if v.Kind() == reflect.Interface {
		return e.encode(v.Elem(), depth)
	}
	switch value := v.Interface().(type) {
	case symbolic:
		output := value.output()
		e.err, e.ctx = cmp.Or(e.err, output.err), cmp.Or(e.ctx, output.ctx)
		return output.expression
	case json.Number:
		return &pb.Expression{Kind: &pb.Expression_DecimalValue{DecimalValue: value.String()}}
	case json.Marshaler, encoding.TextMarshaler:
		return e.throughJSON(value, depth)
	case url.URL:
		return e.encode(reflect.ValueOf(value.String()), depth)
	case time.Duration:
		return e.fail(errors.New("a time.Duration cannot be sent: give its String, or a number in the provider's unit"))
	case Withheld:
		return e.fail(fmt.Errorf("%s stands for a value that the daemon withheld, and cannot be sent", value))
	}
	if t := reflect.PointerTo(v.Type()); t.Implements(jsonMarshaler) || t.Implements(textMarshaler) {
		pointer := reflect.New(v.Type()) // Such as to a big.Int, whose fields are all private.
		pointer.Elem().Set(v)
		return e.throughJSON(pointer.Interface(), depth)
	}
	return e.byKind(v, depth)
}

func (e *encoder) byKind(v reflect.Value, depth int) *pb.Expression {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return &pb.Expression{Kind: &pb.Expression_StringValue{StringValue: e.text(v.String())}}
	case kind == reflect.Bool:
		return &pb.Expression{Kind: &pb.Expression_BoolValue{BoolValue: v.Bool()}}
	case v.CanInt():
		return &pb.Expression{Kind: &pb.Expression_IntValue{IntValue: v.Int()}}
	case v.CanUint(), v.CanFloat():
		return e.throughJSON(v.Interface(), depth)
	case kind == reflect.Pointer:
		return e.encode(v.Elem(), depth+1)
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return e.fail(errors.New("bytes cannot be sent: convert them to a string, as they are or in base64"))
	case kind == reflect.Slice, kind == reflect.Array:
		list := &pb.ExpressionList{}
		for i := range v.Len() {
			list.Items = append(list.Items, e.encode(v.Index(i), depth+1))
		}
		return &pb.Expression{Kind: &pb.Expression_List{List: list}}
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		entries := make(map[string]*pb.Expression, v.Len())
		for key, value := range v.Seq2() {
			entries[e.text(key.String())] = e.encode(value, depth+1)
		}
		return &pb.Expression{Kind: &pb.Expression_Map{Map: &pb.ExpressionMap{Entries: entries}}}
	case kind == reflect.Struct:
		return e.structure(v, depth)
	}
	return e.fail(fmt.Errorf("a value of type %s cannot be sent", v.Type()))
}

// structure follows the json tags: a name, "-", omitempty and omitzero.
func (e *encoder) structure(v reflect.Value, depth int) *pb.Expression {
	fields := reflect.VisibleFields(v.Type())
	if len(fields) > 0 && !slices.ContainsFunc(fields, reflect.StructField.IsExported) {
		return e.fail(fmt.Errorf("a value of type %s cannot be sent: it has no exported field", v.Type()))
	}
	entries := map[string]*pb.Expression{}
	for _, field := range fields {
		name, flags := jsonTag(field)
		value, err := v.FieldByIndexErr(field.Index)
		if err != nil || !field.IsExported() || name == "-" || flattened(field) || !promoted(v.Type(), field) {
			continue
		}
		if slices.Contains(flags, "omitzero") && value.IsZero() || slices.Contains(flags, "omitempty") && isEmpty(value) {
			continue
		}
		if slices.Contains(flags, "string") {
			return e.fail(fmt.Errorf("the json flag `string` on %s.%s is not supported", v.Type(), field.Name))
		}
		if name = cmp.Or(name, field.Name); entries[name] != nil {
			return e.fail(fmt.Errorf("%s has two fields called %q", v.Type(), name))
		}
		entries[name] = e.encode(value, depth+1)
	}
	return &pb.Expression{Kind: &pb.Expression_Map{Map: &pb.ExpressionMap{Entries: entries}}}
}

func (e *encoder) throughJSON(value any, depth int) *pb.Expression {
	var plain any
	if err := convert(value, &plain); err != nil {
		return e.fail(fmt.Errorf("a value of type %T cannot be sent: %w", value, err))
	}
	return e.encode(reflect.ValueOf(plain), depth+1)
}

func (e *encoder) text(s string) string {
	if strings.Contains(s, stringified) {
		e.fail(errNotAString)
	} else if !utf8.ValidString(s) {
		e.fail(errors.New("a string is not valid UTF-8: encode it, with base64 for instance"))
	}
	return s
}

// convert copies from one type to another by way of JSON, and loses no digit.
func convert(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func jsonTag(field reflect.StructField) (name string, flags []string) {
	parts := strings.Split(field.Tag.Get("json"), ",")
	return parts[0], parts[1:]
}

// flattened reports whether a field is an embedded struct whose own fields take its place.
func flattened(field reflect.StructField) bool {
	name, _ := jsonTag(field)
	t := field.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return field.Anonymous && name == "" && t.Kind() == reflect.Struct
}

// promoted reports whether every struct between t and its field is flattened.
func promoted(t reflect.Type, field reflect.StructField) bool {
	for n := 1; n < len(field.Index); n++ {
		if !flattened(t.FieldByIndex(field.Index[:n])) {
			return false
		}
	}
	return true
}

func isNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Interface, reflect.Pointer, reflect.Map, reflect.Slice:
		return v.IsNil()
	}
	return false
}

func isEmpty(v reflect.Value) bool {
	if kind := v.Kind(); kind == reflect.Map || kind == reflect.Slice {
		return v.Len() == 0
	}
	return v.IsZero()
}
