// Package lockfile reads and writes .terraform.lock.hcl, which pins each provider's version and checksums.
package lockfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/address"
)

// Name is the file's, in the root module's folder.
const Name = ".terraform.lock.hcl"

// A File is a lock file. Its zero value is an empty one.
type File struct {
	Entries []Entry
	// text is what was read.
	text []byte
}

// An Entry is one provider's block.
type Entry struct {
	Provider address.Provider
	Version  string
	// Constraints only tell the reader why this version was chosen.
	Constraints string
	Hashes      []string
}

// Read takes a missing file as empty.
func Read(root string) (File, hcl.Diagnostics) {
	text, err := os.ReadFile(filepath.Join(root, Name))
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, nil
	}
	if err != nil {
		return File{}, problem(nil, "It cannot be read: %v.", err)
	}
	parsed, diags := hclsyntax.ParseConfig(text, Name, hcl.InitialPos)
	if diags.HasErrors() {
		return File{}, diags
	}
	content, diags := parsed.Body.Content(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "provider", LabelNames: []string{"source"}},
		// Reserved by Terraform, which ignores it.
		{Type: "module", LabelNames: []string{"path"}},
	}})
	file := File{text: text}
	for _, block := range content.Blocks.OfType("provider") {
		entry, more := decode(block)
		if !more.HasErrors() && file.index(entry.Provider) >= 0 {
			more = problem(&block.DefRange, "It locks %s twice. Remove one of the blocks.", entry.Provider)
		}
		diags = append(diags, more...)
		file.Entries = append(file.Entries, entry)
	}
	if diags.HasErrors() {
		return File{}, diags
	}
	return file, diags
}

func decode(block *hcl.Block) (Entry, hcl.Diagnostics) {
	var body struct {
		Version     string   `hcl:"version"`
		Constraints string   `hcl:"constraints,optional"`
		Hashes      []string `hcl:"hashes,optional"`
	}
	if diags := gohcl.DecodeBody(block.Body, nil, &body); diags.HasErrors() {
		return Entry{}, diags
	}
	provider, ok := ParseProvider(block.Labels[0])
	if !ok {
		return Entry{}, problem(&block.LabelRanges[0], "Write a provider as HOST/NAMESPACE/NAME.")
	}
	if _, err := parseVersion(body.Version); err != nil {
		return Entry{}, problem(&block.DefRange, "%v.", err)
	}
	for _, hash := range body.Hashes {
		if strings.Index(hash, ":") < 1 {
			return Entry{}, problem(&block.DefRange, "The hash %q does not start with its kind, such as h1:.", hash)
		}
	}
	return Entry{provider, body.Version, body.Constraints, body.Hashes}, nil
}

// ParseProvider reads HOST/NAMESPACE/NAME.
func ParseProvider(text string) (address.Provider, bool) {
	parts := strings.Split(strings.ToLower(text), "/")
	if len(parts) != 3 || slices.Contains(parts, "") {
		return address.Provider{}, false
	}
	return address.Provider{Host: parts[0], Namespace: parts[1], Type: parts[2]}, true
}

func problem(at *hcl.Range, format string, arguments ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{
		Severity: hcl.DiagError,
		Summary:  "Invalid " + Name,
		Detail:   fmt.Sprintf(format, arguments...),
		Subject:  at,
	}}
}

// Find treats the two public registries as one. If both are there, the provider's own host wins.
func (f File) Find(provider address.Provider) (Entry, bool) {
	at := f.index(provider)
	if at < 0 {
		at = slices.IndexFunc(f.Entries, func(entry Entry) bool { return entry.Provider.Short() == provider.Short() })
	}
	if at < 0 {
		return Entry{}, false
	}
	return f.Entries[at], true
}

func (f File) index(provider address.Provider) int {
	return slices.IndexFunc(f.Entries, func(entry Entry) bool { return entry.Provider == provider })
}

// Check makes sure that the locked version meets all the constraints.
func (e Entry) Check(constraints []string) error {
	locked, err := parseVersion(e.Version)
	if err != nil {
		return err
	}
	wanted, err := parseConstraints(constraints)
	if err != nil {
		return err
	}
	if len(wanted) > 0 && !versions.MeetingConstraints(wanted).Has(locked) {
		return fmt.Errorf("%s locks %s at %s, which does not meet %q. Run `resmon install --upgrade`",
			Name, e.Provider.Short(), e.Version, format(wanted))
	}
	return nil
}
