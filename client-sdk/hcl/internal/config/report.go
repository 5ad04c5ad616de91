package config

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// A report collects what is wrong, so that one run can show it all.
type report struct{ diags hcl.Diagnostics }

func (r *report) fail(at hcl.Range, summary, detail string, args ...any) {
	r.diags = append(r.diags, failure(at, summary, detail, args...)...)
}

func (r *report) warn(at hcl.Range, summary, detail string, args ...any) {
	r.fail(at, summary, detail, args...)
	r.diags[len(r.diags)-1].Severity = hcl.DiagWarning
}

// add reports whether they are free of errors.
func (r *report) add(diags hcl.Diagnostics) bool {
	r.diags = append(r.diags, diags...)
	return !diags.HasErrors()
}

// sorted has them in the order of the files, and once each, however often a folder is called.
func (r *report) sorted() hcl.Diagnostics {
	order := func(a, b *hcl.Diagnostic) int {
		x, y := cmp.Or(a.Subject, &hcl.Range{}), cmp.Or(b.Subject, &hcl.Range{})
		return cmp.Or(cmp.Compare(x.Filename, y.Filename), cmp.Compare(x.Start.Byte, y.Start.Byte),
			cmp.Compare(a.Summary, b.Summary), cmp.Compare(a.Detail, b.Detail))
	}
	slices.SortFunc(r.diags, order)
	return slices.CompactFunc(r.diags, func(a, b *hcl.Diagnostic) bool { return order(a, b) == 0 })
}

// failure has no subject if the range is zero.
func failure(at hcl.Range, summary, detail string, args ...any) hcl.Diagnostics {
	diag := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(detail, args...)}
	if at.Filename != "" {
		diag.Subject = &at
	}
	return hcl.Diagnostics{diag}
}

// line names a place within a sentence.
func line(at hcl.Range) string { return fmt.Sprintf("%s line %d", at.Filename, at.Start.Line) }

// Suggest gives a sentence, with a space before it, if one of the names is close to the wrong one.
func Suggest(wrong string, names iter.Seq[string]) string {
	const farthest = 2
	best, least := "", farthest+1
	limit := levenshtein.NewParams().MaxCost(farthest + 1)
	for name := range names {
		distance := levenshtein.Distance(wrong, name, limit)
		if distance < least || distance == least && name < best {
			best, least = name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}

func sortedKeys[V any](byName map[string]V) []string { return slices.Sorted(maps.Keys(byName)) }
