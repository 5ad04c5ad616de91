package graph

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/expr"
)

// OutputsTaken names the outputs of a terraform_remote_state that its module can read. It is not
// certain if some reference may read any of them.
func (r *Resource) OutputsTaken() (names []string, certain bool) {
	if slices.Contains(r.taken, "") {
		return nil, false
	}
	return slices.Compact(slices.Sorted(slices.Values(r.taken))), true
}

// take notes a reference to a part of an attribute. Either is empty if the reference does not name it.
func (r *Resource) take(attribute, part string) {
	switch attribute {
	case "":
		r.taken = append(r.taken, "")
	case "outputs":
		r.taken = append(r.taken, part)
	}
}

// partAfter is the name that follows the one that instanceKey gives.
func partAfter(r *expr.Reference, keyed bool, rest hcl.Traversal) string {
	switch {
	case len(rest) == 0:
		return r.Part
	case keyed:
		return address.Member(rest, 2)
	}
	return address.Member(rest, 1)
}
