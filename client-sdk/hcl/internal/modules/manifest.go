package modules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"resmon.invalid/hcl/internal/address"
)

// A manifest is modules.json, in which tofu and terraform list what they have installed.
type manifest struct {
	root string
	// folder holds the file and the packages. It is relative to the root, unless TF_DATA_DIR is absolute.
	folder  string
	records map[string]record
}

type record struct {
	Key     string
	Source  string
	Version string `json:",omitempty"`
	Dir     string
}

type manifestFile struct{ Modules []record }

func emptyManifest(root string) *manifest {
	folder := filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), "modules")
	return &manifest{root: root, folder: folder, records: map[string]record{}}
}

func (m *manifest) path() string { return filepath.Join(m.resolve(m.folder), "modules.json") }

// resolve makes a recorded folder usable from the working directory.
func (m *manifest) resolve(folder string) string {
	if filepath.IsAbs(folder) {
		return folder
	}
	return filepath.Join(m.root, folder)
}

func (m *manifest) read() error {
	text, err := os.ReadFile(m.path())
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(text) == 0) {
		return nil
	}
	if err != nil {
		return err
	}
	var file manifestFile
	if err := json.Unmarshal(text, &file); err != nil {
		return fmt.Errorf("%s is damaged: %w", m.path(), err)
	}
	for _, each := range file.Modules {
		m.records[each.Key] = each
	}
	return nil
}

// forget drops a module and all that it calls, and tells whether there was any.
func (m *manifest) forget(key string) bool {
	before := len(m.records)
	maps.DeleteFunc(m.records, func(other string, _ record) bool {
		return other == key || strings.HasPrefix(other, key+".")
	})
	return len(m.records) < before
}

// write replaces the file in one step.
func (m *manifest) write() error {
	m.records[""] = record{Dir: "."}
	byKey := func(a, b record) int { return cmp.Compare(a.Key, b.Key) }
	text, err := json.Marshal(manifestFile{slices.SortedFunc(maps.Values(m.records), byKey)})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(m.resolve(m.folder), 0o777); err != nil {
		return err
	}
	draft := filepath.Join(m.resolve(m.folder), stagingPrefix+"manifest")
	if err := os.WriteFile(draft, text, 0o666); err != nil {
		return err
	}
	return os.Rename(draft, m.path())
}

func keyOf(path address.Module) string {
	names := make([]string, len(path))
	for at, step := range path {
		names[at] = step.Name
	}
	return strings.Join(names, ".")
}

// A request is what a module block asks for.
type request struct {
	key         string
	source      source
	constraints version.Constraints
}

func parseRequest(path address.Module, sourceText, constraints string) (request, error) {
	source, err := parseSource(sourceText)
	wanted := request{key: keyOf(path), source: source}
	if err != nil || constraints == "" {
		return wanted, err
	}
	if source.registry == "" {
		return wanted, errors.New("only a module from a registry has versions: remove the version argument")
	}
	if wanted.constraints, err = version.NewConstraint(constraints); err != nil {
		return wanted, fmt.Errorf(`%q is not a version constraint, such as "~> 1.2"`, constraints)
	}
	return wanted, nil
}

// find gives the folder of an installed module, or says why it will not do.
func (m *manifest) find(wanted request) (string, error) {
	installed, ok := m.records[wanted.key]
	if !ok {
		return "", errors.New("it is not installed")
	}
	if recorded, err := parseSource(installed.Source); err != nil || !recorded.same(wanted.source) {
		return "", fmt.Errorf("it was installed from another source, %s", redact(installed.Source))
	}
	if len(wanted.constraints) > 0 {
		if has, err := version.NewVersion(installed.Version); err != nil || !wanted.constraints.Check(has) {
			return "", fmt.Errorf("the installed version, %s, does not meet %q", installed.Version, wanted.constraints)
		}
	}
	if info, err := os.Stat(m.resolve(installed.Dir)); err != nil || !info.IsDir() {
		return "", fmt.Errorf("its folder, %s, is gone", installed.Dir)
	}
	return filepath.Clean(installed.Dir), nil
}
