package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/config/configtest"
	"resmon.invalid/hcl/internal/diagnose"
)

// A testCase in testdata starts with "== NAME", then " | " and the error's words if it is refused,
// then " | " and why, if tofu does otherwise.
type testCase struct{ name, refusal, differs, text string }

func readCases(t *testing.T) []testCase {
	paths, _ := filepath.Glob("testdata/*.txt")
	var cases []testCase
	for _, path := range paths {
		text, err := os.ReadFile(path)
		configtest.Must(t, err)
		for _, part := range strings.Split("\n"+string(text), "\n== ")[1:] {
			heading, body, _ := strings.Cut(part, "\n")
			fields := strings.Split(heading+"||", "|")
			cases = append(cases, testCase{strings.TrimSpace(fields[0]), strings.TrimSpace(fields[1]), strings.TrimSpace(fields[2]), body})
		}
	}
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	return cases
}

// errorsOf loads a folder, and gives its errors as they would be printed.
func errorsOf(options config.Options) (*config.Config, string) {
	loaded, diags := config.Load(options)
	var texts []string
	for _, err := range diags.Errs() {
		texts = append(texts, diagnose.Text(err.(*hcl.Diagnostic), loaded.Files))
	}
	return loaded, strings.Join(texts, "\n\n")
}

func TestWhatIsAcceptedAndRefused(t *testing.T) {
	for _, each := range readCases(t) {
		t.Run(each.name, func(t *testing.T) {
			_, errors := errorsOf(config.Options{Folder: configtest.Folder(t, each.text)})
			if (errors == "") != (each.refusal == "") || !strings.Contains(errors, each.refusal) {
				t.Fatalf("want %q, got:\n%s", each.refusal, errors)
			}
			if errors != "" && !strings.Contains(errors, " line ") && !strings.Contains(errors, "No configuration files") {
				t.Fatalf("no line is named:\n%s", errors)
			}
		})
	}
}

// A plan validates first, and also checks moves, removals and imports.
func TestTofuAcceptsAndRefusesTheSame(t *testing.T) {
	tofu := configtest.NeedTofu(t)
	needsInit := regexp.MustCompile(`module|tls|backend|required_providers`)
	for _, each := range readCases(t) {
		t.Run(each.name, func(t *testing.T) {
			t.Parallel()
			folder := configtest.Folder(t, each.text)
			var output string
			var err error
			if needsInit.MatchString(each.text) {
				output, err = tofu.Run(folder, "init")
			}
			if err == nil {
				output, err = tofu.Run(folder, "plan")
			}
			t.Log(each.refusal, regexp.MustCompile(`Error: .*`).FindString(output))
			if agrees := (err == nil) == (each.refusal == ""); agrees != (each.differs == "") {
				t.Fatalf("we say %q, and tofu:\n%s", each.refusal, output)
			}
		})
	}
}
