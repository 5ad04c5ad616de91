package funcs

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"golang.org/x/crypto/ssh"

	"resmon.invalid/hcl/internal/config/configtest"
	"resmon.invalid/hcl/internal/marks"
)

var must = configtest.Must

// The daemon's default.
const usualLimit = 64 << 20

func cases(t *testing.T) []string {
	content, err := os.ReadFile("testdata/cases.txt")
	must(t, err)
	var cases []string
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			cases = append(cases, line)
		}
	}
	return cases
}

func write(t *testing.T, folder, name, content string) {
	t.Helper()
	path := filepath.Join(folder, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

// caseFolder has the files that the cases read, and is the home folder too. Its name would be a pattern.
func caseFolder(t *testing.T) string {
	parent, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	folder := filepath.Join(parent, "project [1]")
	t.Setenv("HOME", folder)

	key, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	sealed, err := rsa.EncryptPKCS1v15(rand.Reader, &key.PublicKey, []byte("opened é"))
	must(t, err)
	openSSH, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	for name, content := range map[string]string{
		"key.pem":            string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"key.openssh":        string(pem.EncodeToMemory(openSSH)),
		"sealed.txt":         toBase64(sealed),
		"tree/a.txt":         "e\u0301\n",
		"tree/.hidden":       "",
		"tree/bom.txt":       "\uFEFFone\r\ntwo\r\n",
		"tree/binary":        "\xff\x00\xfe",
		"tree/deep/b.txt":    "",
		"tree/deep/er/c.txt": "",
		"tree/odd[1]/d":      "",
		"broken/file":        "",
		"hosts.tpl":          "%{ for host in hosts ~}\r\n${upper(host)}:${port} $${kept}\r\n%{ endfor ~}\r\n",
		"value.tpl":          "${value}",
		"countdown.tpl":      `${n}%{ for next in slice([n - 1], 0, min(n, 1)) },${templatefile("countdown.tpl", { n = next })}%{ endfor }`,
	} {
		write(t, folder, name, content)
	}
	must(t, os.Symlink("a.txt", filepath.Join(folder, "tree/link.txt")))
	must(t, os.Symlink("nowhere", filepath.Join(folder, "broken/link")))
	return folder
}

func planTable(folder string) map[string]function.Function {
	return Table(Options{Folder: folder, Dry: true, Started: time.Now(), MaxBytes: usualLimit})
}

// scope has the values that the cases use. tofuScope gives tofu the same.
func scope(table map[string]function.Function) *hcl.EvalContext {
	strings := cty.List(cty.String)
	return &hcl.EvalContext{Functions: table, Variables: map[string]cty.Value{
		"u": cty.ObjectVal(map[string]cty.Value{
			"any":   cty.DynamicVal,
			"str":   cty.UnknownVal(cty.String),
			"num":   cty.UnknownVal(cty.Number),
			"bool":  cty.UnknownVal(cty.Bool),
			"list":  cty.UnknownVal(strings),
			"set":   cty.UnknownVal(cty.Set(cty.String)),
			"map":   cty.UnknownVal(cty.Map(cty.String)),
			"obj":   cty.UnknownVal(cty.Object(map[string]cty.Type{"name": cty.String})),
			"tuple": cty.UnknownVal(cty.Tuple([]cty.Type{cty.String, cty.Number})),
		}),
		"t": cty.ObjectVal(map[string]cty.Value{
			"str":  cty.NullVal(cty.String),
			"num":  cty.NullVal(cty.Number),
			"list": cty.NullVal(strings),
			"map":  cty.NullVal(cty.Map(cty.String)),
			"none": cty.ListValEmpty(cty.String),
		}),
		"var": cty.ObjectVal(map[string]cty.Value{"brief": cty.StringVal("brief").Mark(marks.Ephemeral)}),
	}}
}

const tofuScope = `
terraform {
  required_providers {
    terraform = { source = "terraform.io/builtin/terraform" }
  }
}
variable "brief" {
  default   = "brief"
  ephemeral = true
}
variable "t" {
  type    = object({ str = string, num = number, list = list(string), map = map(string), none = list(string) })
  default = { str = null, num = null, list = null, map = null, none = [] }
}
resource "terraform_data" "later" {}
locals {
  examples = {
    str = "", num = 0, bool = true, list = tolist([""]), set = toset([""]), map = tomap({ a = "" })
    obj = { name = "" }, tuple = ["", 0]
  }
  u = merge({ any = try(terraform_data.later.id) }, {
    for name, example in local.examples : name => tolist([example])[length(terraform_data.later.id)]
  })
}
`

func parse(t testing.TB, source string) hclsyntax.Expression {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(source), "case", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatalf("%s: %s", source, diags)
	}
	return expr
}

func evaluate(t testing.TB, ctx *hcl.EvalContext, source string) cty.Value {
	t.Helper()
	value, diags := parse(t, source).Value(ctx)
	if diags.HasErrors() {
		t.Fatalf("%s: %s", source, diags)
	}
	return value
}

// failure returns all that the expression's errors say.
func failure(t *testing.T, ctx *hcl.EvalContext, source string) string {
	t.Helper()
	_, diags := parse(t, source).Value(ctx)
	if !diags.HasErrors() {
		t.Errorf("%s did not fail", source)
	}
	return said(diags)
}

func said(diags hcl.Diagnostics) string {
	var text strings.Builder
	for _, diag := range diags {
		text.WriteString(diag.Error() + "\n")
	}
	return text.String()
}

// holds checks expressions that must be true.
func holds(t *testing.T, ctx *hcl.EvalContext, sources ...string) {
	t.Helper()
	for _, source := range sources {
		if value, _ := evaluate(t, ctx, source).Unmark(); !value.RawEquals(cty.True) {
			t.Errorf("%s is %#v", source, value)
		}
	}
}
