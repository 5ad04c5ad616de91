package modules

import (
	"net/url"
	"strings"
	"testing"
)

func TestSourcesHaveOneNormalForm(t *testing.T) {
	for text, want := range map[string]string{
		"shop/net/aws":                          "registry.opentofu.org/shop/net/aws",
		"Example.com:443/shop/net/aws//a/./b":   "example.com/shop/net/aws//a/b",
		"github.com/shop/net":                   "git::https://github.com/shop/net.git",
		"github.com/shop/net/a/b?ref=v1":        "git::https://github.com/shop/net.git//a/b?ref=v1",
		"bitbucket.org/shop/net//a":             "git::https://bitbucket.org/shop/net.git//a",
		"git@example.com:shop/net.git//a?ref=x": "git::ssh://git@example.com/shop/net.git//a?ref=x",
		"git::deploy@example.com:shop/net.git":  "git::ssh://deploy@example.com/shop/net.git",
		"git::/srv/net":                         "git::file:///srv/net",
		"https://example.com/net.zip//*?k=a//b": "https://example.com/net.zip//*?k=a//b",
	} {
		parsed, err := parseSource(text)
		again, _ := parseSource(want)
		if err != nil || parsed.String() != want || !parsed.same(again) {
			t.Errorf("%s became %s, %v", text, parsed, err)
		}
	}
	for _, text := range []string{"modules/net", "shop/net/aws//../x", "git::--upload-pack=x", "https://example.com/a.zip///../x"} {
		if parsed, err := parseSource(text); err == nil {
			t.Errorf("%s became %s", text, parsed)
		}
	}
}

func TestOtherKindsAreRefusedByName(t *testing.T) {
	for text, name := range map[string]string{
		"hg::https://example.com/net":          "Mercurial",
		"s3::https://example.com/b/net.zip":    "S3",
		"b.s3-eu-west-1.amazonaws.com/net.zip": "S3",
		"gcs::https://example.com/b/net.zip":   "Google Cloud Storage",
		"oci://example.com/net":                "OCI",
		"ftp://example.com/net.zip":            `"ftp"`,
	} {
		parsed, err := parseSource(text)
		if err == nil {
			err = parsed.supported()
		}
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestUserTextIsNeverAnOptionOfGit(t *testing.T) {
	for _, text := range []string{
		"https://example.com/r?ref=--orphan", "https://example.com/r?ref=a:b", "https://example.com/r?depth=1+-c",
		"ssh://-oProxyCommand=x/r", "ssh://-x@example.com/r", "ext::true", "other://example.com/r",
	} {
		location, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if wanted, err := parseCheckout(*location); err == nil {
			t.Errorf("%s would run %q", text, wanted.commands())
		}
	}
}

func TestCredentialsAreHidden(t *testing.T) {
	shown := redact(`Get "https://me:hush@example.com/a?ref=v1&sig=hush": git::https://hush@example.com/r?sshkey=hush ssh://git@example.com/r`)
	if strings.Contains(shown, "hush") || !strings.Contains(shown, "ref=v1") || !strings.Contains(shown, "git@") {
		t.Error(shown)
	}
}
