// Package install is the half of `resmon install` that reads HCL. It fetches modules, tells the
// command which providers to fetch and from where, and then locks those that it is told of.
package install

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/diagnose"
	"resmon.invalid/hcl/internal/lockfile"
	"resmon.invalid/hcl/internal/modules"
	"resmon.invalid/hcl/internal/variables"
)

// Options are those of both subcommands.
type Options struct {
	Folder    string
	Upgrade   bool
	Variables []variables.Source
	// Input and Output carry JSON to and from `resmon install`. Progress is for its user.
	Input            io.Reader
	Output, Progress io.Writer
}

// A need is one provider, as `resmon-hcl install` describes it.
type need struct {
	Source      string  `json:"source"`
	Constraints string  `json:"constraints"`
	Lock        *locked `json:"lock"`
	Places      []place `json:"places"`
}

type locked struct {
	Version string   `json:"version"`
	Hashes  []string `json:"hashes"`
}

// Command runs `resmon-hcl install [--upgrade]` or `resmon-hcl lock` in the working directory.
func Command(name string, args []string, sources []variables.Source) (exitCode int) {
	options := Options{Folder: ".", Variables: sources, Input: os.Stdin, Output: os.Stdout, Progress: os.Stderr}
	options.Upgrade = slices.Equal(args, []string{"--upgrade"})
	switch {
	case name == "lock" && len(args) == 0:
		return Lock(options)
	case name == "install" && (len(args) == 0 || options.Upgrade):
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		return Install(whileParentLives(ctx), options)
	}
	fmt.Fprintln(os.Stderr, "usage: resmon-hcl install [--upgrade], or resmon-hcl lock. `resmon install` runs both")
	return 2
}

// whileParentLives keeps a download from outliving a command that was killed.
func whileParentLives(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	parent := os.Getppid()
	go func() {
		defer cancel()
		for os.Getppid() == parent && ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	return ctx
}

// Install fetches the modules, describes the providers on the output, and gives the exit code.
func Install(ctx context.Context, options Options) int {
	settings, err := readSettings()
	if err != nil {
		return options.fail(err)
	}
	for _, warning := range settings.warnings {
		fmt.Fprintln(options.Progress, "warning:", warning)
	}
	file, diags := lockfile.Read(options.Folder)
	if options.report(diags, nil) {
		return 1
	}
	installer, err := modules.Open(ctx, modules.Options{
		Root: options.Folder, Upgrade: options.Upgrade, Hosts: settings.hosts, Progress: options.Progress,
	})
	if err != nil {
		return options.fail(err)
	}
	defer installer.Close()
	loaded, diags := config.Load(config.Options{
		Folder:    options.Folder,
		Variables: variables.Read(options.Folder, os.Environ(), nil, options.Variables),
		Locate:    installer.Locate,
	})
	if ctx.Err() != nil {
		return 130
	}
	if !diags.HasErrors() && !options.Upgrade {
		_, diags = file.Choose(loaded.Requirements)
	}
	if options.report(diags, loaded.Files) {
		return 1
	}
	if err := installer.Finish(localModules(loaded.Root)); err != nil {
		return options.fail(err)
	}
	needs, err := needsOf(loaded.Requirements, file, settings)
	if err == nil {
		err = json.NewEncoder(options.Output).Encode(map[string][]need{"providers": needs})
	}
	if err != nil {
		return options.fail(err)
	}
	return 0
}

func localModules(root *config.Module) (local []modules.Local) {
	for module := range root.All() {
		if module.Call == nil || !config.IsLocal(module.Call.Source) {
			continue
		}
		source := path.Clean(strings.ReplaceAll(module.Call.Source, `\`, "/"))
		if !strings.HasPrefix(source, "../") {
			source = "./" + source
		}
		local = append(local, modules.Local{Path: module.Path, Source: source, Folder: module.Folder})
	}
	return local
}

func needsOf(requirements map[string]*config.Requirement, file lockfile.File, settings settings) ([]need, error) {
	needs := []need{}
	for _, short := range slices.Sorted(maps.Keys(requirements)) {
		provider := requirements[short].Provider
		constraints, err := lockfile.Constraints(requirements[short].Constraints)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", short, err)
		}
		var lock *locked
		// The two public registries build some providers apart, so the hashes hold only for this one.
		if entry, ok := file.Find(provider); ok {
			provider, lock = entry.Provider, &locked{entry.Version, append([]string{}, entry.Hashes...)}
		}
		needs = append(needs, need{provider.String(), constraints, lock, settings.places(provider)})
	}
	return needs, nil
}

// report shows the errors, and tells whether there are any. Warnings are left to a run.
func (o Options) report(diags hcl.Diagnostics, files map[string]*hcl.File) bool {
	for _, diag := range diags {
		if diag.Severity == hcl.DiagError {
			fmt.Fprintf(o.Progress, "error: %s\n\n", diagnose.Text(diag, files))
		}
	}
	return diags.HasErrors()
}

func (o Options) fail(err error) int {
	fmt.Fprintln(o.Progress, "error:", err)
	return 1
}
