package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/expr"
)

// NoteUnknownFrom says that a data source has given an unknown value. In an apply, that is a secret
// which the caller may not read, so no later pass will know it.
func (e *Evaluator) NoteUnknownFrom(name string) {
	if e.Applying {
		e.withholding = append(e.withholding, name)
	}
}

// Withholds reports whether an apply has been given such a value.
func (e *Evaluator) Withholds() bool { return len(e.withholding) > 0 }

// RefuseUnknown fails for a value that is then unknown. A mark could not follow the secret instead,
// since HCL drops marks from some unknown results.
func (e *Evaluator) RefuseUnknown(value cty.Value, at hcl.Range) error {
	if !e.Withholds() || value.IsWhollyKnown() {
		return nil
	}
	return expr.Error(at, "Value is withheld", fmt.Sprintf(
		"It comes from a secret of another stack, read by %s. To apply it, you need the role `deploy` on that stack.",
		strings.Join(slices.Sorted(slices.Values(e.withholding)), " or ")))
}
