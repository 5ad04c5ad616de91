package resmon

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

type Base struct {
	Region string `json:"region"`
}

func TestValuesAreEncodedAsJSONWouldHaveThem(t *testing.T) {
	id := Resource{address: "a:b:C::c"}.ID()
	huge, _ := new(big.Int).SetString("100000000000000000000001", 10)
	type args struct {
		Base
		Peer    Output   `json:"peer"`
		Unset   Output   `json:"unset,omitzero"`
		Tags    []string `json:"tags,omitempty"`
		Hidden  string   `json:"-"`
		Plain   *int
		private int
	}
	for name, pair := range map[string][2]any{
		"struct":     {args{Base: Base{"eu"}, Peer: id, private: 1}, Map{"region": "eu", "peer": id, "Plain": nil}},
		"big.Int":    {[]any{huge, *huge}, []json.Number{"100000000000000000000001", "100000000000000000000001"}},
		"float32":    {float32(0.1), json.Number("0.1")},
		"text":       {netip.MustParseAddr("127.0.0.1"), "127.0.0.1"},
		"bytes":      {[]byte("hi"), "aGk="},
		"selection":  {Secret(Map{"a": []any{id}}).Get("a", 0), Secret(id)},
		"embedding":  {Component{Resource{address: "a:b:C::c"}}.ID(), id},
		"no sharing": {[]any{id.Get("x", "y"), id.Get("x", "z")}, []any{id.Get("x").Get("y"), id.Get("x").Get("z")}},
	} {
		got, want := OutputOf(pair[0]), OutputOf(pair[1])
		if got.err != nil || !proto.Equal(got.expression, want.expression) {
			t.Errorf("%s: got %v (%v), want %v", name, got.expression, got.err, want.expression)
		}
	}
}

func TestAMistakeIsAnErrorAndNotGarbage(t *testing.T) {
	id := Resource{address: "a:b:C::c"}.ID()
	loop := Map{}
	loop["self"] = loop
	for want, value := range map[string]any{
		"not a string":     fmt.Sprintf("%d", []Output{id}),
		"contains itself":  loop,
		"NaN":              math.NaN(),
		"UTF-8":            "\xff",
		"chan int":         make(chan int),
		"output has not":   Output{}.Get("a"),
		"resource has not": Resource{}.ID(),
		"out of range":     id.Get(-1),
		"has no part":      Concat("a").Get(0),
	} {
		if err := OutputOf(Map{"key": value}).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := json.Marshal(Map{"id": id}); err == nil {
		t.Error("an output was marshalled")
	}
}

func TestAnIntegerKeptAsAFloatKeepsItsDigits(t *testing.T) {
	var number *big.Int
	err := decodeInto(&pb.Value{Kind: &pb.Value_FloatValue{FloatValue: 1e23}}, &number)
	if want := "1" + strings.Repeat("0", 23); err != nil || number.String() != want {
		t.Errorf("got %v (%v), want %s", number, err, want)
	}
}

func TestAMismatchDoesNotQuoteASecret(t *testing.T) {
	pin := &pb.Value{Kind: &pb.Value_Secret{Secret: &pb.Value{Kind: &pb.Value_IntValue{IntValue: 1234}}}}
	if err := decodeInto(pin, new(int8)); err == nil || strings.Contains(err.Error(), "1234") {
		t.Errorf("got %v", err)
	}
}
