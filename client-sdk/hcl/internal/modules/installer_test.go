package modules

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"resmon.invalid/hcl/internal/address"
)

// A shop is a registry of shop/net/aws. A package has the folder "sub", with a file named for its version.
type shop struct {
	*httptest.Server
	*http.ServeMux
	source    string
	options   Options
	downloads atomic.Int32
}

func newShop(t *testing.T) *shop {
	t.Setenv("TF_DATA_DIR", "")
	s := &shop{ServeMux: http.NewServeMux()}
	s.Server = httptest.NewServer(s.ServeMux)
	t.Cleanup(s.Close)
	s.source = s.Listener.Addr().String() + "/shop/net/aws"
	s.options = Options{Root: t.TempDir(), Progress: io.Discard, Hosts: Hosts{Tokens: map[string]string{"127.0.0.1": "sesame"}}}
	s.serve("/.well-known/terraform.json", `{"modules.v1": "/m", "login.v1": {}}`)
	s.serve("/m/shop/net/aws/versions", `{"modules": [{"versions": [{"version": "1.9.0"}, {"version": "v1.10.0"},
		{"version": "junk"}, {"version": "2.0.0"}, {"version": "3.0.0-rc1"}]}]}`)
	s.serve("/m/shop/net/aws/v1.10.0/download", `{"location": "../../../../../files/1.10.0.zip"}`)
	s.serve("/m/shop/net/aws/2.0.0/download", `{"location": "/private/2.0.0", "use_registry_credentials": true}`)
	s.serve("/private/2.0.0", string(tarOf("sub/2.0.0")))
	s.HandleFunc("/m/shop/net/aws/{version}/download", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Terraform-Get", "/files/"+r.PathValue("version")+"?archive=zip")
		w.WriteHeader(http.StatusNoContent)
	})
	s.HandleFunc("/files/{name}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.URL.RawQuery != "" {
			t.Errorf("a download came with %v and %q", r.Header, r.URL.RawQuery)
		}
		s.downloads.Add(1)
		w.Write(zipOf("sub/" + strings.TrimSuffix(r.PathValue("name"), ".zip")))
	})
	return s
}

func (s *shop) serve(path, body string) {
	s.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		io.WriteString(w, body)
	})
}

func at(names ...string) (path address.Module) {
	for _, name := range names {
		path = path.Child(name, nil)
	}
	return path
}

// install gives the names in the module's folder, or the error.
func (s *shop) install(t *testing.T, source, constraint string, paths ...address.Module) (got string) {
	installer, err := Open(t.Context(), s.options)
	if err != nil {
		t.Fatal(err)
	}
	defer installer.Close()
	for _, path := range append(paths, at("net")) {
		got = s.list(installer.Locate(path, source, constraint, "."))
	}
	return got
}

func (s *shop) installed(t *testing.T, path address.Module, source, constraint string) string {
	locate, err := Installed(s.options.Root)
	if err != nil {
		t.Fatal(err)
	}
	return s.list(locate(path, source, constraint, "."))
}

func (s *shop) list(folder string, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(os.ReadDir(filepath.Join(s.options.Root, folder)))
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q is not in %q", want, got)
	}
}

func TestTheNewestAllowedVersionIsFetched(t *testing.T) {
	for constraint, want := range map[string]string{
		"": "[- 2.0.0]", "~> 1.0": "[- 1.10.0]", "< 2, != 1.10.0": "[- 1.9.0]", "3.0.0-rc1": "[- 3.0.0-rc1]",
		">= 3.0.0-rc1": "newest are [3.0.0-rc1 2.0.0 1.10.0 1.9.0]", "soon": "not a version constraint",
	} {
		s := newShop(t)
		expect(t, s.install(t, s.source+"//sub", constraint), want)
	}
}

