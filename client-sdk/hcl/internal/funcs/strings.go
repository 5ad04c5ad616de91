package funcs

import (
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func stringFunctions() map[string]builtin {
	replacer := define(cty.String, replace, text("str"), text("substr"), text("replace"))
	replacer.estimate = replaceBytes
	maybeUnknown := function.Parameter{Name: "str", Type: cty.String, AllowUnknown: true}
	return map[string]builtin{
		"chomp":       {general: stdlib.ChompFunc},
		"endswith":    define(cty.Bool, compare(strings.HasSuffix), text("str"), text("suffix")),
		"format":      {general: stdlib.FormatFunc, estimate: formatBytes},
		"formatlist":  {general: stdlib.FormatListFunc, estimate: formatListBytes},
		"indent":      {general: stdlib.IndentFunc, estimate: indentBytes},
		"join":        {general: stdlib.JoinFunc, estimate: joinBytes},
		"lower":       {general: stdlib.LowerFunc},
		"regex":       {general: stdlib.RegexFunc},
		"regexall":    {general: stdlib.RegexAllFunc, estimate: regexAllBytes},
		"replace":     replacer,
		"split":       {general: stdlib.SplitFunc, estimate: splitBytes},
		"startswith":  define(cty.Bool, startsWith, maybeUnknown, text("prefix")),
		"strcontains": defineNullable(cty.Bool, compare(strings.Contains), text("str"), text("substr")),
		"strrev":      {general: stdlib.ReverseFunc},
		"substr":      {general: stdlib.SubstrFunc},
		"title":       {general: stdlib.TitleFunc},
		"trim":        {general: stdlib.TrimFunc},
		"trimprefix":  {general: stdlib.TrimPrefixFunc},
		"trimspace":   {general: stdlib.TrimSpaceFunc},
		"trimsuffix":  {general: stdlib.TrimSuffixFunc},
		"upper":       {general: stdlib.UpperFunc},
	}
}

func compare(holds func(whole, part string) bool) body {
	return func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(holds(args[0].AsString(), args[1].AsString())), nil
	}
}

func startsWith(args []cty.Value) (cty.Value, error) {
	prefix := args[1].AsString()
	if args[0].IsKnown() {
		return cty.BoolVal(strings.HasPrefix(args[0].AsString(), prefix)), nil
	}
	// The start of an unknown string may be known, as in "db-${id}".
	if start := args[0].Range().StringPrefix(); len(start) >= len(prefix) {
		return cty.BoolVal(strings.HasPrefix(start, prefix)), nil
	}
	return cty.UnknownVal(cty.Bool), nil
}

// patternIn returns the regular expression of a search string that is between slashes.
func patternIn(search string) (string, bool) {
	rest, opens := strings.CutPrefix(search, "/")
	source, closes := strings.CutSuffix(rest, "/")
	return source, opens && closes
}

func replace(args []cty.Value) (cty.Value, error) {
	subject, search, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	source, isPattern := patternIn(search)
	if !isPattern {
		return cty.StringVal(strings.ReplaceAll(subject, search, replacement)), nil
	}
	pattern, err := regexp.Compile(source)
	if err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	return cty.StringVal(pattern.ReplaceAllString(subject, replacement)), nil
}
