package funcs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

type files struct {
	folder string
	limit  limit
}

func (f files) functions() map[string]builtin {
	matcher := define(cty.Set(cty.String), f.match, text("path"), text("pattern"))
	matcher.measured = true
	functions := map[string]builtin{
		"abspath": defineText("path", func(path string) (string, error) {
			absolute, err := filepath.Abs(f.inFolder(path))
			return filepath.ToSlash(absolute), err
		}),
		"basename": defineText("path", func(path string) (string, error) { return filepath.Base(path), nil }),
		"dirname":  defineText("path", func(path string) (string, error) { return filepath.Dir(path), nil }),
		"file":     defineText("path", f.readText),
		"filebase64": defineText("path", func(path string) (string, error) {
			content, err := f.read(path)
			return toBase64(content), err
		}),
		"fileexists": define(cty.Bool, f.exists, text("path")),
		"fileset":    matcher,
		"pathexpand": defineText("path", expandHome),
	}
	// These stream the file, so it may be of any size.
	for name, digest := range digests {
		functions["file"+name] = defineText("path", func(path string) (string, error) {
			file, err := f.open(path)
			if err != nil {
				return "", err
			}
			defer file.Close()
			return digest.of(file)
		})
	}
	return functions
}

func expandHome(path string) (string, error) {
	rest, fromHome := strings.CutPrefix(path, "~")
	if !fromHome {
		return path, nil
	}
	if rest != "" && rest[0] != '/' && rest[0] != '\\' {
		return "", errors.New("only your own home folder can be named with ~, as in ~/.ssh")
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, rest), err
}

func (f files) inFolder(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Clean(filepath.Join(f.folder, path))
}

// stat finds the file that a configuration names.
func (f files) stat(path string) (string, fs.FileInfo, error) {
	expanded, err := expandHome(path)
	if err != nil {
		return "", nil, err
	}
	found := f.inFolder(expanded)
	info, err := os.Stat(found)
	return found, info, err
}

func notRegular(path string, info fs.FileInfo) error {
	if info.IsDir() {
		return fmt.Errorf("%q is a folder, not a file", path)
	}
	return fmt.Errorf("%q is a pipe, socket or device, not a regular file", path)
}

func (f files) open(path string) (*os.File, error) {
	found, info, err := f.stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no file at %q; if a resource makes it, use that resource's attributes instead", path)
	case err != nil:
		return nil, err
	// Opening a pipe waits for a writer, and a device may never end. Modules use /dev/null for "no file".
	case !info.Mode().IsRegular() && found != os.DevNull:
		return nil, notRegular(path, info)
	}
	return os.Open(found)
}

func (f files) read(path string) ([]byte, error) {
	file, err := f.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return f.limit.read(file, "the file is")
}

func (f files) readText(path string) (string, error) {
	content, err := f.read(path)
	if err == nil && !utf8.Valid(content) {
		err = fmt.Errorf("%q is not UTF-8 text; save it as UTF-8, or use filebase64 or filesha256", path)
	}
	return string(content), err
}

func (f files) exists(args []cty.Value) (cty.Value, error) {
	_, info, err := f.stat(args[0].AsString())
	if errors.Is(err, fs.ErrNotExist) {
		return cty.False, nil
	}
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(args[0].AsString(), info)
	}
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	return cty.True, nil
}

func (f files) match(args []cty.Value) (cty.Value, error) {
	path := filepath.Clean(args[0].AsString())
	// The project's own folder is kept out of the pattern, as its name may have brackets.
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(filepath.Join(path, args[1].AsString())))
	if pattern == "" || pattern == ".." {
		return cty.SetValEmpty(cty.String), nil
	}
	tree := &boundedTree{FS: os.DirFS(f.inFolder(base))}
	matches, err := doublestar.Glob(tree, pattern)
	if tree.entries > maxEntries {
		return cty.NilVal, LimitError{fmt.Sprintf(
			"the pattern searches more than %d files; narrow it, or look for links that lead in a circle", maxEntries)}
	}
	if err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	var names []cty.Value
	for _, match := range matches {
		match = filepath.Join(base, match)
		info, err := os.Stat(f.inFolder(match))
		if err != nil {
			return cty.NilVal, err
		}
		name, err := filepath.Rel(path, match)
		if err != nil {
			return cty.NilVal, err
		}
		if info.Mode().IsRegular() {
			names = append(names, cty.StringVal(filepath.ToSlash(name)))
		}
	}
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String), nil
	}
	return cty.SetVal(names), nil
}

const maxEntries = 1_000_000

// A boundedTree seems empty once too much of it was listed. Links can make a small tree endless.
type boundedTree struct {
	fs.FS
	entries int
}

func (t *boundedTree) ReadDir(name string) ([]fs.DirEntry, error) {
	if t.entries > maxEntries {
		return nil, nil
	}
	entries, err := fs.ReadDir(t.FS, name)
	// Following a long path costs as much as listing several files.
	t.entries += len(entries) + strings.Count(name, "/")
	return entries, err
}

// Stat is here because the fallback opens the file, which waits if it is a pipe.
func (t *boundedTree) Stat(name string) (fs.FileInfo, error) {
	return fs.Stat(t.FS, name)
}
