package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Given is a value for one of the root's variables.
type Given struct {
	Value cty.Value
	// Range is nil unless the value is from a file.
	Range *hcl.Range
	// From names the file, flag or environment variable.
	From string
	// File is the one that Range is in, if it holds no secrets. Diagnostics carry it as their Extra.
	File *hcl.File
}

// takeVariables reports whether all that was given is fit.
func (l *loader) takeVariables() bool {
	config := l.config
	var all map[string]Given
	if l.options.Variables != nil {
		var diags hcl.Diagnostics
		if all, diags = l.options.Variables(config.Root.Variables); !l.add(diags) {
			return false
		}
	}
	fit := true
	for name, variable := range config.Root.Variables {
		if given, ok := all[name]; ok {
			value, diags := given.acceptedBy(variable)
			config.RootValues[name], fit = value, l.add(diags) && fit
		} else if !variable.Required() {
			config.RootValues[name] = variable.Default
		}
	}
	return fit
}

func (g Given) acceptedBy(variable *Variable) (cty.Value, hcl.Diagnostics) {
	at := variable.Range
	if g.Range != nil {
		at = *g.Range
	}
	value, diags := variable.Accept(g.Value, at)
	for _, diag := range diags {
		if g.File != nil {
			diag.Extra = g.File
		}
		if g.Range == nil && g.From != "" {
			diag.Detail += " The value is from " + g.From + "."
		}
	}
	return value, diags
}

// MissingVariables has an error for each required variable of the root that was not given.
func (c *Config) MissingVariables() hcl.Diagnostics {
	var missing report
	for name, variable := range c.Root.Variables {
		if _, ok := c.RootValues[name]; !ok {
			missing.add(variable.missing())
		}
	}
	return missing.sorted()
}

func (v *Variable) missing() hcl.Diagnostics {
	return failure(v.Range, "No value for the required variable "+v.Name,
		"Give it with --var %[1]s=VALUE, in a .tfvars file, as TF_VAR_%[1]s, or in the stack's config.", v.Name)
}
