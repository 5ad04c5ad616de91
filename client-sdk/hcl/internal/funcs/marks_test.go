package funcs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/marks"
)

type origin struct{ name string }

// A variation is a case with one part of one argument changed.
type variation struct {
	name string
	// original is the case's result, or NilVal if it fails.
	original cty.Value
	part     cty.Value
	call     func(part cty.Value) (cty.Value, hcl.Diagnostics)
}

// variations has one for each argument of each case, and for each element at any depth.
func variations(t *testing.T) []variation {
	ctx := scope(planTable(caseFolder(t)))
	var all []variation
	for _, source := range cases(t) {
		call, ok := parse(t, source).(*hclsyntax.FunctionCallExpr)
		if !ok || call.ExpandFinal {
			continue
		}
		original, diags := call.Value(ctx)
		if diags.HasErrors() {
			original = cty.NilVal
		}
		for i, argument := range call.Args {
			whole, diags := argument.Value(ctx)
			if diags.HasErrors() {
				continue
			}
			for path, part := range cty.DeepValues(whole) {
				path := path.Copy()
				all = append(all, variation{
					name: fmt.Sprintf("%s, argument %d, depth %d", source, i, len(path)), original: original, part: part,
					call: func(part cty.Value) (cty.Value, hcl.Diagnostics) {
						changed := *call
						changed.Args = slices.Clone(call.Args)
						changed.Args[i] = &hclsyntax.LiteralValueExpr{Val: replaced(t, whole, path, part)}
						return changed.Value(ctx)
					},
				})
			}
		}
	}
	if len(all) < 1000 {
		t.Fatalf("there are only %d variations", len(all))
	}
	return all
}

func replaced(t *testing.T, whole cty.Value, at cty.Path, replacement cty.Value) cty.Value {
	changed, err := cty.Transform(whole, func(path cty.Path, part cty.Value) (cty.Value, error) {
		if !path.Equals(at) {
			return part, nil
		}
		// The elements of a list, set or map keep its type.
		if len(path) > 0 && !replacement.IsKnown() {
			if parent, err := path[:len(path)-1].Apply(whole); err != nil || parent.Type().IsCollectionType() {
				return cty.UnknownVal(part.Type()).WithSameMarks(replacement), nil
			}
		}
		return replacement, nil
	})
	must(t, err)
	return changed
}

func plain(value cty.Value) cty.Value {
	value, _ = value.UnmarkDeep()
	return value
}

func TestAForeignMarkChangesNothingElse(t *testing.T) {
	for _, v := range variations(t) {
		result, diags := v.call(v.part.Mark(origin{"x"}))
		if diags.HasErrors() != (v.original == cty.NilVal) {
			t.Errorf("%s: only one of the two fails: %s", v.name, diags)
		} else if !diags.HasErrors() && (!plain(result).RawEquals(plain(v.original)) || marks.Hidden(result) != marks.Hidden(v.original)) {
			t.Errorf("%s: %#v became %#v", v.name, v.original, result)
		}
	}
}

// The evaluator stands in for what it has not fetched yet with a marked unknown. A result without
// that mark is taken as final, and so is an error.
func TestAResultThatLacksAnUnknownsMarkDoesNotDependOnIt(t *testing.T) {
	for _, v := range variations(t) {
		if v.original == cty.NilVal {
			continue
		}
		for _, unknown := range []cty.Value{cty.DynamicVal, cty.UnknownVal(v.part.Type())} {
			result, diags := v.call(unknown.Mark(origin{"x"}))
			if diags.HasErrors() {
				t.Errorf("%s: with %#v: %s", v.name, unknown, diags)
				continue
			}
			if result.HasMarkDeep(origin{"x"}) && !(result.IsWhollyKnown() && v.original.IsWhollyKnown()) {
				continue
			}
			// An unknown of no type can change the type that its neighbours are converted to.
			converted, err := convert.Convert(plain(result), v.original.Type())
			if err != nil || canonical(t, knownParts(t, converted)) != canonical(t, knownParts(t, plain(v.original))) {
				t.Errorf("%s: with %#v, %#v became %#v", v.name, unknown, v.original, result)
			}
		}
	}
}

func TestAKnownValuesMarkIsOnEveryResultThatItDecides(t *testing.T) {
	others := map[cty.Type]cty.Value{cty.String: cty.StringVal("other"), cty.Number: cty.NumberIntVal(7), cty.Bool: cty.False}
	for _, v := range variations(t) {
		if !v.part.Type().IsPrimitiveType() || v.original == cty.NilVal || !v.original.IsKnown() {
			continue
		}
		result, diags := v.call(others[v.part.Type()].Mark(origin{"x"}))
		if !diags.HasErrors() && !result.HasMarkDeep(origin{"x"}) && !plain(result).RawEquals(plain(v.original)) {
			t.Errorf("%s: %#v became %#v", v.name, v.original, result)
		}
	}
}

