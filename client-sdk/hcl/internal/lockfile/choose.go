package lockfile

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
)

// A Choice is what the daemon needs to pick a provider's binary.
type Choice struct {
	// Source has the host that the lock file names, if it names the provider.
	Source address.Provider
	// Version is the locked one, or else the constraints, which may be empty.
	Version string
}

// Choose gives the version of each required provider, by its short address.
func Choose(folder string, requirements map[string]*config.Requirement) (map[string]Choice, hcl.Diagnostics) {
	file, diags := Read(folder)
	if diags.HasErrors() {
		return nil, diags
	}
	return file.Choose(requirements)
}

// Choose is the function of that name, for a file that has been read.
func (f File) Choose(requirements map[string]*config.Requirement) (map[string]Choice, hcl.Diagnostics) {
	var diags hcl.Diagnostics
	choices := map[string]Choice{}
	for _, short := range slices.Sorted(maps.Keys(requirements)) {
		required := requirements[short]
		constraints, err := Constraints(required.Constraints)
		choice := Choice{Source: required.Provider, Version: constraints}
		if entry, locked := f.Find(required.Provider); locked && err == nil {
			choice, err = Choice{Source: entry.Provider, Version: entry.Version}, entry.Check(required.Constraints)
		}
		if err != nil {
			diags = append(diags, &hcl.Diagnostic{
				Severity: hcl.DiagError,
				Summary:  "No usable version of " + short,
				Detail:   err.Error() + ".",
				Subject:  required.Range.Ptr(),
			})
			continue
		}
		choices[short] = choice
	}
	return choices, diags
}
