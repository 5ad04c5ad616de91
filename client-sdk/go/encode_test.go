package resmon

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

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
		"big.Rat":    {*big.NewRat(1, 3), "1/3"},
		"URL":        {&url.URL{Scheme: "https", Host: "a.invalid"}, "https://a.invalid"},
		"raw":        {json.RawMessage(`{"a":"b"}`), Map{"a": "b"}},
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
	type quoted struct {
		Port int `json:"port,string"`
	}
	type twice struct {
		Base
		Place string `json:"region"`
	}
	loop := Map{}
	loop["self"] = loop
	for want, value := range map[string]any{
		"not a string":     fmt.Sprintf("%d", []Output{id}),
		"contains itself":  loop,
		"NaN":              math.NaN(),
		"UTF-8":            "\xff",
		"bytes":            []byte("hi"),
		"time.Duration":    time.Second,
		"withheld":         WithheldSecret,
		"no exported":      errors.New("boom"),
		"flag `string`":    quoted{},
		"two fields":       twice{},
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

func TestAnEmptyListOfTargetsIsNotEverything(t *testing.T) {
	for want, options := range map[string]*RunOptions{"Targets": {Targets: []string{}}, "Plan": {Plan: []byte{}}} {
		stack := Stack{Endpoint: Endpoint{Address: "unix:" + t.TempDir() + "/none"}, Options: options}
		if _, err := stack.Destroy(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want+" is empty") {
			t.Errorf("got %v, want an error about %s", err, want)
		}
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
