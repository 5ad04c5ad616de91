package install

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"

	"resmon.invalid/hcl/internal/address"
)

// A method is a block inside provider_installation.
type method struct {
	Kind    string   `hcl:"-"`
	Path    string   `hcl:"path"`
	URL     string   `hcl:"url"`
	Include []string `hcl:"include"`
	Exclude []string `hcl:"exclude"`
}

// A place is where one provider may be fetched from.
type place struct {
	// Kind is "folder", "mirror" or "registry".
	Kind string `json:"kind"`
	// Location is a folder's path or a mirror's URL. A registry has one if it needs no discovery.
	Location string `json:"location,omitempty"`
	Token    string `json:"token,omitempty"`
}

func readMethod(kind string, body ast.Node) (read method, err error) {
	if hcl1.DecodeObject(&read, body) != nil {
		return read, fmt.Errorf("%s must be a block, in which include and exclude are lists", kind)
	}
	read.Kind = kind
	switch {
	case !slices.Contains([]string{"direct", "filesystem_mirror", "network_mirror", "oci_mirror"}, kind):
		return read, fmt.Errorf("%q is no way to install: write direct, filesystem_mirror or network_mirror", kind)
	case kind == "filesystem_mirror" && read.Path == "":
		return read, errors.New("a filesystem_mirror needs a path")
	case kind == "network_mirror" && hostOf(read.URL) == "":
		return read, errors.New("a network_mirror needs a url, such as https://example.com/providers/")
	}
	for _, pattern := range slices.Concat(read.Include, read.Exclude) {
		if slashes := strings.Count(pattern, "/"); slashes < 1 || slashes > 2 {
			return read, fmt.Errorf("%q is not a pattern such as hashicorp/* or example.com/*/*", pattern)
		}
	}
	return read, nil
}

func hostOf(link string) string {
	parsed, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return hostKey(parsed.Host)
}

func (m method) serves(provider address.Provider) bool {
	matches := func(pattern string) bool {
		parts := strings.Split(strings.ToLower(pattern), "/")
		if len(parts) == 2 {
			parts = slices.Insert(parts, 0, address.DefaultHost)
		}
		fits := func(part string, names ...string) bool { return part == "*" || slices.Contains(names, part) }
		return fits(hostKey(parts[0]), hostsOf(provider)...) && fits(parts[1], provider.Namespace) && fits(parts[2], provider.Type)
	}
	return (len(m.Include) == 0 || slices.ContainsFunc(m.Include, matches)) && !slices.ContainsFunc(m.Exclude, matches)
}

// hostsOf gives the provider's host, and then the other public one if it is one of those.
func hostsOf(provider address.Provider) []string {
	switch provider.Host {
	case address.DefaultHost:
		return []string{address.DefaultHost, address.TerraformHost}
	case address.TerraformHost:
		return []string{address.TerraformHost, address.DefaultHost}
	}
	return []string{provider.Host}
}

// places are in the order in which they are tried.
func (s settings) places(provider address.Provider) []place {
	methods := s.methods
	if methods == nil {
		methods = impliedMethods(provider)
	}
	places := []place{}
	for _, each := range methods {
		if !each.serves(provider) {
			continue
		}
		switch each.Kind {
		case "filesystem_mirror":
			folder, _ := filepath.Abs(each.Path)
			places = append(places, place{Kind: "folder", Location: folder})
		case "network_mirror":
			places = append(places, place{Kind: "mirror", Location: each.URL, Token: s.hosts.Token(hostOf(each.URL))})
		case "direct":
			places = append(places, s.registry(provider))
		}
	}
	return places
}

func (s settings) registry(provider address.Provider) place {
	for _, host := range hostsOf(provider) {
		if link := s.hosts.Services[host]["providers.v1"]; link != "" {
			return place{Kind: "registry", Location: link, Token: s.hosts.Token(host)}
		}
	}
	return place{Kind: "registry", Token: s.hosts.Token(provider.Host)}
}

// impliedMethods are tofu's usual folders that have the provider, or else its registry.
func impliedMethods(provider address.Provider) []method {
	folders := []string{
		"terraform.d/plugins", under("HOME", ".terraform.d/plugins"),
		under("XDG_DATA_HOME", "opentofu/plugins"), under("XDG_DATA_HOME", "terraform/plugins"),
		under("HOME", ".local/share/terraform/plugins"), "/usr/local/share/terraform/plugins", "/usr/share/terraform/plugins",
		under("HOME", "Library/Application Support/io.terraform/plugins"), "/Library/Application Support/io.terraform/plugins",
	}
	var methods []method
	for _, folder := range folders {
		has := func(host string) bool {
			entries, _ := os.ReadDir(filepath.Join(folder, host, provider.Namespace, provider.Type))
			return len(entries) > 0
		}
		if folder != "" && slices.ContainsFunc(hostsOf(provider), has) {
			methods = append(methods, method{Kind: "filesystem_mirror", Path: folder})
		}
	}
	if methods == nil {
		return []method{{Kind: "direct"}}
	}
	return methods
}
