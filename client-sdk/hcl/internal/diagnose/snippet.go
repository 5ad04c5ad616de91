package diagnose

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hcled"
)

const (
	maxLines      = 12
	maxLinesAbove = 3
	maxLineWidth  = 200
)

// snippet names the place, and gives its lines if there is a file.
func snippet(subject hcl.Range, context *hcl.Range, file *hcl.File) []string {
	heading := "  on " + escape(cut(subject.Filename, maxSummary))
	if subject.Start.Line > 0 {
		heading += fmt.Sprintf(" line %d", subject.Start.Line)
	}
	if file == nil || subject.Start.Byte < 0 || subject.Start.Byte > len(file.Bytes) {
		return []string{heading}
	}
	if block := hcled.ContextString(file, subject.Start.Byte); block != "" {
		heading += ", in " + escape(cut(block, maxLineWidth))
	}
	around := subject
	if context != nil && context.Filename == subject.Filename {
		around = hcl.RangeOver(subject, *context)
	}
	return append([]string{heading + ":"}, sourceLines(file.Bytes, subject, around)...)
}

// sourceLines goes by bytes. A range inside a JSON string can claim lines that the file lacks.
func sourceLines(text []byte, subject, around hcl.Range) []string {
	lineStart := func(at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }
	start := lineStart(subject.Start.Byte)
	for above := 0; above < maxLinesAbove && start > max(0, around.Start.Byte); above++ {
		start = lineStart(start - 1)
	}
	var out []string
	first := 1 + bytes.Count(text[:start], []byte("\n"))
	for number := first; start <= len(text) && (start <= subject.Start.Byte || start < around.End.Byte); number++ {
		if number == first+maxLines {
			return append(out, "      ...")
		}
		line, _, _ := bytes.Cut(text[start:], []byte("\n"))
		margin := fmt.Sprintf("%4d: ", number)
		from, to := subject.Start.Byte-start, subject.End.Byte-start
		pointed := from >= 0 && from <= len(line)
		if !pointed {
			from, to = 0, 0
		}
		before, marked, after := window(strings.TrimSuffix(string(line), "\r"), from, to)
		out = append(out, strings.TrimRight(margin+before+marked+after, " "))
		if pointed && to <= len(line)+1 {
			indent := strings.Repeat(" ", len(margin)+utf8.RuneCountInString(before))
			out = append(out, indent+strings.Repeat("^", max(1, utf8.RuneCountInString(marked))))
		}
		start += len(line) + 1
	}
	return out
}

// window splits a line around a part of it, and shortens each piece if the line is long.
func window(line string, from, to int) (before, marked, after string) {
	from = letterStart(line, min(from, len(line)))
	to = max(from, letterStart(line, min(to, len(line))))
	before, marked, after = line[:from], line[from:to], line[to:]
	if len(line) > maxLineWidth {
		const side = maxLineWidth / 3
		if len(before) > side {
			before = "..." + before[letterStart(before, len(before)-side):]
		}
		marked, after = cut(marked, side), cut(after, maxLineWidth-len(before)-min(len(marked), side))
	}
	return escape(before), escape(marked), escape(after)
}
