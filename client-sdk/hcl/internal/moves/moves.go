// Package moves works out where stored objects belong now, from moved blocks and from a count that has
// come or gone.
package moves

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
)

// A statement is a moved block, with addresses from the root. It holds in each instance of its module.
type statement struct {
	from, to address.Address
	// depth is how many steps lead to that module.
	depth int
	// whole is true if neither address ends in a key, so that all instances move and keep theirs.
	whole bool
	at    hcl.Range
}

// Moves are a configuration's.
type Moves struct {
	root       *config.Module
	statements []statement
}

func Of(root *config.Module) *Moves {
	m := &Moves{root: root}
	m.collect(root)
	// What is said of a part goes before what is said of the whole.
	slices.SortStableFunc(m.statements, func(a, b statement) int { return cmp.Compare(b.precision(), a.precision()) })
	return m
}

func (s statement) precision() int {
	precision := 4 * len(s.from.Module)
	if !s.from.IsModule() {
		precision += 1 << 20
	}
	if !s.whole {
		precision++
	}
	return precision
}

func (m *Moves) collect(module *config.Module) {
	for _, moved := range module.Moved {
		whole := moved.From.LastKey() == nil && moved.To.LastKey() == nil
		m.statements = append(m.statements, statement{moved.From.In(module.Path), moved.To.In(module.Path), len(module.Path), whole, moved.Range})
	}
	for _, name := range slices.Sorted(maps.Keys(module.Calls)) {
		m.collect(module.Calls[name].Module)
	}
}

// apply gives where the statement takes a resource instance, if it is about that.
func (s statement) apply(a address.Address) (address.Address, bool) {
	steps := len(s.from.Module)
	if s.from.IsModule() && len(a.Module) < steps || !s.from.IsModule() && (len(a.Module) != steps || a.Resource != s.from.Resource) {
		return a, false
	}
	for at, step := range s.from.Module {
		anyKey := at < s.depth || s.whole && s.from.IsModule() && at == steps-1
		if step.Name != a.Module[at].Name || !anyKey && step.Key != a.Module[at].Key {
			return a, false
		}
	}
	moved := a
	moved.Module = slices.Concat(a.Module[:s.depth], s.to.Module[s.depth:])
	if s.from.IsModule() {
		if s.whole {
			moved.Module[len(moved.Module)-1].Key = a.Module[steps-1].Key
		}
		moved.Module = append(moved.Module, a.Module[steps:]...)
		return moved, true
	}
	if moved.Resource = s.to.Resource; !s.whole {
		moved.Key = s.to.Key
	}
	return moved, s.whole || a.Key == s.from.Key
}

// From finds a moved block that says that an instance is no longer there.
func (m *Moves) From(instance address.Address) (hcl.Range, bool) {
	for _, s := range m.statements {
		if _, ok := s.apply(instance); ok {
			return s.at, true
		}
	}
	return hcl.Range{}, false
}

// Apply gives each stored instance's address after all moves. Nothing moves to where an object already
// is: blocked tells of each that stays for that reason.
func (m *Moves) Apply(stored []address.Address, blocked func(from, to address.Address, at hcl.Range)) []address.Address {
	now := slices.Clone(stored)
	taken := make(map[string]bool, len(now))
	for _, a := range now {
		taken[a.String()] = true
	}
	move := func(at int, to address.Address) bool {
		if taken[to.String()] {
			return false
		}
		delete(taken, now[at].String())
		taken[to.String()], now[at] = true, to
		return true
	}
	// A statement moves an object once at most, so even a circle of them ends.
	used := map[[2]int]bool{}
	for again := true; again; {
		again = false
		for which, s := range m.statements {
			for at := range now {
				if to, ok := s.apply(now[at]); ok && !used[[2]int{which, at}] && move(at, to) {
					used[[2]int{which, at}], again = true, true
				}
			}
		}
		if again {
			continue
		}
		// A statement may name an instance of a module that has only now got its count.
		for at := range now {
			if to, ok := m.implied(now[at]); ok && move(at, to) {
				again = true
			}
		}
	}
	for at := range now {
		for which, s := range m.statements {
			if to, ok := s.apply(now[at]); ok && !used[[2]int{which, at}] {
				blocked(stored[at], to, s.at)
			}
		}
	}
	return now
}

// implied moves between no key and key 0, where a block has gained or lost its count.
func (m *Moves) implied(a address.Address) (address.Address, bool) {
	changed := false
	rekey := func(key address.Key, r config.Repetition) address.Key {
		switch {
		case key == nil && r.Count != nil:
			changed = true
			return address.Index(0)
		case key == address.Index(0) && r.Count == nil && r.ForEach == nil:
			changed = true
			return nil
		}
		return key
	}
	module := m.root
	a.Module = slices.Clone(a.Module)
	for at, step := range a.Module {
		call := module.Calls[step.Name]
		if call == nil {
			return a, false
		}
		a.Module[at].Key, module = rekey(step.Key, call.Repetition), call.Module
	}
	if resource := module.Resources[a.Resource]; resource != nil {
		a.Key = rekey(a.Key, resource.Repetition)
	}
	return a, changed
}
