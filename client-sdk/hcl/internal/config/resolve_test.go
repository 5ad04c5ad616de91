package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/config/configtest"
)

const passing = `
terraform {
  required_providers { keys = { source = "hashicorp/tls" } }
}
provider "keys" {}
provider "keys" { alias = "west" }
provider "keys" {
  alias    = "regions"
  for_each = { a = 1 }
}
resource "tls_private_key" "a" {
  provider  = keys.regions["a"]
  algorithm = "ED25519"
}
module "inherits" { source = "./middle" }
module "passed" {
  source    = "./middle"
  providers = { tls = keys.west }
}
module "passed_nothing" {
  source    = "./leaf"
  providers = {}
}
module "passed_an_instance" {
  source    = "./middle"
  providers = { tls = keys.regions["a"] }
}
module "passed_an_alias" {
  source    = "./aliased"
  providers = { tls.other = keys.west }
}
module "stand_in" {
  source    = "./old"
  providers = { tls = keys.west }
}
module "own" { source = "./old" }
-- middle/main.tf
module "leaf" { source = "../leaf" }
-- leaf/main.tf
resource "tls_private_key" "a" { algorithm = "ED25519" }
resource "null_resource" "a" {}
-- old/main.tf
provider "tls" {}
module "leaf" { source = "../leaf" }
-- aliased/main.tf
terraform {
  required_providers { tls = { configuration_aliases = [tls.other] } }
}
resource "tls_private_key" "default" { algorithm = "ED25519" }
resource "tls_private_key" "other" {
  provider  = tls.other
  algorithm = "ED25519"
}`

func TestEachResourceHasTheProviderThatTofuGivesIt(t *testing.T) {
	tofu, folder := configtest.NeedTofu(t), configtest.Folder(t, passing)
	for _, command := range [][]string{{"init"}, {"apply", "-auto-approve"}} {
		if output, err := tofu.Run(folder, command...); err != nil {
			t.Fatal(output)
		}
	}
	var state struct {
		Resources []struct {
			Module, Type, Name, Provider string
			Instances                    []struct{ Provider string }
		}
	}
	text, _ := os.ReadFile(filepath.Join(folder, "terraform.tfstate"))
	configtest.Must(t, json.Unmarshal(text, &state))
	equal(t, len(state.Resources), "15")

	root := loadWith(t, config.Options{Folder: folder}).Root
	for _, stored := range state.Resources {
		path, _ := address.Parse(stored.Module)
		m := root.Descendant(path.Module)
		ref := resource(m, stored.Type+"."+stored.Name).Provider
		resolved := m.ResolveProvider(ref.ProviderName)
		ours := fmt.Sprintf("%sprovider[%q]", resolved.Module.Path.Prefix(), resolved.Source)
		if resolved.Name.Alias != "" {
			ours += "." + resolved.Name.Alias
		}
		for _, key := range []hcl.Expression{ref.Key, resolved.Key} {
			if key != nil {
				value, _ := key.Value(nil)
				ours += address.Text(value.AsString()).String()
			}
		}
		equal(t, stored.Module+" "+ours, stored.Module+" "+stored.Provider+stored.Instances[0].Provider)
	}
}

func TestWhatAProviderResolvesTo(t *testing.T) {
	root := load(t, passing).Root
	leaf := root.Calls["passed_an_instance"].Module.Calls["leaf"].Module
	tls, null := leaf.ResolveProvider(config.ProviderName{Local: "tls"}), leaf.ResolveProvider(config.ProviderName{Local: "null"})
	equal(t, []any{tls.Name, tls.Block == root.Providers[tls.Name], tls.KeyIn == root}, "[keys.regions true true]")
	equal(t, []any{null.Name, null.Block == nil, null.Module == root, null.Key == nil}, "[null true true true]")
	equal(t, []int{len(root.Calls["stand_in"].Module.Providers), len(root.Calls["own"].Module.Providers)}, "[0 1]")
}
