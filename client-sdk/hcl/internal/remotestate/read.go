// Package remotestate reads the outputs of another configuration's state, for terraform_remote_state.
package remotestate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

const defaultWorkspace = "default"

// Read returns a state's root outputs. As in OpenTofu, a sensitive output comes without its mark:
// marking it would refuse configurations that pass it on to an output or a for_each.
//
// An empty workspace is the default one. Relative paths start at the folder. Nothing is written or
// locked. Errors never show a sensitive setting, or any of the state's content.
func Read(ctx context.Context, backend, workspace string, config cty.Value, folder string) (outputs map[string]cty.Value, err error) {
	if backend != "local" && backend != "s3" {
		return nil, fmt.Errorf("the %q backend is not supported: terraform_remote_state reads local, s3 and resmon. "+
			"Save that state with `tofu state pull`, and read the file with the local backend", backend)
	}
	workspace = cmp.Or(workspace, defaultWorkspace)
	if strings.Contains(workspace, "/") {
		return nil, errors.New("a workspace's name cannot hold a slash")
	}
	secrets := secretsIn(config)
	if backend == "local" {
		outputs, err = readLocal(workspace, config, folder)
	} else {
		outputs, err = readS3(ctx, workspace, config, folder)
	}
	return outputs, secrets.removeFrom(err)
}

var localSettings = schema{"path": cty.String, "workspace_dir": cty.String}

func readLocal(workspace string, config cty.Value, folder string) (map[string]cty.Value, error) {
	settings, err := localSettings.read("the local backend", config)
	if err != nil {
		return nil, err
	}
	path := cmp.Or(settings.text("path"), "terraform.tfstate")
	if workspace != defaultWorkspace {
		path = filepath.Join(cmp.Or(settings.text("workspace_dir"), "terraform.tfstate.d"), workspace, "terraform.tfstate")
	}
	file, err := openRegular(inFolder(folder, path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing(path)
	}
	if err != nil {
		return nil, fmt.Errorf("the state at %s cannot be read: %w", path, err)
	}
	defer file.Close()
	return decodeOutputs(file, path)
}

func inFolder(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// openRegular looks first, because opening a pipe waits for a writer.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return os.Open(path)
}

func missing(place string) error {
	return fmt.Errorf("there is no state at %s; check the config and the workspace, or apply that configuration first", place)
}
