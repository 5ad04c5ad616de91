package address

import (
	"encoding/json"
	"os"
	"testing"
)

// The daemon's tests read the same file.
func TestKeysAreWrittenAsTheDaemonWritesThem(t *testing.T) {
	text, err := os.ReadFile("../../testdata/addresses.json")
	var pairs [][2]string
	if err != nil || json.Unmarshal(text, &pairs) != nil || len(pairs) == 0 {
		t.Fatal("cannot read the pairs", err)
	}
	for _, pair := range pairs {
		key, suffix := Text(pair[0]), pair[1]
		if key.String() != suffix {
			t.Errorf("%q is written %s, not %s", pair[0], key, suffix)
		}
		name := "module.m" + suffix + ".data.a_b.c" + suffix
		if got, ok := Parse(name); !ok || got.Key != key || got.Module[0].Key != key || got.String() != name {
			t.Errorf("%s is read as %#v", name, got)
		}
	}
}

func TestWhatIsAnAddress(t *testing.T) {
	for _, text := range []string{"module.a", "module.a[0].module.b", "a_b.c[12]", "ephemeral.a_b.c", "module.module.data.data.data"} {
		if got, ok := Parse(text); !ok || got.String() != text {
			t.Errorf("%s is read as %s", text, got)
		}
	}
	for _, text := range []string{"", "module", "module.a.module", "a_b", "data.a_b", "a_b.c.id", "a_b.c[0][1]", "a_b.c[1.5]", "a_b.c[-1]", "a_b.c[d]"} {
		if got, ok := Parse(text); ok {
			t.Errorf("%q is read as %s", text, got)
		}
	}
}

func TestProviderSources(t *testing.T) {
	for text, want := range map[string]string{
		"aws":                            "hashicorp/aws",
		"Acme/Big-Cloud":                 "acme/big-cloud",
		"registry.terraform.io:443/a/b":  "a/b",
		"localhost:8443/a/b":             "localhost:8443/a/b",
		"terraform.io/builtin/terraform": Builtin.String(),
		"":                               "", "a/": "", "../b": "", "../a/b": "", "a/b_c": "", "a/b--c": "", "a/b/c/d": "",
	} {
		if got, err := ParseProvider(text); (err != nil) != (want == "") || err == nil && got.Short() != want {
			t.Errorf("%q is read as %s, %v", text, got, err)
		}
	}
}
