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
	targets, widened := addresses(s.targets), []address.Address(nil)
	if !destroys {
		for _, target := range s.targets {
			targets = append(targets, s.dependencies(target)...)
		}
		widened = addresses(slices.DeleteFunc(slices.Clone(s.excludes), given.isLiteral))
	}
	excludes := addresses(s.excludes)
	for _, object := range state.Moved() {
		was, now := object.Stored, object.Address
		exposed := contain(targets, was) && !contain(targets, now) ||
			contain(excludes, now) && !contain(excludes, was) && !contain(widened, now)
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

func addresses(all []given) (parsed []address.Address) {
	for _, one := range all {
		if one.valid {
			parsed = append(parsed, one.address)
		}
	}
	return parsed
}

func contain(all []address.Address, instance address.Address) bool {
	return slices.ContainsFunc(all, func(one address.Address) bool { return one.Contains(instance) })
}
