package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/encoding/unicode"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/config/configtest"
)

func load(t *testing.T, text string) *config.Config {
	t.Helper()
	return loadWith(t, config.Options{Folder: configtest.Folder(t, text)})
}

func loadWith(t *testing.T, options config.Options) *config.Config {
	t.Helper()
	loaded, errors := errorsOf(options)
	if errors != "" {
		t.Fatal(errors)
	}
	return loaded
}

func refuses(t *testing.T, options config.Options, words string) {
	t.Helper()
	if _, errors := errorsOf(options); !strings.Contains(errors, words) {
		t.Errorf("want %q, got: %.1000s", words, errors)
	}
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func resource(m *config.Module, name string) *config.Resource {
	found, _ := address.Parse(name)
	return m.Descendant(found.Module).Resources[found.Resource]
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	for name, text := range map[string]string{
		"main.tf":      "variable \"a\" {\r\n  default = \"é\"\r\n}\r\n",
		"main.tf.json": "{\"variable\": {\r\n\"a\": {\"default\": \"é\"}}}\r\n",
	} {
		saved := func(text string) config.Options {
			folder := t.TempDir()
			configtest.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
			return config.Options{Folder: folder}
		}
		utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
			encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
			return encoded
		}
		for _, works := range []string{text, "\ufeff" + text, utf16(unicode.LittleEndian, unicode.UseBOM), utf16(unicode.BigEndian, unicode.UseBOM)} {
			equal(t, loadWith(t, saved(works)).RootValues["a"].AsString(), "é")
		}
		refuses(t, saved(utf16(unicode.LittleEndian, unicode.IgnoreBOM)), "Save it as UTF-8")
		refuses(t, saved(strings.ReplaceAll(text, "é", "\xe9")), "Invalid character encoding\n\n  on "+name+" line 2")
	}
}

func TestACommentCannotHideAFileWithOldMacLineEndings(t *testing.T) {
	for _, first := range []string{"# A comment.", "locals {}"} {
		refuses(t, config.Options{Folder: configtest.Folder(t, first+"\rresource \"a_b\" \"c\" {}\r")}, "Invalid line ending")
	}
}

func TestAFileThatCannotBeReadIsNeverSkipped(t *testing.T) {
	folder := configtest.Folder(t, "locals {}")
	configtest.Must(t, os.Symlink("gone", filepath.Join(folder, "link.tf")))
	configtest.Must(t, syscall.Mkfifo(filepath.Join(folder, "pipe.tf"), 0o644))
	refuses(t, config.Options{Folder: folder}, "Cannot read link.tf")
	refuses(t, config.Options{Folder: folder}, "Cannot read pipe.tf")
	refuses(t, config.Options{Folder: filepath.Join(folder, "gone")}, "Cannot read the folder")
}

func TestWhatWouldOverflowTheStackIsRefused(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, 30_000) }
	for text, words := range map[string]string{
		"locals { a = " + many("["):                          "Nested too deeply",
		"locals { a = " + many("(]"):                         "Nested too deeply",
		"locals { a = " + many(`"${`):                        "Nested too deeply",
		`locals { a = "` + many("%{if/**/true}") + `" }`:     "Nested too deeply",
		`locals { a = "` + many("%{/**/for a in b}") + `" }`: "Nested too deeply",
		many("a {\n"):                                                               "Nested too deeply",
		"locals { a = " + many("!") + "true }":                                      "too long",
		"locals { a = " + many("f(1, 2) + ") + "1 }":                                "too long",
		"locals { a = " + many("true ? 1 : ") + "1 }":                               "too long",
		"locals { a = b" + many("[c]") + " }":                                       "too long",
		"locals { a = 1e999999999 }":                                                "out of range",
		"-- a.tf.json\n" + many("["):                                                "Nested too deeply",
		"-- a.tf.json\n" + `{"locals": {"a": "$\u007b` + many("(") + `"}}`:          "Nested too deeply",
		"-- a.tf.json\n" + `{"locals": {"a": 1E+999999999}}`:                        "out of range",
		"-- a.tf.json\n" + `{"variable": {"a": {"type": "` + many("list(") + `"}}}`: "Nested too deeply",
	} {
		refuses(t, config.Options{Folder: configtest.Folder(t, text)}, words)
	}
	load(t, "locals {\n a = ["+many("-1, ")+"]\n b = \""+many("%{if true}([%{endif}")+"\"\n}")
}

func TestCallsThatWouldNeverEndAreRefused(t *testing.T) {
	refuses(t, config.Options{Folder: configtest.Folder(t, `module "a" { source = "./m" }
-- m/main.tf
module "b" { source = "../" }
module "c" { source = "../" }`)}, "module.a.module.b leads back")

	linked := configtest.Folder(t, `module "a" { source = "./link" }`)
	configtest.Must(t, os.Symlink(".", filepath.Join(linked, "link")))
	refuses(t, config.Options{Folder: linked}, "Module calls itself")

	// Each call of a fetched module has its own copy.
	const remote = `module "a" { source = "a/b/c" }`
	refuses(t, config.Options{
		Folder: configtest.Folder(t, remote),
		Locate: func(address.Module, string, string, string) (string, error) { return configtest.Folder(t, remote), nil },
	}, "nested too deeply")

	var doubling strings.Builder
	for level := range 40 {
		fmt.Fprintf(&doubling, "\n-- %d/main.tf\nmodule \"a\" { source = \"../%[2]d\" }\nmodule \"b\" { source = \"../%[2]d\" }", level, level+1)
	}
	refuses(t, config.Options{Folder: filepath.Join(configtest.Folder(t, doubling.String()+"\n-- 40/main.tf"), "0")}, "Too many module calls")
}

