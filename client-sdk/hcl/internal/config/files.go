package config

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/sync/errgroup"
)

// A file is one of those that make up a module.
type file struct {
	path, name string
	override   bool
	parsed     *hcl.File
	diags      hcl.Diagnostics
}

// hiddenBy has the endings of a module's files, and for each the ending that takes its place.
var hiddenBy = map[string]string{".tf": ".tofu", ".tf.json": ".tofu.json", ".tofu": "", ".tofu.json": ""}

var stacksEndings = []string{".tfstack.hcl", ".tfcomponent.hcl", ".tfdeploy.hcl", ".tfstack.json", ".tfcomponent.json", ".tfdeploy.json"}

// listFiles gives them in the order that they apply in: by name, with the overrides last. The folder
// is at onDisk, and ranges call it shown.
func listFiles(onDisk, shown string) ([]*file, error) {
	entries, err := os.ReadDir(onDisk)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, entry := range entries {
		// What editors leave behind otherwise ends in "~" or "#", and so matches no ending.
		present[entry.Name()] = !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".")
	}
	var primary, overrides []*file
	for _, entry := range entries {
		name := entry.Name()
		found := &file{path: filepath.Join(onDisk, name), name: path.Join(shown, name)}
		stem, isModuleFile := stemOf(name, present)
		switch {
		case !present[name]:
		case shown == "." && slices.ContainsFunc(stacksEndings, func(ending string) bool { return strings.HasSuffix(name, ending) }):
			found.diags = failure(rangeAt(nil, name, 0), "Terraform Stacks are not supported",
				"Call each component from a module block, make a resmon stack for each deployment, and remove %s.", name)
			primary = append(primary, found)
		case !isModuleFile:
		case stem == "override" || strings.HasSuffix(stem, "_override"):
			found.override = true
			overrides = append(overrides, found)
		default:
			primary = append(primary, found)
		}
	}
	return append(primary, overrides...), nil
}

// stemOf takes the ending off the name of a module's file, unless another file hides it.
func stemOf(name string, present map[string]bool) (string, bool) {
	for ending, other := range hiddenBy {
		if stem, ok := strings.CutSuffix(name, ending); ok {
			return stem, other == "" || !present[stem+other]
		}
	}
	return "", false
}

func parseFiles(files []*file) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, each := range files {
		if each.diags == nil {
			group.Go(func() error { each.parse(); return nil })
		}
	}
	group.Wait()
}

func (f *file) parse() {
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		f.diags = failure(hcl.Range{}, "Cannot read "+f.name, "It is not a regular file.")
		return
	}
	f.parsed, f.diags = ParseFile(f.path, f.name)
}
