package funcs

import (
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/crypto/bcrypt"
)

// Each step doubles the time. This takes over a minute, and bcrypt's own greatest takes days.
const maxBcryptCost = 20

// impureFunctions are those whose result changes from one run to the next.
func impureFunctions(options Options) map[string]builtin {
	unless := func(withheld bool, run body) body {
		if !withheld {
			return run
		}
		return func([]cty.Value) (cty.Value, error) {
			if options.Impure != nil {
				options.Impure()
			}
			return cty.UnknownVal(cty.String), nil
		}
	}
	now := func([]cty.Value) (cty.Value, error) { return timestamp(time.Now()), nil }
	started := func([]cty.Value) (cty.Value, error) { return timestamp(options.Started), nil }
	random := func([]cty.Value) (cty.Value, error) { return cty.StringVal(uuid.NewString()), nil }
	return map[string]builtin{
		"bcrypt":        defineVariadic(cty.String, unless(options.Dry, hashPassword), text("str"), param("cost", cty.Number)),
		"plantimestamp": define(cty.String, unless(options.Started.IsZero(), started)),
		"timestamp":     define(cty.String, unless(options.Dry, now)),
		"uuid":          define(cty.String, unless(options.Dry, random)),
	}
}

func timestamp(moment time.Time) cty.Value {
	return cty.StringVal(moment.UTC().Format(time.RFC3339))
}

func hashPassword(args []cty.Value) (result cty.Value, err error) {
	cost := bcrypt.DefaultCost
	if len(args) > 2 {
		return cty.NilVal, errors.New("it takes a string and at most one cost")
	}
	if len(args) == 2 {
		if cost, err = wholeNumber(args, 1); err != nil {
			return cty.NilVal, err
		}
	}
	if cost > maxBcryptCost && cost <= bcrypt.MaxCost {
		return cty.NilVal, LimitError{fmt.Sprintf("a cost above %d takes too long; 10 to 14 is usual", maxBcryptCost)}
	}
	hashed, err := bcrypt.GenerateFromPassword([]byte(args[0].AsString()), cost)
	return cty.StringVal(string(hashed)), err
}
