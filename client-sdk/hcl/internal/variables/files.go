package variables

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/config"
)

func (r *reader) automaticFiles() {
	entries, err := os.ReadDir(r.folder)
	if err != nil {
		r.fail("Cannot look for .tfvars files", "%s.", err)
	}
	var first, then []string
	for _, entry := range entries {
		switch name := strings.TrimSuffix(entry.Name(), ".json"); {
		case strings.HasPrefix(name, ".#"), strings.HasPrefix(name, "._"):
			// Emacs and macOS leave these beside a file. Other hidden files count, as in tofu.
		case name == "terraform.tfvars":
			first = append(first, entry.Name())
		case strings.HasSuffix(name, ".auto.tfvars"):
			then = append(then, entry.Name())
		}
	}
	for _, name := range append(first, then...) {
		// Opening a pipe would wait for ever.
		if info, err := os.Stat(filepath.Join(r.folder, name)); err == nil && !info.Mode().IsRegular() {
			r.fail("Cannot read "+name, "It is not a regular file.")
			continue
		}
		r.file(name)
	}
}

func (r *reader) file(name string) {
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.folder, name)
	}
	file, diags := config.ParseFile(path, name)
	var assignments hcl.Attributes
	if !diags.HasErrors() {
		assignments, diags = assignmentsIn(file.Body)
	}
	// Any line may hold a secret, if only under a misspelt name.
	if slices.ContainsFunc(slices.Collect(maps.Values(r.declared)), isSecret) {
		file = nil
	}
	r.diags = append(r.diags, shownIn(file, diags)...)

	var undeclared []*hcl.Attribute
	for variable, assignment := range assignments {
		if r.declared[variable] == nil {
			undeclared = append(undeclared, assignment)
		}
		r.offers[variable] = func(*config.Variable) (config.Given, hcl.Diagnostics) {
			value, diags := assignment.Expr.Value(nil)
			return config.Given{Value: value, Range: assignment.Expr.Range().Ptr(), From: name, File: file}, shownIn(file, diags)
		}
	}
	r.warnOfUndeclared(undeclared)
}

func assignmentsIn(body hcl.Body) (hcl.Attributes, hcl.Diagnostics) {
	if native, ok := body.(*hclsyntax.Body); ok && len(native.Blocks) > 0 {
		return nil, hcl.Diagnostics{{
			Severity: hcl.DiagError,
			Summary:  "Block in a variables file",
			Detail:   "Such a file only gives values, each as NAME = VALUE. Variables are declared in a .tf file.",
			Subject:  native.Blocks[0].TypeRange.Ptr(),
		}}
	}
	return body.JustAttributes()
}

// shownIn lets diagnostics show the file's lines. With no file, it takes out what they quote of it.
func shownIn(file *hcl.File, diags hcl.Diagnostics) hcl.Diagnostics {
	for _, diag := range diags {
		if file != nil {
			diag.Extra = file
			continue
		}
		diag.Expression, diag.EvalContext = nil, nil
		if diag.Subject != nil && strings.Contains(diag.Detail, `"`) {
			diag.Detail = "The text is not shown, since the file may hold sensitive values."
		}
	}
	return diags
}

// warnOfUndeclared gives one warning for a file, since many projects share theirs.
func (r *reader) warnOfUndeclared(assignments []*hcl.Attribute) {
	if len(assignments) == 0 {
		return
	}
	const named = 5
	slices.SortFunc(assignments, func(a, b *hcl.Attribute) int { return a.Range.Start.Byte - b.Range.Start.Byte })
	var names []string
	for _, each := range assignments[:min(len(assignments), named)] {
		names = append(names, fmt.Sprintf("%q", each.Name))
	}
	list := strings.Join(names, ", ")
	if more := len(assignments) - named; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	r.diags = append(r.diags, &hcl.Diagnostic{
		Severity: hcl.DiagWarning,
		Summary:  "Value for an undeclared variable",
		Detail:   "The root module does not declare, and so ignores, " + list + "." + config.Suggest(assignments[0].Name, maps.Keys(r.declared)),
		Subject:  &assignments[0].NameRange,
	})
}
