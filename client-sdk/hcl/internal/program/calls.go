package program

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"resmon.invalid/hcl/internal/config"
)

// Calls reads a list of folders, and prints those that they call as modules. It needs no daemon.
func Calls(stdin io.Reader, stdout io.Writer) error {
	var folders []string
	if err := json.NewDecoder(stdin).Decode(&folders); err != nil {
		return fmt.Errorf("cannot read the list of folders: %w", err)
	}
	called := []string{}
	for _, folder := range folders {
		called = append(called, config.CalledFolders(folder)...)
	}
	slices.Sort(called)
	return json.NewEncoder(stdout).Encode(slices.Compact(called))
}
