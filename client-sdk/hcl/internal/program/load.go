// Package program is a configuration as a program: it loads the files, and plays one pass of a run.
package program

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/modules"
	"resmon.invalid/hcl/internal/variables"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Options are what the resmon command was given, and passes on in RESMON_HCL_OPTIONS.
type Options struct {
	Variables    []variables.Source `json:"variables"`
	Started      time.Time          `json:"started"`
	Destroys     bool               `json:"destroys"`
	Targets      []string           `json:"targets"`
	Excludes     []string           `json:"excludes"`
	SkipsPreview bool               `json:"skips_preview"`
	// Inspected is the digest from the inspection that the run was started with.
	Inspected string `json:"inspected"`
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

// A stack is what the files may read of the one that they are run on.
type stack struct {
	Workspace string `json:"workspace"`
	// Config has the project's own keys, which set variables of the same names.
	Config map[string]setting `json:"config"`
}

type setting struct {
	Text   string `json:"text"`
	Secret bool   `json:"secret"`
}

// withheld is in the text of a secret that the caller may not have.
const withheld = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

func (s setting) value() cty.Value {
	switch {
	case strings.Contains(s.Text, withheld):
		return cty.DynamicVal.Mark(marks.Sensitive)
	case s.Secret:
		return cty.StringVal(s.Text).Mark(marks.Sensitive)
	}
	return cty.StringVal(s.Text)
}

func stackOf(start *pb.StartPass) stack {
	found := stack{cmp.Or(start.TerraformWorkspace, start.Stack.GetStack()), map[string]setting{}}
	for key, value := range start.Config {
		if name, own := strings.CutPrefix(key, start.Stack.GetProject()+":"); own {
			found.Config[name] = setting{value.Text, value.Secret}
		}
	}
	return found
}

func load(options Options, on stack) (*config.Config, hcl.Diagnostics) {
	locate, err := modules.Installed(".")
	if err != nil {
		return new(config.Config), problem("Cannot read the installed modules", err)
	}
	settings := map[string]cty.Value{}
	for name, value := range on.Config {
		settings[name] = value.value()
	}
	return config.Load(config.Options{
		Folder: ".", Workspace: on.Workspace, Locate: locate, Variables: variables.Read(".", os.Environ(), settings, options.Variables),
	})
}

func problem(summary string, cause error) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: cause.Error()}}
}
