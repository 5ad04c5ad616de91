package funcs

import (
	"regexp"
	"strconv"
	"strings"

	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// These say how much a call would build, for builtin.estimate. They count in floats, which do not
// overflow. For arguments that the function will refuse anyway, any small answer does.

// elementBytes is the memory for one place in a list. A new list shares its elements with the old
// ones, so only its length counts.
const elementBytes = 16

func elementCount(value cty.Value) float64 {
	if !present(value) || !isSequence(value.Type()) {
		return 0
	}
	return float64(value.LengthInt())
}

func concatBytes(args []cty.Value, _ int) float64 {
	count := 0.0
	for _, list := range args {
		count += elementCount(list)
	}
	return count * elementBytes
}

func flattenBytes(args []cty.Value, _ int) float64 {
	if !present(args[0]) || !isSequence(args[0].Type()) {
		return elementBytes
	}
	bytes := 0.0
	for _, element := range args[0].Elements() {
		bytes += flattenBytes([]cty.Value{element}, 0)
	}
	return bytes
}

func productBytes(args []cty.Value, _ int) float64 {
	rows := 1.0
	for _, set := range args {
		// With an empty set among them, this is zero, or infinity times zero: neither is over a limit.
		rows *= elementCount(set)
	}
	return rows * float64(len(args)+1) * elementBytes
}

func writtenBytes(args []cty.Value, limit int) float64 {
	return float64(Size(args[0], limit))
}

func parsedNumberBytes(args []cty.Value, limit int) float64 {
	return digitBytes(writtenBytes(args, limit))
}

// yamlBytes finds what aliases expand to. Decoding without a type shares each anchor's value.
func yamlBytes(args []cty.Value, limit int) float64 {
	source := args[0].AsString()
	if !strings.Contains(source, "&") || !strings.Contains(source, "*") || checkNesting(source) != nil {
		return 0
	}
	shared, err := yaml.Standard.Unmarshal([]byte(source), cty.DynamicPseudoType)
	if err != nil {
		return 0
	}
	return float64(Size(shared, limit))
}

func indentBytes(args []cty.Value, _ int) float64 {
	spaces, _ := args[0].AsBigFloat().Float64()
	// The padding is built even if there is no line to pad.
	return spaces * float64(max(strings.Count(args[1].AsString(), "\n"), 1))
}

func joinBytes(args []cty.Value, _ int) float64 {
	bytes, separator := 0, len(args[0].AsString())
	for _, list := range args[1:] {
		for _, element := range list.Elements() {
			if present(element) {
				bytes += separator + len(element.AsString())
			}
		}
	}
	return float64(bytes - separator)
}

func splitBytes(args []cty.Value, _ int) float64 {
	return float64(strings.Count(args[1].AsString(), args[0].AsString())) * elementBytes
}

func replaceBytes(args []cty.Value, _ int) float64 {
	subject, search, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	source, isPattern := patternIn(search)
	if !isPattern {
		return float64(strings.Count(subject, search)) * float64(len(replacement))
	}
	pattern, err := regexp.Compile(source)
	if err != nil {
		return 0
	}
	matches, matched := countMatches(pattern, subject)
	// A reference to a group gives some part of the match. The result is measured exactly later.
	references := float64(strings.Count(replacement, "$"))
	return (matches*float64(len(replacement)) + references*matched) / 8
}

func regexAllBytes(args []cty.Value, _ int) float64 {
	pattern, err := regexp.Compile(args[0].AsString())
	if err != nil {
		return 0
	}
	matches, _ := countMatches(pattern, args[1].AsString())
	return matches * float64(pattern.NumSubexp()+1) * elementBytes
}

func countMatches(pattern *regexp.Regexp, subject string) (matches, bytes float64) {
	pattern.ReplaceAllStringFunc(subject, func(match string) string {
		matches++
		bytes += float64(len(match))
		return ""
	})
	return matches, bytes
}

// The groups are the width, the precision, the argument's number and the verb.
var formatVerb = regexp.MustCompile(`%[-+# 0]*(\d*)(?:\.(\d*))?(?:\[(\d+)\])?([a-zA-Z%])`)

func formatBytes(args []cty.Value, limit int) float64 {
	bytes, next := 0.0, 1
	for _, verb := range formatVerb.FindAllStringSubmatch(args[0].AsString(), -1) {
		if verb[4] == "%" {
			continue
		}
		if verb[3] != "" {
			next, _ = strconv.Atoi(verb[3])
		}
		if next < 1 || next >= len(args) || bytes > float64(limit) {
			break
		}
		value := args[next]
		next++
		width, _ := strconv.ParseFloat(verb[1], 64)
		precision, _ := strconv.ParseFloat(verb[2], 64)
		length := float64(Size(value, limit))
		switch {
		case strings.Contains("bdoxXeEfgG", verb[4]):
			if number, err := convert.Convert(value, cty.Number); err == nil {
				length = float64(Size(number, limit))
			}
			length += precision
		case precision > 0 && verb[4] != "v":
			length = min(length, precision)
		}
		bytes += max(width, length)
	}
	return bytes
}

func formatListBytes(args []cty.Value, limit int) float64 {
	rows := 1
	lists := make([][]cty.Value, len(args))
	for i, arg := range args {
		if elementCount(arg) > 0 {
			lists[i] = arg.AsValueSlice()
			rows = len(lists[i])
		}
	}
	bytes := float64(rows) * float64(len(args[0].AsString()))
	row := append([]cty.Value(nil), args...)
	for r := 0; r < rows && bytes <= float64(limit); r++ {
		for i, list := range lists {
			if r < len(list) {
				row[i] = list[r]
			}
		}
		bytes += formatBytes(row, limit)
	}
	return bytes
}
