package selection

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/stored"
)

// CheckMoves refuses a run that would take in an object by its old name, though it leaves out the new
// one. Unless the run declares the object, the daemon would delete it.
func (s *Selection) CheckMoves(state *stored.State, destroys bool) hcl.Diagnostics {
	for _, object := range state.Moved() {
		was, now := object.Stored, object.Address
		exposed := contain(s.targets, was) && !contain(s.targets, now) ||
			contain(s.excludes, now) && !contain(s.excludes, was) && (destroys || !contain(s.wholeExcludes(), now))
		if exposed {
			return hcl.Diagnostics{{
				Severity: hcl.DiagError, Summary: fmt.Sprintf("%s has yet to move to %s", was, now),
				Detail: "This run would take it in by its old address, and leave it out by its new one. " +
					"Record the move first, with a `resmon up` that has no --target or --exclude, or else name both addresses.",
			}}
		}
	}
	return nil
}

// wholeExcludes are those that Excludes widens to the addresses that their objects had before.
func (s *Selection) wholeExcludes() []given {
	return slices.DeleteFunc(slices.Clone(s.excludes), func(one given) bool { return len(one.named) == 0 || one.hasKey() })
}

func contain(all []given, instance address.Address) bool {
	return slices.ContainsFunc(all, func(one given) bool { return one.valid && one.address.Contains(instance) })
}
