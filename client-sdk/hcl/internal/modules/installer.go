package modules

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"resmon.invalid/hcl/internal/address"
)

// Options say how to install.
type Options struct {
	Root string
	// Upgrade fetches every module again, at the newest version that is allowed.
	Upgrade bool
	Hosts   Hosts
	// Progress gets a line for each fetch.
	Progress io.Writer
}

// An Installer fetches modules as the loader comes to them. The manifest never lists a module that
// is not all there.
type Installer struct {
	ctx      context.Context
	options  Options
	manifest *manifest
	registry *registries
	web      *web
	// turn is locked, so that two installs in one project take turns.
	turn *os.File
	// fetched has the packages of this install, so that each is downloaded once.
	fetched map[source]fetched
}

// fetched is a package on disk.
type fetched struct {
	folder string
	// subdir is where the package's server says that the module is.
	subdir string
}

// stagingPrefix starts no module's name.
const stagingPrefix = ".fetch-"

// Open waits for any other install in the same folder.
func Open(ctx context.Context, options Options) (*Installer, error) {
	turn, err := os.Open(options.Root)
	if err != nil {
		return nil, err
	}
	// A file system with no locks gives another error, and is used without one.
	if errors.Is(syscall.Flock(int(turn.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		fmt.Fprintln(options.Progress, "Waiting for another install in this folder")
		locked := make(chan error, 1)
		go func() { locked <- syscall.Flock(int(turn.Fd()), syscall.LOCK_EX) }()
		select {
		case <-locked:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	web := newWeb(ctx)
	installer := &Installer{
		ctx: ctx, options: options, manifest: emptyManifest(options.Root), web: web, turn: turn,
		registry: newRegistries(web, options.Hosts), fetched: map[source]fetched{},
	}
	if err := installer.manifest.read(); err != nil {
		fmt.Fprintf(options.Progress, "%v. Every module will be fetched again\n", err)
		if err := installer.manifest.write(); err != nil {
			turn.Close()
			return nil, err
		}
	}
	installer.sweep()
	return installer, nil
}

// Close lets the next install begin.
func (i *Installer) Close() { i.turn.Close() }

// sweep removes what a killed install left.
func (i *Installer) sweep() {
	folder := i.manifest.resolve(i.manifest.folder)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagingPrefix) {
			os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}

// Locate is a config.Locator that fetches what is missing.
func (i *Installer) Locate(module address.Module, source, versionConstraint, _ string) (string, error) {
	wanted, err := parseRequest(module, source, versionConstraint)
	if err != nil {
		return "", err
	}
	if folder, err := i.manifest.find(wanted); err == nil && !i.options.Upgrade {
		return folder, nil
	}
	folder, err := i.install(wanted)
	if i.ctx.Err() != nil {
		return "", errors.New("the install was interrupted")
	}
	if err != nil {
		return "", errors.New(printable(redact(err.Error())))
	}
	return folder, nil
}

func (i *Installer) install(wanted request) (string, error) {
	if wanted.key == "" || wanted.key[0] == '.' || strings.ContainsRune(wanted.key, '/') {
		return "", fmt.Errorf("%q is not a module's name", wanted.key)
	}
	installed := record{Key: wanted.key, Source: wanted.source.String()}
	from, token := wanted.source, ""
	if from.registry != "" {
		release, err := i.registry.resolve(wanted)
		if err != nil {
			return "", err
		}
		installed.Version, from, token = release.version, release.source, release.token
	}
	if err := from.supported(); err != nil {
		return "", err
	}
	title := strings.TrimSpace(redact(installed.Source) + " " + installed.Version)
	fmt.Fprintf(i.options.Progress, "Fetching module %s from %s\n", wanted.key, printable(title))

	packages := i.manifest.resolve(i.manifest.folder)
	if err := os.MkdirAll(packages, 0o777); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(packages, stagingPrefix)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	whole := from
	whole.subdir = ""
	staged, err := i.fetchOnce(whole, token, staging)
	if err != nil {
		return "", err
	}
	subdir, err := findSubdir(staged.folder, path.Join(staged.subdir, from.subdir))
	if err != nil {
		return "", err
	}
	installed.Dir = filepath.Join(i.manifest.folder, wanted.key, subdir)
	destination := filepath.Join(packages, wanted.key)
	if err := i.publish(installed, staged.folder, destination); err != nil {
		return "", err
	}
	i.fetched[whole] = fetched{destination, staged.subdir}
	return installed.Dir, nil
}

func (i *Installer) fetchOnce(whole source, token, staging string) (fetched, error) {
	folder := filepath.Join(staging, "package")
	if earlier, ok := i.fetched[whole]; ok && !isLink(earlier.folder) {
		return fetched{folder, earlier.subdir}, os.CopyFS(folder, os.DirFS(earlier.folder))
	}
	subdir, err := i.web.fetch(whole, token, folder)
	return fetched{folder, subdir}, err
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// findSubdir expands a pattern such as "*", which must match one folder.
func findSubdir(folder, pattern string) (string, error) {
	if pattern == "" {
		return "", nil
	}
	files := os.DirFS(folder)
	matches, _ := fs.Glob(files, pattern)
	var folders []string
	for _, match := range matches {
		if info, err := fs.Stat(files, match); err == nil && info.IsDir() {
			folders = append(folders, match)
		}
	}
	switch len(folders) {
	case 0:
		return "", fmt.Errorf("the package has no folder %q", pattern)
	case 1:
		return folders[0], nil
	}
	return "", fmt.Errorf("%q matches several folders of the package: name one of %q", pattern, folders)
}

// publish takes the old package off the list before it moves, with all that it called.
func (i *Installer) publish(installed record, staged, destination string) error {
	if i.manifest.forget(installed.Key) {
		if err := i.manifest.write(); err != nil {
			return err
		}
	}
	if err := os.Rename(destination, staged+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(staged, destination); err != nil {
		return err
	}
	i.manifest.records[installed.Key] = installed
	return i.manifest.write()
}

// A Local is a module that is called by a relative path.
type Local struct {
	Path           address.Module
	Source, Folder string
}

// Finish lists the local modules, which tofu also looks up in the manifest.
func (i *Installer) Finish(called []Local) error {
	if len(called) == 0 {
		return nil
	}
	for _, each := range called {
		key := keyOf(each.Path)
		i.manifest.records[key] = record{Key: key, Source: each.Source, Dir: each.Folder}
	}
	return i.manifest.write()
}
