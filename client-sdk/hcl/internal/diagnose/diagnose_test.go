package diagnose

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"resmon.invalid/hcl/internal/marks"
)

// evaluated prints the errors of an expression that stands in a resource block, where var.a is the value.
func evaluated(t *testing.T, expression string, value cty.Value) string {
	t.Helper()
	text := "# A comment.\r\nresource \"a\" \"b\" {\r\n\tc = " + expression + "\r\n}\r\n"
	file, diags := hclsyntax.ParseConfig([]byte(text), "main.tf", hcl.InitialPos)
	if !diags.HasErrors() {
		_, diags = file.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes["c"].Expr.Value(&hcl.EvalContext{
			Variables: map[string]cty.Value{"var": cty.ObjectVal(map[string]cty.Value{"a": value})},
			Functions: map[string]function.Function{"parseint": stdlib.ParseIntFunc},
		})
	}
	if !diags.HasErrors() {
		t.Fatal("no error in", expression)
	}
	return Text(diags[0], map[string]*hcl.File{"main.tf": file})
}

func TestTheWholeText(t *testing.T) {
	want := `Invalid function argument

  on main.tf line 3, in resource "a" "b":
   3:   c = ["é", parseint(var.a, 10)]
                           ^^^^^
    | while calling parseint(number, base)
    | var.a is "x"

Invalid value for "number" parameter: cannot parse "x" as a base 10 integer.`
	if got := evaluated(t, `["é", parseint(var.a, 10)]`, cty.StringVal("x").Mark("other")); got != want {
		t.Error(got)
	}
}

func TestHowValuesAreDescribed(t *testing.T) {
	huge, _ := cty.ParseNumberVal("1e99999999")
	for want, value := range map[string]cty.Value{
		"var.a is null":  cty.NullVal(cty.String),
		"var.a is true":  cty.True,
		"var.a is 0.1\n": cty.MustParseNumberVal("0.1"),
		"var.a is a number with thousands of digits": huge,
		"var.a is a string, known only after apply":  cty.UnknownVal(cty.String),
		"var.a is an object with 0 attributes":       cty.EmptyObjectVal,
		"var.a is a list of string with 1 element\n": cty.ListVal([]cty.Value{cty.StringVal("x").Mark(marks.Sensitive)}),
		"var.a has a sensitive value":                cty.True.Mark(marks.Sensitive),
		"var.a has an ephemeral value":               cty.True.Mark(marks.Ephemeral),
	} {
		if got := evaluated(t, "var.a.missing", value); !strings.Contains(got, "    | "+want) {
			t.Errorf("want %q, got:\n%s", want, got)
		}
	}
}

func TestSecretsAreNotShown(t *testing.T) {
	secret := cty.StringVal("pin7")
	list := cty.ListVal([]cty.Value{secret, secret}).Mark(marks.Sensitive)
	for expression, value := range map[string]cty.Value{
		"var.a + 1":                      secret.Mark(marks.Ephemeral),
		"var.a[0] + 1":                   list,
		"parseint(var.a, 10)":            secret.Mark(marks.Sensitive),
		"[for s in var.a : s + 1]":       list,
		"{ for s in var.a : s => 1 }":    list,
		"[for k, v in var.a : k + 1]":    cty.MapVal(map[string]cty.Value{"pin7": cty.True}).Mark(marks.Sensitive),
		"{ for k, v in var.a : v => k }": cty.MapVal(map[string]cty.Value{"a": secret, "b": secret}).Mark(marks.Sensitive),
	} {
		if got := evaluated(t, expression, value); strings.Contains(got, "pin7") {
			t.Error(got)
		}
	}
	if got := evaluated(t, "[for s in var.a : s + 1]", cty.ListVal([]cty.Value{secret})); !strings.Contains(got, `s is "pin7"`) {
		t.Error(got)
	}
}

func TestTextIsShortAndSafeForATerminal(t *testing.T) {
	long := strings.Repeat("é", 100_000)
	for _, got := range []string{
		evaluated(t, `["`+long+`", var.a + 1, "`+long+`"]`, cty.StringVal(long)),
		evaluated(t, "parseint(var.a, 10) # \x1b[2J\u202e\xff\u009b", cty.StringVal("\x1b[2J"+long)),
		evaluated(t, "var.a + ["+strings.Repeat("1,\n", 10_000)+"]", cty.Zero),
		Text(&hcl.Diagnostic{Summary: "a\x1b\nb", Detail: "\a\r" + long, Subject: &hcl.Range{Filename: "\x1b.tf"}}, nil),
	} {
		unsafe := func(letter rune) bool { return letter != '\n' && unicode.In(letter, unicode.Cc, unicode.Bidi_Control) }
		if len(got) > 10_000 || !utf8.ValidString(got) || strings.ContainsFunc(got, unsafe) {
			t.Errorf("%.1000q", got)
		}
	}
	if got := evaluated(t, `["`+long+`", var.a + 1, "`+long+`"]`, cty.True); !strings.Contains(got, `éé", var.a + 1, "éé`) {
		t.Error(got)
	}
}

func TestAnyRangeCanBeShown(t *testing.T) {
	text := "{\"locals\":\r\n\n {\"a\": \"é\"}}\n"
	file, _ := json.Parse([]byte(text), "a.tf.json")
	for start := -1; start < len(text)+2; start++ {
		for end := -1; end < len(text)+2; end++ {
			at := hcl.Range{Filename: "a.tf.json", Start: hcl.Pos{Line: 1, Byte: start}, End: hcl.Pos{Line: 9, Byte: end}}
			got := Text(&hcl.Diagnostic{Summary: "A", Subject: &at, Context: &hcl.Range{Filename: at.Filename, End: at.End}, Extra: file}, nil)
			if inside := start >= 0 && start <= len(text); inside != strings.Contains(got, ":\n   ") {
				t.Fatal(start, end, got)
			}
		}
	}
}
