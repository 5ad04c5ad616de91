package install

import (
	"encoding/json"
	"fmt"
	"slices"

	"resmon.invalid/hcl/internal/lockfile"
)

// installed is what `resmon install` sends to `resmon-hcl lock`.
type installed struct {
	Providers []struct {
		Source, Version, Constraints string
		Hashes                       []string
	}
}

// Lock writes the lock file for the providers on the input, and gives the exit code.
func Lock(options Options) int {
	var given installed
	if err := json.NewDecoder(options.Input).Decode(&given); err != nil {
		return options.fail(fmt.Errorf("`resmon-hcl lock` is run by `resmon install`, and cannot read its input: %w", err))
	}
	file, diags := lockfile.Read(options.Folder)
	if options.report(diags, nil) {
		return 1
	}
	var wanted lockfile.File
	for _, each := range given.Providers {
		provider, ok := lockfile.ParseProvider(each.Source)
		if !ok {
			return options.fail(fmt.Errorf("%q is not HOST/NAMESPACE/NAME", each.Source))
		}
		entry := lockfile.Entry{Provider: provider, Version: each.Version, Constraints: each.Constraints, Hashes: each.Hashes}
		wanted.Entries = append(wanted.Entries, entry)
	}
	entries := slices.Clone(wanted.Entries)
	for _, old := range file.Entries {
		switch now, used := wanted.Find(old.Provider); {
		case !used:
			fmt.Fprintf(options.Progress, "Unlocking %s, which the configuration no longer uses\n", old.Provider.Short())
		case now.Provider != old.Provider:
			// A team that uses both tools has an entry for each public registry.
			entries = append(entries, old)
		}
	}
	changed, err := file.Write(options.Folder, entries)
	if err != nil {
		return options.fail(fmt.Errorf("cannot write %s: %w", lockfile.Name, err))
	}
	if changed {
		fmt.Fprintf(options.Progress, "Wrote %s. Commit it, so that everyone gets the same providers\n", lockfile.Name)
	}
	return 0
}
