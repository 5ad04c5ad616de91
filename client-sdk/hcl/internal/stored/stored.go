// Package stored knows what a stack's state holds, by the addresses that the files now give it.
package stored

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/moves"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// An Object is a live entry of a Terraform resource.
type Object struct {
	URN, Type string
	// Name is as it is stored, and Address as it is after all moves.
	Name    string
	Address address.Address
	// Stored is the name as an address.
	Stored address.Address
}

type State struct {
	byAddress map[string]*Object
	moved     map[string]*Object
	// providers are the entries that anything is stored under, by name.
	providers map[string]*pb.EntryInfo
}

// Split gives the last two parts of a URN.
func Split(urn string) (typeToken, name string) {
	parts := strings.SplitN(urn, "::", 4)
	if len(parts) < 4 {
		return "", ""
	}
	return parts[2], parts[3]
}

// Read warns of each object that cannot move.
func Read(entries []*pb.EntryInfo, statements *moves.Moves) (*State, hcl.Diagnostics) {
	state := &State{byAddress: map[string]*Object{}, moved: map[string]*Object{}, providers: map[string]*pb.EntryInfo{}}
	var objects []*Object
	var addresses []address.Address
	serving := map[uint64]bool{}
	for _, entry := range entries {
		if entry.Provider != nil {
			serving[*entry.Provider] = true
		}
		if object, ok := objectOf(entry); ok {
			objects, addresses = append(objects, object), append(addresses, object.Address)
		}
	}
	for _, entry := range entries {
		if _, name := Split(entry.Urn); serving[entry.Entry] {
			state.providers[name] = entry
		}
	}
	var diags hcl.Diagnostics
	blocked := func(from, to address.Address, at hcl.Range) {
		diags = append(diags, &hcl.Diagnostic{
			Severity: hcl.DiagWarning, Summary: fmt.Sprintf("%s cannot move to %s", from, to), Subject: &at,
			Detail: "The state has an object at both addresses. The one at the old address counts as dropped.",
		})
	}
	for at, now := range statements.Apply(addresses, blocked) {
		object, name := objects[at], now.String()
		if object.Address, state.byAddress[name] = now, object; name != object.Name {
			state.moved[object.Name] = object
		}
	}
	return state, diags
}

func objectOf(entry *pb.EntryInfo) (*Object, bool) {
	typeToken, name := Split(entry.Urn)
	if entry.Kind != pb.ResourceKind_RESOURCE_KIND_MANAGED || !strings.HasPrefix(typeToken, "tf-") ||
		entry.Pending == pb.PendingReason_PENDING_REASON_REPLACED || entry.Pending == pb.PendingReason_PENDING_REASON_CREATE_IN_DOUBT {
		return nil, false
	}
	parsed, ok := address.Parse(name)
	return &Object{entry.Urn, typeToken, name, parsed, parsed}, ok && !parsed.IsModule() && strings.HasSuffix(typeToken, ":"+parsed.Resource.Type)
}

// At is the object that belongs at an address, or nil.
func (s *State) At(name string) *Object { return s.byAddress[name] }

// Moving is the object that is stored under a name which is no longer its own, or nil.
func (s *State) Moving(name string) *Object { return s.moved[name] }

// Moved lists the objects that are stored under a name which is no longer their own.
func (s *State) Moved() []*Object {
	return slices.SortedFunc(maps.Values(s.moved), func(a, b *Object) int { return strings.Compare(a.Name, b.Name) })
}

// MovingInto lists the stored names of the objects that move into a block.
func (s *State) MovingInto(block string) (names []string) {
	for name, object := range s.moved {
		if rest, ok := strings.CutPrefix(object.Address.String(), block); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			names = append(names, name)
		}
	}
	return names
}

// Serves reports whether anything is stored under a provider.
func (s *State) Serves(provider string) bool { return s.providers[provider] != nil }

// Unconfigured lists the root's default providers that came with a state file, and still have objects.
func (s *State) Unconfigured() (sources []address.Provider) {
	for _, name := range slices.Sorted(maps.Keys(s.providers)) {
		short, isRoot := strings.CutPrefix(name, `provider["`)
		short, isDefault := strings.CutSuffix(short, `"]`)
		if source, err := address.ParseProvider(short); err == nil && isRoot && isDefault && s.providers[name].LacksSettings {
			sources = append(sources, source)
		}
	}
	return sources
}
