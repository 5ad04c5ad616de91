package lockfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
)

var pets = address.Provider{Host: address.DefaultHost, Namespace: "shop", Type: "pets"}

func folderWith(t *testing.T, text string) string {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, Name), []byte(text), 0o640); err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestChoose(t *testing.T) {
	entry := func(host, version string) string {
		return `provider "` + host + `/shop/pets" { version = "` + version + "\" }\r\n"
	}
	theirs := entry(address.TerraformHost, "1.2.0")
	for _, each := range []struct{ lock, constraints, want string }{
		{"", "", "registry.opentofu.org/shop/pets "},
		{"", "< 2;1.2;!= 1.1", "registry.opentofu.org/shop/pets != 1.1.0, 1.2.0, < 2.0.0"},
		{"\ufeff" + theirs, "~> 1.0", "registry.terraform.io/shop/pets 1.2.0"},
		{theirs + entry(address.DefaultHost, "1.3.0"), "", "registry.opentofu.org/shop/pets 1.3.0"},
		{entry("example.com", "1.2.0"), "", "registry.opentofu.org/shop/pets "},
		{theirs, ">= 1;!= 1.2.0", "resmon install --upgrade"},
		{"", "99999999999999999999", "too large"},
		{theirs + theirs, "", "twice"},
		{entry(address.DefaultHost, "1.2"), "", "not a whole version"},
		{"<<<<<<< HEAD\n", "", Name + ":1"},
	} {
		constraints := strings.FieldsFunc(each.constraints, func(r rune) bool { return r == ';' })
		required := map[string]*config.Requirement{"shop/pets": {Provider: pets, Constraints: constraints}}
		choices, diags := Choose(folderWith(t, each.lock), required)
		got := choices["shop/pets"].Source.String() + " " + choices["shop/pets"].Version
		if diags.HasErrors() && strings.Contains(diags.Error(), each.want) {
			continue
		}
		if got != each.want {
			t.Errorf("%q with %q gives %q and %v, not %q", each.lock, each.constraints, got, diags, each.want)
		}
	}
}

func TestWriteChangesNoMoreThanItMust(t *testing.T) {
	original := "# ours\r\nprovider \"registry.opentofu.org/shop/pets\" { version = \"1.0.0\" } # why\r\n"
	shared, folder := folderWith(t, original), t.TempDir()
	if err := os.Symlink(filepath.Join(shared, Name), filepath.Join(folder, Name)); err != nil {
		t.Fatal(err)
	}
	write := func(entry Entry, want string) {
		t.Helper()
		file, _ := Read(folder)
		changed, err := file.Write(folder, []Entry{entry})
		text, _ := os.ReadFile(filepath.Join(shared, Name))
		if err != nil || string(text) != want || changed != (want != original) {
			t.Errorf("changed: %v, error: %v, text: %q", changed, err, text)
		}
	}
	write(Entry{Provider: pets, Version: "1.0.0"}, original)
	write(Entry{pets, "1.1.0", "~> 1.0", []string{"zh:b", "h1:${a}", "zh:b"}}, strings.ReplaceAll(`# ours

provider "registry.opentofu.org/shop/pets" {
  version     = "1.1.0"
  constraints = "~> 1.0"
  hashes = [
    "h1:$${a}",
    "zh:b",
  ]
}
`, "\n", "\r\n"))
	if info, err := os.Stat(filepath.Join(shared, Name)); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the file is now %v, %v", info, err)
	}
}
