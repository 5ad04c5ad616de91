package funcs

import (
	"errors"
	"fmt"
	"math"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// LimitError says that an evaluation was stopped for its size, and not because it is wrong. So try
// and can pass it on, whether it is a function's error or a diagnostic's Extra, by value or pointer.
type LimitError struct {
	Message string
}

func (e LimitError) Error() string { return e.Message }

func asLimit(err error) (LimitError, bool) {
	if pointer, ok := errors.AsType[*LimitError](err); ok {
		return *pointer, true
	}
	return errors.AsType[LimitError](err)
}

// LimitIn returns the first LimitError behind any of the diagnostics.
func LimitIn(diags hcl.Diagnostics) (LimitError, bool) {
	for _, diag := range diags {
		cause, _ := hcl.DiagnosticExtra[error](diag)
		if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok {
			cause = errors.Join(cause, call.FunctionCallError())
		}
		if found, ok := asLimit(cause); ok {
			if found.Message == "" {
				found.Message = diag.Detail
			}
			return found, true
		}
	}
	return LimitError{}, false
}

// A limit is a number of bytes. Zero is no limit.
type limit int

func (l limit) exceeded(what string) error {
	return LimitError{fmt.Sprintf(
		"%s larger than the limit of %d bytes; make it smaller, or raise the daemon's --max-resource-bytes", what, l)}
}

func (l limit) check(bytes float64) error {
	if l > 0 && bytes > float64(l) {
		return l.exceeded("the result would be")
	}
	return nil
}

func (l limit) measure(value cty.Value) error {
	if l == 0 {
		return nil
	}
	return l.check(float64(Size(value, int(l))))
}

// An argument may hold every instance of a resource, so it may be far larger than any one of them.
const leastPartsAllowed = 1 << 22

// survey reports whether the value is wholly known. It refuses one with too many parts to walk.
func (l limit) survey(value cty.Value) (known bool, err error) {
	left := math.MaxInt
	if l > 0 {
		left = max(int(l)/elementBytes, leastPartsAllowed)
	}
	known = true
	finished := walk(value, "", func(_ string, part cty.Value) bool {
		left--
		if !part.IsKnown() {
			known = false
		} else if l > 0 && part.Type() == cty.Number && !part.IsNull() && numberBytes(part) > int(l) {
			return false
		}
		return left >= 0
	})
	if !finished {
		return false, l.exceeded("an argument is")
	}
	return known, nil
}

// The parsers call themselves for each level, and Go cannot recover from a full stack.
const maxNesting = 10_000

// checkNesting refuses JSON, YAML or HCL that nests absurdly. It need not be exact, so it also
// counts brackets in strings.
func checkNesting(source string) error {
	brackets, prefixes := 0, 0
	for i := range len(source) {
		switch source[i] {
		case '[', '{', '(':
			brackets++
		case ']', '}', ')':
			brackets = max(brackets-1, 0)
		case '-', '!', '?':
			prefixes++
		case ' ':
		default:
			prefixes = 0
		}
		if brackets+prefixes > maxNesting {
			return LimitError{fmt.Sprintf("the text nests more than %d levels deep", maxNesting)}
		}
	}
	return nil
}
