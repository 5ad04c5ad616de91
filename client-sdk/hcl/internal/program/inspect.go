package program

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/diagnose"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/moves"
	"resmon.invalid/hcl/internal/selection"
)

// An inspection is what a run must know of the files before it starts. Objects are given by patterns.
type inspection struct {
	Backend      *backend `json:"backend"`
	Protects     []string `json:"protects"`
	Forgets      []string `json:"forgets"`
	BeforeDelete []string `json:"before_delete"`
	// Digest is of those three, and of the files of all modules.
	Digest   string   `json:"digest"`
	Targets  []string `json:"targets"`
	Excludes []string `json:"excludes"`
	// Ephemeral names the root's variables that may differ between a saved plan and its apply.
	Ephemeral []string `json:"ephemeral"`
	// Providers has the type of each provider block that has settings.
	Providers []string `json:"providers,omitempty"`
}

type backend struct {
	Kind string `json:"kind"`
	Path string `json:"path"`
	At   string `json:"at"`
}

// Inspect prints an inspection, or else the errors. It needs no daemon.
func Inspect(options Options, stdin io.Reader, stdout, stderr io.Writer) error {
	var on stack
	if err := json.NewDecoder(stdin).Decode(&on); err != nil && err != io.EOF {
		return fmt.Errorf("cannot read the stack's settings: %w", err)
	}
	loaded, diags := load(options, on)
	var found inspection
	var statements *moves.Moves
	if !diags.HasErrors() {
		statements = moves.Of(loaded.Root)
		found = inspect(loaded, statements)
	}
	if !diags.HasErrors() && len(options.Targets)+len(options.Excludes) > 0 {
		var g *graph.Graph
		if g, diags = graph.Build(loaded.Root, expr.NewCompiler(new(expr.Meter)), nil); !diags.HasErrors() {
			chosen := selection.Of(g, options.Targets, options.Excludes)
			found.Targets, found.Excludes = chosen.Targets(), chosen.Excludes(statements)
		}
	}
	for _, diag := range diags {
		if diag.Severity == hcl.DiagError {
			fmt.Fprintf(stderr, "error: %s\n\n", diagnose.Text(diag, loaded.Files))
		}
	}
	if diags.HasErrors() {
		return ErrReported
	}
	return json.NewEncoder(stdout).Encode(found)
}

func inspect(loaded *config.Config, statements *moves.Moves) inspection {
	root := loaded.Root
	found := inspection{Protects: []string{}, Forgets: []string{}, BeforeDelete: []string{}, Ephemeral: []string{}}
	for name, variable := range root.Variables {
		if variable.Ephemeral {
			found.Ephemeral = append(found.Ephemeral, name)
		}
	}
	if b := root.Backend; b != nil {
		found.Backend = &backend{b.Kind, b.Path, fmt.Sprintf("%s:%d", b.Range.Filename, b.Range.Start.Line)}
	}
	add := func(patterns *[]string, wanted bool, block address.Address) {
		if wanted {
			for _, pattern := range statements.Formerly(block) {
				*patterns = append(*patterns, pattern.Pattern())
			}
		}
	}
	onDestroy := func(p *config.Provisioner) bool { return p.OnDestroy }
	for module := range root.All() {
		for name, provider := range module.Providers {
			if provider.HasSettings() {
				found.Providers = append(found.Providers, module.Source(name.Local).Type)
			}
		}
		for _, resource := range module.Resources {
			block := address.Address{Module: module.Path, Resource: resource.Address}
			add(&found.Protects, resource.PreventDestroy, block)
			add(&found.Forgets, resource.Forget, block)
			add(&found.BeforeDelete, slices.ContainsFunc(resource.Provisioners, onDestroy), block)
		}
		for _, removed := range module.Removed {
			add(&found.Forgets, !removed.Destroy, removed.From.In(module.Path))
			add(&found.BeforeDelete, len(removed.Provisioners) > 0, removed.From.In(module.Path))
		}
	}
	slices.Sort(found.Ephemeral)
	slices.Sort(found.Providers)
	slices.Sort(found.Protects)
	slices.Sort(found.Forgets)
	slices.Sort(found.BeforeDelete)
	found.Digest = digest(loaded.Files, found.Protects, found.Forgets, found.BeforeDelete)
	return found
}

// digest leaves out the files' paths, since another checkout may keep its modules elsewhere.
func digest(files map[string]*hcl.File, guards ...[]string) string {
	var sums []string
	for _, file := range files {
		sums = append(sums, fmt.Sprintf("%x", sha256.Sum256(file.Bytes)))
	}
	slices.Sort(sums)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", sums, guards)))
}
