// Package configtest writes folders for tests, and runs the real tofu in them.
package configtest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Folder writes the text to main.tf, and what follows each line "-- NAME" to that file. An empty
// main.tf is left out.
func Folder(t testing.TB, text string) string {
	t.Helper()
	folder := t.TempDir()
	for at, part := range strings.Split("\n"+text, "\n-- ") {
		name, content := "main.tf", strings.TrimPrefix(part, "\n")
		if at > 0 {
			name, content, _ = strings.Cut(part, "\n")
		} else if strings.TrimSpace(content) == "" {
			continue
		}
		path := filepath.Join(folder, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(content+"\n"), 0o644))
	}
	return folder
}

func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A Tofu takes its providers only from the test tools' folder.
type Tofu struct{ program, settings string }

// NeedTofu skips the test if there is none, and in CI fails it.
func NeedTofu(t *testing.T) Tofu {
	t.Helper()
	home, _ := os.UserHomeDir()
	conda := filepath.Join(cmp.Or(os.Getenv("RESMON_TEST_TOOLS"), filepath.Join(home, ".cache/resmon-test")), "conda")
	mirror := t.TempDir()
	tofu := Tofu{filepath.Join(conda, "bin/tofu"), filepath.Join(t.TempDir(), "tofurc")}
	if _, err := os.Stat(tofu.program); err != nil {
		NotRun(t, t.Name()+" needs tofu, which `scripts/test` installs")
	}
	plugins := filepath.Join(conda, "plugins/registry.terraform.io")
	packages, _ := filepath.Glob(filepath.Join(plugins, "*/*/*/*"))
	for _, each := range packages {
		link := filepath.Join(mirror, "registry.opentofu.org", strings.TrimPrefix(each, plugins))
		Must(t, os.MkdirAll(filepath.Dir(link), 0o755))
		Must(t, os.Symlink(each, link))
	}
	Must(t, os.WriteFile(tofu.settings, fmt.Appendf(nil, "provider_installation {\n filesystem_mirror {\n path = %q\n }\n}\n", mirror), 0o644))
	return tofu
}

func NotRun(t *testing.T, reason string) {
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	if list := os.Getenv("RESMON_TEST_NOT_RUN"); list != "" {
		file, err := os.OpenFile(list, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
		Must(t, err)
		defer file.Close()
		fmt.Fprintln(file, reason)
	}
	t.Skip("NOT RUN: " + reason)
}

// Run gives all that it printed. Leading arguments of the form NAME=VALUE are its environment.
func (tofu Tofu) Run(folder string, args ...string) (string, error) {
	environ := []string{"TF_CLI_CONFIG_FILE=" + tofu.settings, "TF_CLI_ARGS=-no-color", "TF_INPUT=0", "CHECKPOINT_DISABLE=1", "HOME=" + folder, "PATH=" + os.Getenv("PATH")}
	for strings.Contains(args[0], "=") {
		environ, args = append(environ, args[0]), args[1:]
	}
	command := exec.Command(tofu.program, args...)
	command.Dir, command.Env = folder, environ
	output, err := command.CombinedOutput()
	return string(output), err
}