func TestNoErrorShowsASecret(t *testing.T) {
	const secret = "hunter2"
	word := cty.StringVal(secret)
	secrets := []cty.Value{
		word, cty.StringVal("(" + secret + "%z ${" + secret + "} {\"" + secret), cty.StringVal("${" + secret + "}"),
		cty.TupleVal([]cty.Value{word, word}), cty.ObjectVal(map[string]cty.Value{secret: cty.EmptyObjectVal}),
		cty.MapVal(map[string]cty.Value{secret: cty.NullVal(cty.List(cty.String))}),
	}
	failures := 0
	for i, v := range variations(t) {
		for _, value := range secrets {
			if !v.part.Type().Equals(value.Type()) && !strings.HasSuffix(v.name, "depth 0") {
				continue
			}
			_, diags := v.call(value.Mark([]any{marks.Sensitive, marks.Ephemeral}[i%2]))
			failures += len(diags)
			if strings.Contains(said(diags), secret) {
				t.Errorf("%s: %s", v.name, diags)
			}
		}
	}
	if failures < 1000 {
		t.Errorf("only %d calls failed", failures)
	}

	ctx := scope(Builtin())
	ctx.Variables["secret"] = word.Mark(marks.Sensitive)
	for _, source := range []string{
		`try({ for key in [secret, secret] : key => 1 }, tonumber(secret))`,
		`try({ for key in sensitive([nonsensitive(secret), nonsensitive(secret)]) : key => 1 })`,
		`templatestring("$${{ for key in keys : key => 1 }}", { keys = [secret, secret] })`,
		`convert({ (secret) = [] }, map(string))`,
		`assumestringprefix("a", secret)`,
	} {
		if text := failure(t, ctx, source); strings.Contains(text, secret) {
			t.Errorf("%s: %s", source, text)
		}
	}
}

func TestAnErrorBesideASecretStillGivesItsReason(t *testing.T) {
	ctx := scope(planTable(caseFolder(t)))
	for source, want := range map[string]string{
		`lookup({ password = sensitive("x") }, "user")`:            `no key "user"`,
		`templatefile("hosts.tpl", { port = sensitive(1) })`:       `lacks "hosts", which is used at hosts.tpl:1`,
		`tonumber(sensitive("x"))`:                                 "could reveal a sensitive",
		`templatefile("hosts.tpl", { port = 1, hosts = [["a"]] })`: "hosts.tpl:2",
	} {
		if text := failure(t, ctx, source); !strings.Contains(text, want) {
			t.Errorf("%s: %s", source, text)
		}
	}
}

func TestWhereForeignMarksGo(t *testing.T) {
	ctx := scope(Builtin())
	ctx.Variables["a"] = cty.StringVal("a").Mark(origin{"a"})
	ctx.Variables["b"] = cty.DynamicVal.Mark(origin{"b"})
	ctx.Variables["c"] = cty.DynamicVal.Mark(origin{"c"})
	ctx.Variables["tags"] = cty.MapValEmpty(cty.String).Mark(origin{"t"})
	ctx.Variables["gaps"] = cty.ListVal([]cty.Value{cty.NullVal(cty.String).Mark(origin{"n"})})
	ctx.Variables["brief"] = cty.TupleVal([]cty.Value{ctx.Variables["a"]}).Mark(marks.Ephemeral)
	for source, want := range map[string]string{
		// A neighbour's mark would be a dependency that is none, and might close a cycle.
		`lookup({ x = b, y = c }, "x", a)`: "b",
		`element([a, b, c], 1)`:            "b",
		`merge({ x = a }, { y = c }).x`:    "a",
		`length([b, c])`:                   "",
		`flatten([[a], [{ y = c }]])[0]`:   "a",
		`try(a, b)`:                        "a",

		`lookup({ x = a, y = c }, b)`:  "abc",
		`flatten([a, b])`:              "ab",
		`try([a, { x = b }], c)`:       "ab",
		`toset(gaps)`:                  "n",
		`can([b])`:                     "b",
		`try(tags.missing, "x")`:       "t",
		`try(tonumber(a), b)`:          "ab",
		`can(tags["missing"])`:         "t",
		`nonsensitive(sensitive(a))`:   "a",
		`ephemeralasnull(brief)`:       "a",
		`convert([b], list(string))`:   "b",
		`assumeequal([b], ["x"])`:      "b",
		`assumestringprefix(b, "vpc")`: "b",
	} {
		value := evaluate(t, ctx, source)
		var found []string
		for mark := range foreignWithin(value) {
			found = append(found, mark.(origin).name)
		}
		slices.Sort(found)
		if strings.Join(found, "") != want || marks.Hidden(value) {
			t.Errorf("%s is %#v, and should have the marks %q", source, value, want)
		}
	}
}
