package funcs

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"golang.org/x/crypto/bcrypt"
)

func TestImpureFunctionsAreUnknownOnlyWhenWithheld(t *testing.T) {
	calls := 0
	dry := scope(Table(Options{Dry: true, Impure: func() { calls++ }}))
	for i, source := range []string{`timestamp()`, `core::uuid()`, `bcrypt("a")`, `plantimestamp()`, `templatestring("$${uuid()}", {})`} {
		if evaluate(t, dry, source).IsKnown() || calls != i+1 {
			t.Errorf("%s is known, or Impure was called %d times", source, calls)
		}
	}

	started := time.Date(2020, 5, 6, 9, 0, 0, 0, time.FixedZone("", 7200))
	wet := scope(Table(Options{Started: started, Impure: func() { t.Error("Impure was called") }}))
	holds(t, wet,
		`plantimestamp() == "2020-05-06T07:00:00Z"`,
		`timecmp(timestamp(), plantimestamp()) == 1 && endswith(timestamp(), "Z")`,
		`uuid() != uuid() && can(regex("^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", uuid()))`,
		`startswith(bcrypt("a"), "$2a$10$") && startswith(bcrypt("a", 5), "$2a$05$")`,
		`!can(bcrypt("a", 32)) && !can(bcrypt("a", 4, 4)) && !can(bcrypt("a", 4.5))`,
	)
	must(t, bcrypt.CompareHashAndPassword([]byte(evaluate(t, wet, `bcrypt("word", 4)`).AsString()), []byte("word")))
}

func TestATemplateIsParsedAndGuardedOnceForEachContent(t *testing.T) {
	folder := t.TempDir()
	guarded := 0
	ctx := scope(Table(Options{
		Folder: folder,
		Extra:  map[string]function.Function{"provider::own::shout": stdlib.UpperFunc},
		Guard: func(expr hclsyntax.Expression) {
			guarded++
			template := expr.(*hclsyntax.TemplateExpr)
			template.Parts = append(template.Parts, parse(t, `"."`))
		},
	}))
	write(t, folder, "a.tpl", "1 ${provider::own::shout(a)}")
	holds(t, ctx, `templatefile("a.tpl", { a = "x" }) == "1 X."`, `templatefile("a.tpl", { a = "y" }) == "1 Y."`)
	write(t, folder, "a.tpl", "2 ${provider::own::shout(a)}")
	holds(t, ctx, `templatefile("a.tpl", { a = "x" }) == "2 X."`, `templatestring("3", {}) == "3."`)
	if guarded != 3 {
		t.Errorf("Guard was called %d times", guarded)
	}
}

func TestOneTableServesManyGoroutines(t *testing.T) {
	ctx := scope(planTable(caseFolder(t)))
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { holds(t, ctx, `length(split(",", templatefile("countdown.tpl", { n = 500 }))) == 501`) })
	}
	all.Wait()
}

// OpenTofu 1.11 gives 0.0.16.0/20, outside the network.
func TestANegativeSubnetNumberIsRefused(t *testing.T) {
	if text := failure(t, scope(Builtin()), `cidrsubnet("10.1.0.0/16", 4, -1)`); !strings.Contains(text, "negative") {
		t.Error(text)
	}
}

func TestAssumptions(t *testing.T) {
	ctx := scope(Builtin())
	holds(t, ctx,
		`assumeequal(u.str, "a") == "a" && assumeequal(1, "1") == "1"`,
		`!issensitive(assumeequal(sensitive("a"), "a")) && issensitive(assumeequal("a", sensitive("a")))`,
		`assumenotnull(u.str) != null && assumenotnull("a") == "a" && issensitive(assumenotnull(sensitive(1)))`,
		`startswith(assumestringprefix(u.str, "vpc-"), "vpc") && assumestringprefix("vpc-1", "vpc-") == "vpc-1"`,
		`length(assumenotnull(assumelistlength(u.list, 2, 2))) == 2`,
		`length(assumelistlengthmin(u.list, 1)) > 0 && length(assumelistlengthmax(u.list, 3)) < 4`,
		`length(assumesetlengthmin(u.set, 1)) > 0 && length(assumesetlengthmax(u.set, 3)) < 4`,
		`length(assumemaplengthmin(u.map, 1)) > 0 && length(assumemaplengthmax(u.map, 3)) < 4`,
		`assumesetlength(["a", "a"], 1, 1) == toset(["a"]) && assumemaplength({ a = 1 }, 0, 1) == tomap({ a = 1 })`,
	)
	for _, source := range []string{`assumelistlengthmin(u.any, 1)`, `assumenotnull(u.any)`, `assumestringprefix(u.any, "a")`} {
		if evaluate(t, ctx, source).IsKnown() {
			t.Errorf("%s is known", source)
		}
	}
	for source, want := range map[string]string{
		`assumeequal("a", "b")`:             "not equal",
		`assumenotnull(t.str)`:              "is null",
		`assumestringprefix("sg-1", "vpc")`: "does not start",
		`assumelistlengthmin([], 1)`:        "length is 0",
		`assumesetlengthmax([1, 2], 1)`:     "length is 2",
		`assumemaplength(u.map, 2, 1)`:      "below the least",
	} {
		if text := failure(t, ctx, source); !strings.Contains(text, want) {
			t.Errorf("%s: %s", source, text)
		}
	}
}

func TestALongTupleConvertsWithoutComparingEveryPair(t *testing.T) {
	ctx := scope(Builtin())
	// With every pair compared, these would outlast the tests' time limit.
	ctx.Variables["long"] = repeated(cty.StringVal("a"), 300_000)
	holds(t, ctx, `length(tolist(long)) == length(join("", long))`, `toset(long) == toset(["a"])`)
}

func TestConvert(t *testing.T) {
	holds(t, scope(Builtin()),
		`convert(["1", 2], set(number)) == toset([1, 2])`,
		`convert({ a = 1, b = 2 }, object({ a = string, c = optional(bool, true) })) == { a = "1", c = true }`,
		`issensitive(convert({ a = sensitive(1) }, object({ a = string, c = optional(bool, true) })).a)`,
		`assumenotnull(convert(u.any, string)) != null`,
		`!can(convert("x", number)) && !can(convert(1, "number"))`,
	)
}
