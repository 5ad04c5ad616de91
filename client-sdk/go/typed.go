package resmon

import (
	"reflect"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// An Input is a value of the type T, or an output that will be one. The code from `resmon gen go`
// takes these. Nil leaves the input out.
type Input[T any] interface {
	symbolic
	is(T)
}

// Typed is an [Output] whose value has the type T.
type Typed[T any] struct{ Output }

// A TypedList is an [Output] of a list of T. O is the type of an item's output.
type TypedList[T any, O ~struct{ Output }] struct{ Output }

// A TypedMap is an [Output] of a map to T. O is the type of an entry's output.
type TypedMap[T any, O ~struct{ Output }] struct{ Output }

func (Typed[T]) is(T)                  {}
func (TypedList[T, O]) is([]T)         {}
func (TypedMap[T, O]) is(map[string]T) {}

// At selects an item.
func (l TypedList[T, O]) At(index int) O { return O{l.Get(index)} }

// At selects an entry.
func (m TypedMap[T, O]) At(key string) O { return O{m.Get(key)} }

// As gives a type to a value with outputs anywhere in it, such as the result of [Concat]. Only the
// provider checks it.
func As[T any](value any) Typed[T] { return Typed[T]{OutputOf(value)} }

// Value makes an [Input] of a string, a bool, a slice, a map or a struct of inputs.
func Value[T any](value T) Typed[T] { return As[T](value) }

// Number makes an [Input] of a number.
func Number[N ~int | ~int64 | ~float64](value N) Typed[float64] { return As[float64](value) }

// List makes one [Input] of several.
func List[T any](items ...Input[T]) Typed[[]T] { return As[[]T](append([]Input[T]{}, items...)) }

// Declare is for the code from `resmon gen go`. The inputs are the fields of the struct args that
// are not zero, and the source position is that of the call to Declare's caller.
func (c *Context) Declare(kind pb.ResourceKind, typ, name string, args any, options []Option) Resource {
	inputs := Map{}
	for field, value := range reflect.ValueOf(args).Fields() {
		if key, _ := jsonTag(field); !value.IsZero() {
			inputs[key] = value.Interface()
		}
	}
	return c.register(&pb.Registration{Kind: kind, Type: typ, Name: name, Source: callerAbove(1)}, inputs, options)
}
