// Package diagnose writes a diagnostic for people to read.
package diagnose

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
)

const (
	maxSummary = 500
	maxDetail  = 8000
)

// Text has the summary, the place with its lines, the values that the expression refers to, and the
// detail. It has no colours and no final newline. A file that is not among the files is shown only
// if it is the diagnostic's Extra.
func Text(diag *hcl.Diagnostic, files map[string]*hcl.File) string {
	hide := secretsIn(diag.EvalContext)
	parts := []string{escape(cut(hide.Replace(diag.Summary), maxSummary))}
	var middle []string
	if diag.Subject != nil {
		file := files[diag.Subject.Filename]
		if file == nil {
			file, _ = diag.Extra.(*hcl.File)
		}
		middle = snippet(*diag.Subject, diag.Context, file)
	}
	for _, statement := range statements(diag) {
		middle = append(middle, "    | "+escape(statement))
	}
	if len(middle) > 0 {
		parts = append(parts, strings.Join(middle, "\n"))
	}
	if detail := strings.TrimSpace(hide.Replace(diag.Detail)); detail != "" {
		lines := strings.Split(cut(detail, maxDetail), "\n")
		for at, line := range lines {
			lines[at] = escape(strings.TrimSuffix(line, "\r"))
		}
		parts = append(parts, strings.Join(lines, "\n"))
	}
	return strings.Join(parts, "\n\n")
}

// escape makes one line of text that a terminal only shows.
func escape(text string) string {
	var out strings.Builder
	for at, letter := range text {
		switch {
		case letter == '\t':
			out.WriteString("  ")
		case letter == utf8.RuneError && !strings.HasPrefix(text[at:], "\ufffd"):
			fmt.Fprintf(&out, `\x%02x`, text[at])
		case unicode.In(letter, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp), letter == '\ufeff', letter == '\u200b':
			fmt.Fprintf(&out, `\u%04x`, letter)
		default:
			out.WriteRune(letter)
		}
	}
	return out.String()
}

// cut keeps about that many bytes.
func cut(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return text[:letterStart(text, most)] + "..."
}

// letterStart goes back to the start of the letter that a byte is in.
func letterStart(text string, at int) int {
	for back := 0; back < utf8.UTFMax && at > 0 && at < len(text) && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}