func TestWhereModulesAreFound(t *testing.T) {
	folder := configtest.Folder(t, `
variable "release" {}
module "local" { source = "./link" }
module "remote" {
  source  = "acme/${terraform.workspace}/aws"
  version = "~> ${var.release}"
}
-- shared/net/main.tf
module "beside" { source = "../dns/" }
-- shared/dns/main.tf
-- fetched/main.tf
module "inner" { source = "./inner" }
-- fetched/inner/main.tf`)
	configtest.Must(t, os.Symlink("shared/net", filepath.Join(folder, "link")))
	options := config.Options{
		Folder:    folder,
		Workspace: "staging",
		Variables: giving(map[string]cty.Value{"release": cty.StringVal("1.2")}),
		Locate: func(path address.Module, source, constraint, parent string) (string, error) {
			equal(t, []any{path, source, constraint, parent}, "[module.remote acme/staging/aws ~> 1.2 .]")
			return "fetched", nil
		},
	}
	loaded := loadWith(t, options)
	var folders []string
	for m := range loaded.Root.All() {
		folders = append(folders, m.Path.String()+"="+m.Folder)
	}
	equal(t, folders, "[=. module.local=shared/net module.local.module.beside=shared/dns module.remote=fetched module.remote.module.inner=fetched/inner]")
	equal(t, loaded.Files["shared/dns/main.tf"] != nil, "true")

	options.Locate = func(address.Module, string, string, string) (string, error) { return "", errors.New("it is not there") }
	refuses(t, options, "Cannot load module.remote\n\n  on main.tf line 5")
}

func giving(values map[string]cty.Value) func(map[string]*config.Variable) (map[string]config.Given, hcl.Diagnostics) {
	return func(map[string]*config.Variable) (map[string]config.Given, hcl.Diagnostics) {
		given := map[string]config.Given{}
		for name, value := range values {
			given[name] = config.Given{Value: value}
		}
		return given, nil
	}
}

func TestCallsOfOneFolderDoNotShareWhatTheirVariablesDecide(t *testing.T) {
	options := config.Options{Folder: configtest.Folder(t, `
variable "keep" { type = bool }
terraform {
  backend "local" { path = "${var.keep}.tfstate" }
}
module "a" {
  source = "./m"
  keep   = var.keep
  next   = "x"
}
module "b" {
  source = "./m"
  keep   = true
  next   = "y"
}
-- m/main.tf
variable "keep" {}
variable "next" {}
module "c" { source = "../${var.next}" }
resource "terraform_data" "a" {
  lifecycle {
    prevent_destroy = var.keep
    destroy         = !var.keep
  }
}
-- x/main.tf
-- y/main.tf`)}
	summary := func(root *config.Module) (all []any) {
		for _, name := range []string{"a", "b"} {
			found := resource(root, "module."+name+".terraform_data.a")
			all = append(all, root.Calls[name].Module.Calls["c"].Module.Folder, found.PreventDestroy, found.Forget)
		}
		return append(all, root.Backend.Path)
	}
	lacking := loadWith(t, options)
	equal(t, summary(lacking.Root), "[x true true y true true ]")
	equal(t, lacking.MissingVariables()[0].Summary, "No value for the required variable keep")

	options.Variables = giving(map[string]cty.Value{"keep": cty.StringVal("false")})
	given := loadWith(t, options)
	equal(t, summary(given.Root), "[x false false y true true false.tfstate]")
	equal(t, len(given.MissingVariables()), "0")
}

func TestRequirementsAreGatheredFromAllModules(t *testing.T) {
	loaded := load(t, `
terraform {
  required_providers {
    cloud = { source = "registry.terraform.io/HashiCorp/AWS", version = ">= 5" }
    own   = { source = "Example.com:443/acme/own", version = "1.0.0" }
  }
}
provider "tls" { version = "~> 4.0" }
resource "terraform_data" "a" {}
module "a" { source = "./m" }
-- override.tf
terraform {
  required_providers { own = { source = "example.com/acme/other" } }
}
-- m/main.tf
terraform {
  required_providers { aws = "< 7" }
}
data "local_file" "a" {}`)
	var all []string
	for short, requirement := range loaded.Requirements {
		all = append(all, fmt.Sprint(short, " ", requirement.Provider.Host, requirement.Constraints))
	}
	slices.Sort(all)
	equal(t, strings.Join(all, "; "), "example.com/acme/other example.com[]; hashicorp/aws registry.terraform.io[>= 5 < 7]; "+
		"hashicorp/local registry.opentofu.org[]; hashicorp/tls registry.opentofu.org[~> 4.0]")
}

func TestMovesRemovalsAndImportsAreRead(t *testing.T) {
	root := load(t, `
module "m" {
  source = "./m"
  count  = 1
}
moved {
  from = module.old["a"]
  to   = module.m[0]
}
removed {
  from = module.gone
  lifecycle { destroy = true }
}
import {
  to = module.m[0 + 0].terraform_data.a["k"]
  id = "x"
}
-- m/main.tf
resource "terraform_data" "a" { for_each = {} }`).Root
	equal(t, []any{root.Moved[0].From, root.Moved[0].To, root.Removed[0].From, root.Removed[0].Destroy, root.Imports[0].Target},
		`[module.old["a"] module.m[0] module.gone true module.m.terraform_data.a]`)
}
