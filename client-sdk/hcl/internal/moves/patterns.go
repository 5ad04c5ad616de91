package moves

import (
	"slices"

	"resmon.invalid/hcl/internal/address"
)

// Formerly adds to a pattern with no keys those for where its objects may still be stored. An instance
// that is dropped in the run that would have moved it never takes its new name.
func (m *Moves) Formerly(pattern address.Address) []address.Address {
	patterns := []address.Address{pattern}
	seen := map[string]bool{pattern.String(): true}
	var add func(pattern address.Address, used []int)
	add = func(pattern address.Address, used []int) {
		for which, s := range m.statements {
			former, ok := s.undo(pattern)
			if ok && !slices.Contains(used, which) && !seen[former.String()] {
				seen[former.String()], patterns = true, append(patterns, former)
				add(former, append(slices.Clip(used), which))
			}
		}
	}
	add(pattern, nil)
	for at := 0; at < len(patterns); at++ {
		for _, former := range beforeCount(patterns[at]) {
			if !seen[former.Pattern()] {
				seen[former.Pattern()], patterns = true, append(patterns, former)
			}
		}
	}
	return patterns
}

// beforeCount gives a pattern for each module on the way that may have only now got its count.
func beforeCount(pattern address.Address) (formers []address.Address) {
	for at, step := range pattern.Module {
		if step.Key == address.Index(0) && (!pattern.IsModule() || at < len(pattern.Module)-1) {
			former := pattern
			former.Module = slices.Clone(pattern.Module)
			former.Module[at].Key = address.None{}
			formers = append(formers, former)
		}
	}
	return formers
}

// undo gives a pattern for whatever the statement may move into another.
func (s statement) undo(pattern address.Address) (address.Address, bool) {
	switch {
	case Overlaps(pattern, s.to) && len(pattern.Module) <= len(s.to.Module) && (pattern.IsModule() || !s.to.IsModule()):
		return s.from, true
	case Overlaps(s.to, pattern) && s.to.IsModule():
		pattern.Module = slices.Concat(s.from.Module, pattern.Module[len(s.to.Module):])
		return pattern, true
	}
	return pattern, false
}

// Overlaps reports whether the inner block is the outer, or inside it. It takes no notice of keys.
func Overlaps(outer, inner address.Address) bool {
	outer.Key, outer.Module = nil, slices.Clone(outer.Module)
	for at := range outer.Module {
		outer.Module[at].Key = nil
	}
	return outer.Contains(inner)
}
