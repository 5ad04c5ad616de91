// Package address names modules, resources and their instances, as Terraform does.
package address

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"
)

// A Key picks one instance of a block: nil, an Index, a Text or, in a pattern, Any or None.
type Key interface{ fmt.Stringer }

type (
	// Index is the key under count.
	Index int
	// Text is the key under for_each.
	Text string
	// Any stands for every key, and for none.
	Any struct{}
	// None stands for no key, where nil would be taken for Any.
	None struct{}
)

func (i Index) String() string { return "[" + strconv.Itoa(int(i)) + "]" }

func (Any) String() string { return "[*]" }

func (None) String() string { return "" }

// String must agree with the daemon's, which names imported objects. See testdata/addresses.json.
func (t Text) String() string {
	var out strings.Builder
	out.WriteString(`["`)
	for at, letter := range string(t) {
		switch {
		case strings.ContainsRune("\n\r\t\"\\", letter):
			out.WriteString(strconv.Quote(string(letter))[1:3])
		case (letter == '$' || letter == '%') && strings.HasPrefix(string(t[at+1:]), "{"):
			out.WriteString(string(letter) + string(letter))
		case unicode.IsControl(letter):
			fmt.Fprintf(&out, `\u%04x`, letter)
		default:
			out.WriteRune(letter)
		}
	}
	out.WriteString(`"]`)
	return out.String()
}

// Suffix is the key as it ends an address.
func Suffix(key Key) string {
	if key == nil {
		return ""
	}
	return key.String()
}

// KeyOf reads a known string or whole number.
func KeyOf(value cty.Value) (Key, bool) {
	switch {
	case value.IsMarked() || !value.IsKnown() || value.IsNull():
		return nil, false
	case value.Type() == cty.String:
		return Text(value.AsString()), true
	case value.Type() == cty.Number:
		index, accuracy := value.AsBigFloat().Int64()
		return Index(index), accuracy == 0 && index >= 0
	}
	return nil, false
}

// A Mode is a kind of resource block.
type Mode int

const (
	Managed Mode = iota
	Data
	Ephemeral
)

// A Resource is a block within its module.
type Resource struct {
	Mode       Mode
	Type, Name string
}

func (r Resource) String() string {
	return [...]string{"", "data.", "ephemeral."}[r.Mode] + r.Type + "." + r.Name
}

// A Step is one module call, or one instance of it.
type Step struct {
	Name string
	Key  Key
}

// A Module is the way from the root, which is empty.
type Module []Step

// Child leaves the receiver as it is.
func (m Module) Child(name string, key Key) Module {
	return append(m[:len(m):len(m)], Step{name, key})
}

// Prefix is what the addresses inside the module start with.
func (m Module) Prefix() string {
	var out strings.Builder
	for _, step := range m {
		out.WriteString("module." + step.Name + Suffix(step.Key) + ".")
	}
	return out.String()
}

func (m Module) String() string { return strings.TrimSuffix(m.Prefix(), ".") }

// An Address names a module or a resource, or an instance of either.
type Address struct {
	Module Module
	// Resource is zero for a module, whose key is that of its last step.
	Resource Resource
	Key      Key
}

// IsModule reports whether it names no resource.
func (a Address) IsModule() bool { return a.Resource.Type == "" }

// LastKey is the key that the address ends with, or nil.
func (a Address) LastKey() Key {
	if a.IsModule() && len(a.Module) > 0 {
		return a.Module[len(a.Module)-1].Key
	}
	return a.Key
}

// In takes the address as relative to a module.
func (a Address) In(module Module) Address {
	a.Module = append(module[:len(module):len(module)], a.Module...)
	return a
}

// Contains reports whether an instance is this, or is inside it. A missing key stands for all.
func (a Address) Contains(instance Address) bool {
	fits := func(ours, theirs Key) bool { return ours == nil || ours == theirs }
	steps := len(a.Module)
	if len(instance.Module) < steps || !a.IsModule() && (len(instance.Module) > steps || instance.Resource != a.Resource || !fits(a.Key, instance.Key)) {
		return false
	}
	return slices.EqualFunc(a.Module, instance.Module[:steps], func(ours, theirs Step) bool {
		return ours.Name == theirs.Name && fits(ours.Key, theirs.Key)
	})
}

// Pattern matches the block in every instance of the modules that have no key here.
func (a Address) Pattern() string {
	a.Module = slices.Clone(a.Module)
	for at, step := range a.Module {
		if step.Key == nil {
			a.Module[at].Key = Any{}
		}
	}
	if a.Key == nil {
		a.Key = Any{}
	}
	return a.String()
}

func (a Address) String() string {
	if a.IsModule() {
		return a.Module.String()
	}
	return a.Module.Prefix() + a.Resource.String() + Suffix(a.Key)
}
