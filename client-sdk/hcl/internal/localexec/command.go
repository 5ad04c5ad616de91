package localexec

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"resmon.invalid/hcl/internal/marks"
)

var argumentTypes = map[string]struct {
	ty    cty.Type
	words string
}{
	"command":     {cty.String, "a string"},
	"environment": {cty.Map(cty.String), "a map of strings"},
	"interpreter": {cty.List(cty.String), "a list of strings"},
	"quiet":       {cty.Bool, "true or false"},
	"working_dir": {cty.String, "a string"},
}

// A command is a provisioner's arguments, ready to run.
type command struct {
	words       []string
	folder      string
	environment []string
	quiet       bool
	// secret means that nothing of the command or its output may be shown.
	secret bool
}

// Check reports what is wrong with the arguments, as far as they are known. A preview calls it, so
// that a mistake is found before the resource is made.
func Check(arguments map[string]cty.Value) error {
	_, err := typed(arguments)
	return err
}

// typed returns the arguments that are not null, converted and without marks.
func typed(arguments map[string]cty.Value) (map[string]cty.Value, error) {
	values := map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		want, ok := argumentTypes[name]
		if !ok {
			return nil, fmt.Errorf("local-exec has no argument %q; it takes %s",
				name, strings.Join(slices.Sorted(maps.Keys(argumentTypes)), ", "))
		}
		plain, _ := arguments[name].UnmarkDeep()
		value, err := convert.Convert(plain, want.ty)
		if err != nil {
			return nil, fmt.Errorf("local-exec's %s must be %s", name, want.words)
		}
		if !value.IsNull() {
			values[name] = value
		}
	}
	if text, ok := values["command"]; !ok || text.RawEquals(cty.StringVal("")) {
		return nil, errors.New("local-exec needs a command that is not empty")
	}
	return values, nil
}

func prepare(arguments map[string]cty.Value, folder string) (command, error) {
	values, err := typed(arguments)
	if err != nil {
		return command{}, err
	}
	c := command{folder: folder}
	for name, value := range values {
		if !value.IsWhollyKnown() {
			return command{}, fmt.Errorf("local-exec's %s is not known yet, so the command cannot run", name)
		}
	}
	for _, value := range arguments {
		c.secret = c.secret || marks.Hidden(value)
	}
	if quiet, ok := values["quiet"]; ok {
		c.quiet = quiet.True()
	}

	if interpreter, ok := values["interpreter"]; ok {
		for _, word := range interpreter.Elements() {
			if !word.IsNull() {
				c.words = append(c.words, word.AsString())
			}
		}
	}
	if len(c.words) == 0 {
		c.words = []string{"/bin/sh", "-c"}
	}
	c.words = append(c.words, values["command"].AsString())

	if given, ok := values["working_dir"]; ok {
		if c.folder = given.AsString(); !filepath.IsAbs(c.folder) {
			c.folder = filepath.Join(folder, c.folder)
		}
	}

	if variables, ok := values["environment"]; ok {
		for name, value := range variables.Elements() {
			if !value.IsNull() {
				c.environment = append(c.environment, name.AsString()+"="+value.AsString())
			}
		}
	}
	return c, nil
}

// These only say where things are installed.
var passedOn = []string{"RESMON_HOME", "RESMON_PLUGIN_PATH"}

// isWithheld picks the variables that would let a module's command act as the run, or open its
// store. Every variable of resmon's counts unless listed, so that a new one is safe.
func isWithheld(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return strings.HasPrefix(name, "RESMON_") && !slices.Contains(passedOn, name) ||
		strings.HasPrefix(name, "PULUMI_CONFIG_PASSPHRASE")
}
