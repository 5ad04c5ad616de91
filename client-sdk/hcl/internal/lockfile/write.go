package lockfile

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

const header = "# The versions and checksums of this configuration's providers.\n" +
	"# `resmon install` and `tofu init` write this file anew, so edits may be lost.\n"

// Write replaces the file in one step, and tells whether it did. If the entries are those that were
// read, the file stays as it is.
func (f File) Write(root string, entries []Entry) (bool, error) {
	blocks := encode(entries)
	if bytes.Equal(blocks, encode(f.Entries)) {
		return false, nil
	}
	// A team may share one lock file by links.
	path, err := filepath.EvalSymlinks(filepath.Join(root, Name))
	if errors.Is(err, fs.ErrNotExist) {
		path = filepath.Join(root, Name)
	} else if err != nil {
		return false, err
	}
	text := append(f.header(), blocks...)
	if bytes.Contains(f.text, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return true, replace(path, text)
}

// header keeps the comment that the file starts with, so that a diff shows only what changed.
func (f File) header() []byte {
	var kept []byte
	for line := range bytes.Lines(bytes.TrimPrefix(f.text, []byte("\ufeff"))) {
		if !bytes.HasPrefix(line, []byte("#")) {
			break
		}
		kept = append(append(kept, bytes.TrimRight(line, "\r\n")...), '\n')
	}
	if kept == nil {
		return []byte(header)
	}
	return kept
}

// encode lays entries out as tofu does.
func encode(entries []Entry) []byte {
	var text bytes.Buffer
	quoted := func(value string) string { return string(hclwrite.TokensForValue(cty.StringVal(value)).Bytes()) }
	for _, entry := range slices.SortedFunc(slices.Values(entries), compare) {
		text.WriteString("\nprovider " + quoted(entry.Provider.String()) + " {\nversion = " + quoted(entry.Version) + "\n")
		if entry.Constraints != "" {
			text.WriteString("constraints = " + quoted(entry.Constraints) + "\n")
		}
		if len(entry.Hashes) > 0 {
			text.WriteString("hashes = [\n")
			for _, hash := range slices.Compact(slices.Sorted(slices.Values(entry.Hashes))) {
				text.WriteString(quoted(hash) + ",\n")
			}
			text.WriteString("]\n")
		}
		text.WriteString("}\n")
	}
	return hclwrite.Format(text.Bytes())
}

func compare(a, b Entry) int {
	return cmp.Or(
		cmp.Compare(a.Provider.Host, b.Provider.Host),
		cmp.Compare(a.Provider.Namespace, b.Provider.Namespace),
		cmp.Compare(a.Provider.Type, b.Provider.Type),
	)
}

func replace(path string, text []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	draft, err := os.CreateTemp(filepath.Dir(path), Name+".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
