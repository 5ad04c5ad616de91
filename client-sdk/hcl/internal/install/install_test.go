package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"resmon.invalid/hcl/internal/lockfile"
)

// home makes the user's home and the working directory one new folder, with these files in it.
func home(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	t.Chdir(folder)
	t.Setenv("HOME", folder)
	for _, name := range []string{"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "TF_DATA_DIR"} {
		t.Setenv(name, "")
	}
	for name, text := range files {
		os.MkdirAll(filepath.Dir(name), 0o755)
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestPlaces(t *testing.T) {
	const mirrors = "\ufeff" + `
		plugin_cache_dir = "$HOME/cache"
		credentials "Mirror.Example.com" { token = "for-mirror" }
		provider_installation {
		  dev_overrides { "shop/dev" = "/dev-build" }
		  filesystem_mirror { path = "/m", include = ["shop/*"] }
		  network_mirror {
		    url     = "https://mirror.example.com/p/"
		    exclude = ["registry.terraform.io/shop/pets"]
		  }
		  direct { include = ["my-host.example/*/*"] }
		}`
	const login = `{"credentials": {"my-host.example": {"token": "from-login"}}}`
	for _, each := range []struct {
		files                  map[string]string
		provider, token, wants string
	}{
		{nil, "registry.opentofu.org/shop/pets", "", "[{registry  }]"},
		{map[string]string{".terraformrc": mirrors}, "registry.opentofu.org/shop/pets", "", "[{folder /m }]"},
		{map[string]string{".tofurc": strings.ReplaceAll(mirrors, "\n", "\r\n"), ".terraformrc": "{"}, "my-host.example/a/b", "",
			"[{mirror https://mirror.example.com/p/ for-mirror} {registry  }]"},
		{map[string]string{".terraform.d/credentials.tfrc.json": login}, "my-host.example/a/b", "", "[{registry  from-login}]"},
		{map[string]string{".terraform.d/credentials.tfrc.json": login}, "my-host.example:8443/a/b", "mine", "[{registry  mine}]"},
		{map[string]string{".terraform.d/m.tfrc.json": `{"provider_installation": {"filesystem_mirror": [{"path": "/m"}]}}`}, "a.io/b/c", "", "[{folder /m }]"},
		{map[string]string{".tofurc": `provider_installation {}`}, "a.io/b/c", "", "[]"},
		{map[string]string{".tofurc": `host "a.io" { services = { "providers.v1" = "https://b.io/p/" } }`}, "a.io/b/c", "", "[{registry https://b.io/p/ }]"},
		{map[string]string{"terraform.d/plugins/a.io/b/c/x.zip": ""}, "a.io/b/c", "", "[{folder ~/terraform.d/plugins }]"},
		{map[string]string{"terraform.d/plugins/a.io/b/c/x.zip": ""}, "a.io/b/other", "", "[{registry  }]"},
	} {
		folder := home(t, each.files)
		t.Setenv("TF_TOKEN_my__host_example", each.token)
		provider, _ := lockfile.ParseProvider(each.provider)
		settings, err := readSettings()
		if got := strings.ReplaceAll(fmt.Sprint(settings.places(provider)), folder, "~"); err != nil || got != each.wants {
			t.Errorf("%s with %v: got %s and %v, not %s", each.provider, each.files, got, err, each.wants)
		}
	}
}

func TestAMistakeInTheSettingsIsNamedWithoutItsText(t *testing.T) {
	for text, want := range map[string]string{
		"credentials \"a.io\" {\n token = hush\n}":                  "line 2 is not valid",
		`provider_installation { filesystem_miror { path = "/" } }`: `"filesystem_miror" is no way to install`,
		`provider_installation { network_mirror {} }`:               "needs a url",
		`provider_installation { direct { include = ["aws"] } }`:    `"aws" is not a pattern`,
		`provider_installation = 1`:                                 "must be a block",
	} {
		home(t, map[string]string{".tofurc": text})
		_, err := readSettings()
		if got := fmt.Sprint(err); !strings.Contains(got, ".tofurc") || !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestInstallDescribesProvidersAndLockRecordsThem(t *testing.T) {
	home(t, map[string]string{
		"main.tf": `
			variable "not_given" {}
			module "m" { source = "./m" }
			resource "terraform_data" "built_in" {}`,
		"m/main.tf": `terraform {
			required_providers { pets = { source = "shop/pets", version = ">= 2" } }
		}`,
		lockfile.Name: `
			provider "registry.terraform.io/shop/pets" { version = "1.0.0" }
			provider "registry.terraform.io/shop/gone" { version = "1.0.0" }`,
	})
	var output, progress strings.Builder
	options := Options{Folder: ".", Output: &output, Progress: &progress}
	if Install(t.Context(), options) != 1 || !strings.Contains(progress.String(), "resmon install --upgrade") {
		t.Errorf("a lock that breaks the constraints gave %q", &progress)
	}
	options.Upgrade = true
	want := `{"providers":[{"source":"registry.terraform.io/shop/pets","constraints":"\u003e= 2.0.0",` +
		`"lock":{"version":"1.0.0","hashes":[]},"places":[{"kind":"registry"}]}]}` + "\n"
	if Install(t.Context(), options) != 0 || output.String() != want {
		t.Errorf("got %s%s", &output, &progress)
	}

	options.Input = strings.NewReader(`{"providers": [{"source": "registry.opentofu.org/shop/pets", "version": "2.0.0"}]}`)
	code := Lock(options)
	file, _ := lockfile.Read(".")
	want = "[{registry.opentofu.org/shop/pets 2.0.0  []} {registry.terraform.io/shop/pets 1.0.0  []}]"
	if got := fmt.Sprint(file.Entries); code != 0 || got != want {
		t.Errorf("got %s\n%s", got, &progress)
	}
}
