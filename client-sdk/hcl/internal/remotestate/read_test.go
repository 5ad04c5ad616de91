package remotestate

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/encoding/unicode"

	"resmon.invalid/hcl/internal/config/configtest"
	"resmon.invalid/hcl/internal/marks"
)

var must = configtest.Must

const producer = `
output "space" { value = terraform.workspace }
output "typed" {
  value = { set = toset(["b", "a"]), big = 123456789012345678901234567890.5, none = tostring(null), any = null }
}
output "password" {
  value     = "hunter2"
  sensitive = true
}
`

func value(t *testing.T, source string) cty.Value {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(source), "config", hcl.InitialPos)
	value, more := expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{
		"secret": cty.StringVal("hunter2").Mark(marks.Sensitive), "unknown": cty.DynamicVal,
	}})
	if diags = append(diags, more...); diags.HasErrors() {
		t.Fatal(diags)
	}
	return value
}

func runTofu(t *testing.T, folder string, commands ...string) (printed string) {
	t.Helper()
	tofu := configtest.NeedTofu(t)
	for _, command := range commands {
		var err error
		if printed, err = tofu.Run(folder, strings.Fields("AWS_EC2_METADATA_DISABLED=true "+command)...); err != nil {
			t.Fatalf("tofu %s: %s", command, printed)
		}
	}
	return printed
}

func wantProduced(t *testing.T, backend, workspace, config, folder string) {
	t.Helper()
	outputs, err := Read(t.Context(), backend, workspace, value(t, config), folder)
	if err != nil {
		t.Errorf("%s: %s", config, err)
		return
	}
	if workspace == "" {
		workspace = "default"
	}
	want := cty.ObjectVal(map[string]cty.Value{
		"space":    cty.StringVal(workspace),
		"password": cty.StringVal("hunter2"),
		"typed": cty.ObjectVal(map[string]cty.Value{
			"set":  cty.SetVal([]cty.Value{cty.StringVal("a"), cty.StringVal("b")}),
			"big":  cty.MustParseNumberVal("123456789012345678901234567890.5"),
			"none": cty.NullVal(cty.String),
			"any":  cty.NullVal(cty.DynamicPseudoType),
		}),
	})
	if got := cty.ObjectVal(outputs); !got.RawEquals(want) {
		t.Errorf("%s: %#v", config, got)
	}
}

func wantError(t *testing.T, backend, workspace, config, folder, want string) {
	t.Helper()
	_, err := Read(t.Context(), backend, workspace, value(t, config), folder)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%s: wanted %q, got: %v", config, want, err)
	}
}

func TestLocalStatesThatTofuWrote(t *testing.T) {
	folder := configtest.Folder(t, producer+`
-- reader/main.tf
data "terraform_remote_state" "other" {
  backend = "local"
  config  = { path = "../terraform.tfstate" }
}
output "marked" { value = issensitive(data.terraform_remote_state.other.outputs.password) }`)
	runTofu(t, folder, "apply -auto-approve", "workspace new blue", "apply -auto-approve")
	reader := filepath.Join(folder, "reader")
	wantProduced(t, "local", "", `null`, folder)
	wantProduced(t, "local", "default", `{ path = "../terraform.tfstate", workspace_dir = null }`, reader)
	wantProduced(t, "local", "blue", `{ path = "ignored" }`, folder)
	wantProduced(t, "local", "blue", `{ workspace_dir = "../terraform.tfstate.d" }`, reader)
	wantError(t, "local", "green", `{}`, folder, "no state at terraform.tfstate.d/green/terraform.tfstate")

	var marked bool
	must(t, json.Unmarshal([]byte(runTofu(t, reader, "apply -auto-approve", "output -json marked")), &marked))
	if marked {
		t.Error("tofu marks a sensitive output of another state, and Read does not")
	}

	state, err := os.ReadFile(filepath.Join(folder, "terraform.tfstate"))
	must(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(state)
	must(t, err)
	for _, content := range [][]byte{wide, append([]byte("\uFEFF"), state...)} {
		must(t, os.WriteFile(filepath.Join(folder, "saved"), content, 0o644))
		wantProduced(t, "local", "", `{ path = "saved" }`, folder)
	}
}

func TestAnEncryptedStateIsNamed(t *testing.T) {
	folder := configtest.Folder(t, producer+`
terraform {
  encryption {
    key_provider "pbkdf2" "key" { passphrase = "long enough to be accepted" }
    method "aes_gcm" "sealed" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.sealed }
  }
}`)
	runTofu(t, folder, "apply -auto-approve")
	wantError(t, "local", "", `{}`, folder, "terraform.tfstate is encrypted")
}

func TestADamagedStateIsNamed(t *testing.T) {
	folder := t.TempDir()
	output := func(fields string) string { return `{"version": 4, "outputs": {"a": {` + fields + `}}}` }
	for content, want := range map[string]string{
		" \n":                                  "is empty",
		`{"version": 4, "outputs": {"hunter2`:  "stops being JSON at byte 35",
		`{"version": 4} {}`:                    "stops being JSON",
		strings.Repeat("[", 100_000):           "stops being JSON",
		`["hunter2"]`:                          "not a state",
		`null`:                                 "not a state",
		`{"version": 4, "outputs": "hunter2"}`: "not a state",
		`{"version": 3, "modules": []}`:        "format version 3",
		`{"version": 3, "backend": {}}`:        "only records a backend's settings",

		output(`"value": "hunter2", "type": "number"`): `output "a" does not fit`,
		output(`"value": "hunter2"`):                   `output "a" does not fit`,
		output(`"type": "string"`):                     `output "a" does not fit`,
		output(`"type": ["list", "dynamic"], "value": [{"type": "bool", "value": true}, {"type": "number", "value": 1}]`): "does not fit",
	} {
		must(t, os.WriteFile(filepath.Join(folder, "terraform.tfstate"), []byte(content), 0o644))
		wantError(t, "local", "", `{}`, folder, want)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	folder := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o600))
	wantError(t, "gcs", "", `{}`, folder, `"gcs" backend is not supported`)
	wantError(t, "local", "../x", `{}`, folder, "cannot hold a slash")
	for config, want := range map[string]string{
		`"a.tfstate"`:        "must be an object",
		`{ file = "a" }`:     `no setting "file"; it takes path, workspace_dir`,
		`{ path = [] }`:      "path in the local backend must be a string",
		`{ path = unknown }`: "not known yet",
		`{ path = "pipe" }`:  "not a regular file",
		`{ path = "." }`:     "not a regular file",
		`{ path = secret }`:  "no state at (sensitive)",
	} {
		wantError(t, "local", "", config, folder, want)
	}
}