func TestWhatIsInstalledStaysUntilItNoLongerFits(t *testing.T) {
	s := newShop(t)
	source := s.source + "//sub"
	expect(t, s.installed(t, at("net"), source, ""), "resmon install")
	expect(t, s.install(t, source, "1.9.0", at("other")), "[- 1.9.0]")
	expect(t, s.install(t, source, "~> 1.0"), "[- 1.9.0]")
	if s.downloads.Load() != 1 {
		t.Errorf("it was downloaded %d times", s.downloads.Load())
	}
	expect(t, s.installed(t, at("net"), source, ">= 2"), "1.9.0, does not meet")
	expect(t, s.installed(t, at("net"), s.source, ""), "another source")

	s.install(t, source, "1.9.0", at("net", "inner"))
	s.options.Upgrade = true
	expect(t, s.install(t, s.source+"//gone", "~> 1.0"), `no folder "gone"`)
	expect(t, s.installed(t, at("net"), source, ""), "[- 1.9.0]")
	expect(t, s.install(t, source, "~> 1.0"), "[- 1.10.0]")
	expect(t, s.installed(t, at("net", "inner"), source, ""), "not installed")
	expect(t, s.installed(t, at("other"), source, ""), "[- 1.9.0]")
}

func TestAPageMayNameTheSource(t *testing.T) {
	s := newShop(t)
	var failed atomic.Bool
	s.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) {
		if !failed.Swap(true) {
			w.WriteHeader(http.StatusBadGateway)
		}
		io.WriteString(w, `<!doctype html><head><meta charset=utf-8><META name="terraform-get" content="/files/7.zip//*">`)
	})
	s.HandleFunc("/loop", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Terraform-Get", "/loop") })
	s.HandleFunc("/disk", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Terraform-Get", "hg::x:/y") })
	expect(t, s.install(t, s.URL+"/page", ""), "[- 7]")
	expect(t, s.install(t, s.URL+"/loop", ""), "more than 5 times")
	expect(t, s.install(t, s.URL+"/disk", ""), "Mercurial")
}

func TestFailuresNameTheWayOut(t *testing.T) {
	s := newShop(t)
	expect(t, s.install(t, s.URL+"/files/1.zip", "1.0.0"), "remove the version argument")
	expect(t, s.install(t, s.URL+"/files/1.zip?checksum=md5:"+strings.Repeat("0", 32), ""), "checksum is")
	expect(t, s.install(t, s.URL+"/gone.zip?token=hush", ""), "gone.zip?token=*** answered 404")
	expect(t, s.install(t, strings.Replace(s.source, "net", "web", 1), ""), "has no module shop/web/aws")
	s.options.Hosts.Tokens = nil
	expect(t, s.install(t, s.source, ""), "TF_TOKEN_127_0_0_1")
	expect(t, s.list(".terraform/modules", nil), "[]")
}

func TestAFolderIsLinkedAndNeverEmptied(t *testing.T) {
	s, folder := newShop(t), t.TempDir()
	os.WriteFile(filepath.Join(folder, "main.tf"), nil, 0o644)
	expect(t, s.install(t, folder, "", at("other")), "[- main.tf]")
	expect(t, s.install(t, s.source+"//sub", ""), "[- 2.0.0]")
	expect(t, fmt.Sprint(os.ReadDir(folder)), "[- main.tf]")
}

func TestDamageAndLeftoversAreCleared(t *testing.T) {
	s := newShop(t)
	packages := filepath.Join(s.options.Root, ".terraform/modules")
	os.MkdirAll(filepath.Join(packages, stagingPrefix+"1/package"), 0o755)
	os.WriteFile(filepath.Join(packages, "modules.json"), []byte(`{"Modules": [`), 0o644)
	_, err := Installed(s.options.Root)
	expect(t, fmt.Sprint(err), "damaged")
	s.install(t, "no/such", "")
	expect(t, s.installed(t, at("net"), s.source, ""), "not installed")
	s.install(t, s.source, "")
	expect(t, s.list(".terraform/modules", nil), "[- modules.json d net/]")
}
