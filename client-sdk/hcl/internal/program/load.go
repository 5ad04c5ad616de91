// Package program is a configuration as a program: it loads the files, and plays one pass of a run.
package program

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/modules"
	"resmon.invalid/hcl/internal/variables"
)

// Options are what the resmon command was given, and passes on in RESMON_HCL_OPTIONS.
type Options struct {
	Variables    []variables.Source `json:"variables"`
	Started      time.Time          `json:"started"`
	Destroys     bool               `json:"destroys"`
	Targets      []string           `json:"targets"`
	Excludes     []string           `json:"excludes"`
	SkipsPreview bool               `json:"skips_preview"`
}

func OptionsFromEnv() (Options, error) {
	options := Options{Started: time.Now()}
	if text := os.Getenv("RESMON_HCL_OPTIONS"); text != "" {
		if err := json.Unmarshal([]byte(text), &options); err != nil {
			return options, fmt.Errorf("RESMON_HCL_OPTIONS is not valid: %w", err)
		}
	}
	return options, nil
}

func load(options Options, workspace string, settings map[string]cty.Value) (*config.Config, hcl.Diagnostics) {
	locate, err := modules.Installed(".")
	if err != nil {
		return new(config.Config), problem("Cannot read the installed modules", err)
	}
	return config.Load(config.Options{
		Folder: ".", Workspace: workspace, Locate: locate, Variables: variables.Read(".", os.Environ(), settings, options.Variables),
	})
}

func problem(summary string, cause error) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: cause.Error()}}
}
