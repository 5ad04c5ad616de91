package program

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/daemon"
	"resmon.invalid/hcl/internal/diagnose"
	"resmon.invalid/hcl/internal/register"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// maxShown keeps a mistake that every instance of a large block shares from burying the others.
const maxShown = 20

// A report gathers how a pass has gone, and ends it.
type report struct {
	pass  *daemon.Pass
	files map[string]*hcl.File
	shown map[shownKey]bool
	times map[hcl.Range]int
	// errors are sent with the end, since the first to arrive stops the pass.
	errors []*pb.Diagnostic
	end    pb.End
	ended  bool
}

type shownKey struct {
	severity hcl.DiagnosticSeverity
	summary  string
	at       hcl.Range
}

func newReport(pass *daemon.Pass) *report {
	return &report{pass: pass, shown: map[shownKey]bool{}, times: map[hcl.Range]int{}}
}

// note reports whether there are no errors among them.
func (r *report) note(diags hcl.Diagnostics) bool {
	for _, diag := range diags {
		key := shownKey{severity: diag.Severity, summary: diag.Summary}
		note := &pb.Diagnostic{Severity: pb.Severity_SEVERITY_WARNING}
		if diag.Subject != nil {
			key.at, note.Source = *diag.Subject, register.Position(*diag.Subject)
		} else {
			key.summary += diag.Detail
		}
		if r.shown[key] || r.times[key.at] >= maxShown && (diag.Severity != hcl.DiagError || r.failed()) {
			continue
		}
		r.shown[key] = true
		r.times[key.at]++
		if note.Message = r.text(hcl.Diagnostics{diag}); diag.Severity == hcl.DiagError {
			note.Severity = pb.Severity_SEVERITY_ERROR
			r.errors = append(r.errors, note)
		} else {
			r.pass.Log(note)
		}
	}
	return !diags.HasErrors()
}

// warn shows errors as warnings.
func (r *report) warn(diags hcl.Diagnostics) {
	for _, diag := range diags {
		warning := *diag
		warning.Severity = hcl.DiagWarning
		r.note(hcl.Diagnostics{&warning})
	}
}

func (r *report) text(err error) string {
	var diags hcl.Diagnostics
	if !errors.As(err, &diags) {
		return strings.ToValidUTF8(err.Error(), "\uFFFD")
	}
	var texts []string
	for _, diag := range diags {
		texts = append(texts, diagnose.Text(diag, r.files))
	}
	return strings.ToValidUTF8(strings.Join(texts, "\n\n"), "\uFFFD")
}

func (r *report) failed() bool { return len(r.errors) > 0 }

// skip says that the pass has not got through a block, so that nothing counts as dropped.
func (r *report) skip(at hcl.Range) {
	r.end.SkippedCallbacks = append(r.end.SkippedCallbacks, register.Position(at))
}

// leaveUndecided says the same of a block that has not declared its instances, and names those.
func (r *report) leaveUndecided(patterns []string) {
	r.end.Undecided = append(r.end.Undecided, patterns...)
}

func (r *report) finish() {
	if r.ended {
		return
	}
	r.ended, r.end.Succeeded = true, !r.failed()
	for _, note := range r.errors {
		r.pass.Log(note)
	}
	if r.failed() {
		r.end.Error, r.end.Stays = "the configuration has errors", false
	}
	r.pass.End(&r.end)
}
