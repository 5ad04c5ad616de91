package resmon

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// A Map holds inputs or outputs. Its values are what encoding/json takes, with an [Output] or a
// [Resource] anywhere in them. A *big.Int or json.Number keeps every digit, and a nil slice or map
// is null. A []byte or time.Duration is refused, since it has more than one meaning.
type Map = map[string]any

// An Output is a value that may not exist yet. The daemon evaluates it.
type Output struct {
	// Comparing outputs would say nothing about their values.
	_ [0]func()

	expression *pb.Expression
	// A mistake in building the output, which is reported where the output is used.
	err error
	// The execution whose resources it reads, if any.
	ctx *Context
}

// String's result, which is searched for in inputs.
const stringified = "%!(resmon.Output)"

var errNotAString = errors.New(
	"an output is not a string, since its value may not exist yet: use resmon.Concat, resmon.ToJSON or resmon.Apply")

// String fails the program: the text would otherwise end up in a real object. Use [Concat].
func (o Output) String() string {
	if o.ctx != nil {
		o.ctx.failAt(caller(), errNotAString)
	}
	return stringified
}

// Format is String for every verb.
func (o Output) Format(state fmt.State, _ rune) {
	fmt.Fprint(state, o.String())
}

// MarshalText fails the program, as String does. Encoders of JSON, YAML and the like call it, and
// their errors are often ignored. Use [ToJSON].
func (o Output) MarshalText() ([]byte, error) {
	_ = o.String()
	return nil, errNotAString
}

// Get selects a part of the value, by string keys and int indexes: Get("rules", 0, "port").
func (o Output) Get(path ...any) Output {
	for _, key := range path {
		o = o.derive(func(whole *pb.Expression) (*pb.Expression, error) { return part(whole, key) })
	}
	return o
}

// Optional gives null, in place of an error, if the path does not exist.
func (o Output) Optional() Output {
	return o.derive(optional)
}

// Secret marks a value as secret, and with it all that is computed from it.
func Secret(value any) Output {
	return OutputOf(value).derive(func(e *pb.Expression) (*pb.Expression, error) { return secret(e), nil })
}

// Concat joins strings, numbers and booleans, or outputs of those, into a string.
func Concat(parts ...any) Output {
	return OutputOf(append([]any{}, parts...)).derive(func(e *pb.Expression) (*pb.Expression, error) {
		return &pb.Expression{Kind: &pb.Expression_Concat{Concat: e.GetList()}}, nil
	})
}

// ToJSON is the value as compact JSON with sorted keys.
func ToJSON(value any) Output {
	return OutputOf(value).derive(func(e *pb.Expression) (*pb.Expression, error) {
		return &pb.Expression{Kind: &pb.Expression_Json{Json: e}}, nil
	})
}

// GeneratedName is a unique name for the resource whose inputs hold it, stable while its object
// lives. An empty prefix stands for the resource's name.
func GeneratedName(prefix string) Output {
	name := &pb.GeneratedName{Prefix: prefix}
	return Output{expression: &pb.Expression{Kind: &pb.Expression_GeneratedName{GeneratedName: name}}}
}

// Deferred is a link that a cycle may cut: its holder is created with initial, and updated later.
func Deferred(value, initial any) Output {
	return OutputOf([]any{value, initial}).derive(func(e *pb.Expression) (*pb.Expression, error) {
		link := &pb.Deferred{Value: e.GetList().Items[0], Initial: e.GetList().Items[1]}
		return &pb.Expression{Kind: &pb.Expression_Deferred{Deferred: link}}, nil
	})
}

// Apply calls callback once the value exists, decoded as encoding/json would but with json.Number
// for an untyped number, and stands for what it returns. The result is secret if the value is, and
// depends on all that it does.
//
// Callbacks run one at a time, after the program has returned. A preview skips those whose values
// it cannot know.
func Apply[T, U any](ctx *Context, value any, callback func(T) (U, error)) Output {
	return ctx.apply(OutputOf(value), func(answer *pb.Value) (any, error) {
		var argument T
		if err := decodeInto(answer, &argument); err != nil {
			return nil, err
		}
		return callback(argument)
	})
}

func (c *Context) apply(argument Output, callback func(*pb.Value) (any, error)) Output {
	const callbackType = "resmon:index:Callback"
	source, name := caller(), fmt.Sprint("callback-", c.lastID.Add(1))
	if argument.err != nil {
		c.failAt(source, argument.err)
		return argument
	}
	c.await(argument.expression, source, func(answer *pb.Value) (err error) {
		var result any
		switch {
		case answer == nil:
			c.skip(source)
			result = argument // It has failed, so the daemon skips whatever reads the result.
		case contains(answer, isUnknown):
			c.skip(source)
			result = Output{expression: &pb.Expression{Kind: &pb.Expression_Unknown{}}}
		default:
			if result, err = callback(answer); err != nil {
				return at(source, err)
			}
		}
		if contains(answer, isSecret) {
			result = Secret(result)
		}
		// With the argument, readers of the result depend on the argument's sources.
		local := &pb.Registration{Kind: pb.ResourceKind_RESOURCE_KIND_LOCAL, Type: callbackType, Name: name, Source: source}
		c.register(local, Map{"value": result, "argument": argument}, nil)
		return nil
	})
	return c.Ref(callbackType, name).Get("value")
}

func (o Output) output() Output {
	if o.expression == nil {
		o.err = cmp.Or(o.err, errors.New("this output has not been assigned"))
	}
	return o
}

func (o Output) derive(step func(*pb.Expression) (*pb.Expression, error)) Output {
	if o = o.output(); o.err == nil {
		o.expression, o.err = step(o.expression)
	}
	return o
}

func secret(inner *pb.Expression) *pb.Expression {
	return &pb.Expression{Kind: &pb.Expression_Secret{Secret: inner}}
}

func reference(address string, path []*pb.PathSegment, optional bool) *pb.Expression {
	target := &pb.Reference{Resource: address, Path: path, Optional: optional}
	return &pb.Expression{Kind: &pb.Expression_Reference{Reference: target}}
}

func part(whole *pb.Expression, key any) (*pb.Expression, error) {
	if inner := whole.GetSecret(); inner != nil {
		selected, err := part(inner, key)
		return secret(selected), err
	}
	var segment pb.PathSegment
	var literal *pb.Expression
	switch key := key.(type) {
	case string:
		segment.Kind, literal = &pb.PathSegment_Key{Key: key}, whole.GetMap().GetEntries()[key]
	case int:
		if key < 0 || key > math.MaxInt32 {
			return nil, fmt.Errorf("the index %d is out of range", key)
		}
		segment.Kind = &pb.PathSegment_Index{Index: uint32(key)}
		if items := whole.GetList().GetItems(); key < len(items) {
			literal = items[key]
		}
	default:
		return nil, fmt.Errorf("a key must be a string or an int, not %T", key)
	}
	if r := whole.GetReference(); r != nil {
		return reference(r.Resource, append(slices.Clip(r.Path), &segment), r.Optional), nil
	}
	if literal == nil {
		return nil, fmt.Errorf("this output has no part %#v: select first, or use resmon.Apply", key)
	}
	return literal, nil
}

func optional(e *pb.Expression) (*pb.Expression, error) {
	if inner := e.GetSecret(); inner != nil {
		inner, err := optional(inner)
		return secret(inner), err
	}
	if r := e.GetReference(); r != nil {
		return reference(r.Resource, r.Path, true), nil
	}
	return nil, errors.New("only a path into a resource's outputs can be optional")
}
