package diagnose

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/marks"
)

// A shorter secret is hidden only where it is in quotes, since it could be part of any word.
const minBareSecret = 6

// secretsIn hides the sensitive and ephemeral strings in scope. The libraries quote values in some
// of their messages, such as a for expression's duplicate key.
func secretsIn(context *hcl.EvalContext) *strings.Replacer {
	var found secrets
	for ; context != nil; context = context.Parent() {
		for _, value := range context.Variables {
			if value != cty.NilVal {
				found.add(value, false)
			}
		}
	}
	// The replacer takes the first that matches, and one secret may start with another.
	slices.SortFunc(found.values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range slices.Concat(found.values, found.keys) {
		pairs = append(pairs, strconv.Quote(secret), "(sensitive value)")
	}
	for _, secret := range found.values {
		if len(secret) >= minBareSecret {
			pairs = append(pairs, secret, "(sensitive value)")
		}
	}
	return strings.NewReplacer(pairs...)
}

// secrets keeps maps' keys apart, since they are often ordinary words.
type secrets struct{ values, keys []string }

func (s *secrets) add(value cty.Value, hidden bool) {
	hidden = hidden || value.HasMark(marks.Sensitive) || value.HasMark(marks.Ephemeral)
	value, _ = value.Unmark()
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String && hidden && value.AsString() != "":
		s.values = append(s.values, value.AsString())
	case value.CanIterateElements():
		for key, element := range value.Elements() {
			if hidden && value.Type().IsMapType() {
				s.keys = append(s.keys, key.AsString())
			}
			s.add(element, hidden)
		}
	}
}
