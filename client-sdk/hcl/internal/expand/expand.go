// Package expand turns the value of count, for_each or enabled into a block's instances.
package expand

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/marks"
)

// A Kind is the argument that a block has, if any.
type Kind string

const (
	Once    Kind = ""
	Count   Kind = "count"
	ForEach Kind = "for_each"
	Enabled Kind = "enabled"
)

// Instances are a block's, in order.
type Instances struct {
	Kind Kind
	// Unknown is true if the keys are not known yet. There are none then.
	Unknown bool
	Keys    []address.Key
	// Values has each.value for each key.
	Values []cty.Value
	places map[address.Key]int
}

// One is the instances of a block with none of the arguments.
var One = &Instances{Keys: []address.Key{nil}}

// Of expands a value to no more than so many instances.
func Of(kind Kind, value cty.Value, most int) (*Instances, error) {
	switch {
	case value.HasMark(marks.Ephemeral):
		return nil, errors.New("an ephemeral value cannot decide which instances there are, since those are stored")
	case value.HasMark(marks.Sensitive) && kind != Count:
		return nil, errors.New("a sensitive value cannot decide which instances there are, since their keys are shown. If that is safe, use nonsensitive()")
	case value.IsNull():
		return nil, errors.New("the value is null")
	}
	bare, kept := value.Unmark()
	instances := &Instances{Kind: kind}
	var err error
	switch kind {
	case Count:
		err = instances.count(bare, most)
	case Enabled:
		err = instances.enable(bare)
	default:
		err = instances.forEach(bare, kept, most)
	}
	return instances, err
}

func tooMany(most int) error {
	return fmt.Errorf("there would be more instances than the %d that the daemon's --max-resources still allows", most)
}

func (i *Instances) count(value cty.Value, most int) error {
	value, err := convert.Convert(value, cty.Number)
	if err != nil {
		return err
	}
	if i.Unknown = !value.IsKnown(); i.Unknown {
		return nil
	}
	number := value.AsBigFloat()
	switch {
	case number.Sign() < 0 || !number.IsInt():
		return errors.New("it must be a whole number, and not negative")
	case number.Cmp(big.NewFloat(float64(most))) > 0:
		return tooMany(most)
	}
	count, _ := number.Int64()
	i.Keys = make([]address.Key, count)
	for at := range i.Keys {
		i.Keys[at] = address.Index(at)
	}
	return nil
}

func (i *Instances) enable(value cty.Value) error {
	value, err := convert.Convert(value, cty.Bool)
	if err != nil {
		return err
	}
	if i.Unknown = !value.IsKnown(); !i.Unknown && value.True() {
		i.Keys = One.Keys
	}
	return nil
}

func (i *Instances) forEach(value cty.Value, kept cty.ValueMarks, most int) error {
	t := value.Type()
	if t != cty.DynamicPseudoType && !t.IsMapType() && !t.IsObjectType() && !t.IsSetType() {
		return fmt.Errorf("it must be a map, or a set of strings, and this is a %s. For a list of strings, use toset()", t.FriendlyName())
	}
	if i.Unknown = !value.IsKnown() || t.IsSetType() && !value.IsWhollyKnown(); i.Unknown {
		return nil
	}
	if value.LengthInt() > most {
		return tooMany(most)
	}
	for key, item := range value.Elements() {
		if key.Type() != cty.String {
			return fmt.Errorf("a set must be one of strings, and this is a %s", t.FriendlyName())
		} else if key.IsNull() {
			return errors.New("the set must not contain null")
		}
		i.Keys, i.Values = append(i.Keys, address.Text(key.AsString())), append(i.Values, item.WithMarks(kept))
	}
	return nil
}

// Find gives the place of the instance that a value indexes.
func (i *Instances) Find(index cty.Value) (int, bool) {
	wanted := cty.String
	if i.Kind == Count {
		wanted = cty.Number
	}
	index, _ = index.Unmark()
	index, err := convert.Convert(index, wanted)
	if err != nil {
		return 0, false
	}
	key, ok := address.KeyOf(index)
	if !ok {
		return 0, false
	}
	return i.Place(key)
}

// Place finds a key among Keys.
func (i *Instances) Place(key address.Key) (int, bool) {
	if i.places == nil {
		i.places = make(map[address.Key]int, len(i.Keys))
		for at, key := range i.Keys {
			i.places[key] = at
		}
	}
	at, ok := i.places[key]
	return at, ok
}

// Collect makes the block's value from those of its instances.
func (i *Instances) Collect(values []cty.Value) cty.Value {
	switch {
	case i.Unknown:
		return cty.DynamicVal
	case i.Kind == Count:
		return cty.TupleVal(values)
	case i.Kind == ForEach:
		named := make(map[string]cty.Value, len(values))
		for at, key := range i.Keys {
			named[string(key.(address.Text))] = values[at]
		}
		return cty.ObjectVal(named)
	case len(values) == 0:
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return values[0]
}

// Variables are count or each, for the instance at a place.
func (i *Instances) Variables(at int) map[string]cty.Value {
	if i.Kind == ForEach {
		return Variables(i.Keys[at], i.Values[at])
	}
	return Variables(i.Keys[at], cty.DynamicVal)
}

// Variables are count or each, for a key.
func Variables(key address.Key, value cty.Value) map[string]cty.Value {
	switch key := key.(type) {
	case address.Index:
		return map[string]cty.Value{"count": cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(int64(key))})}
	case address.Text:
		return map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(string(key)), "value": value})}
	}
	return map[string]cty.Value{}
}
