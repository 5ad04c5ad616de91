package address

import (
	"errors"
	"regexp"
	"strings"
)

// The two public registries serve the same providers.
const (
	DefaultHost   = "registry.opentofu.org"
	TerraformHost = "registry.terraform.io"
)

// A Provider is a source address, in lower case.
type Provider struct{ Host, Namespace, Type string }

// Builtin offers terraform_data and terraform_remote_state.
var Builtin = Provider{"terraform.io", "builtin", "terraform"}

func (p Provider) String() string { return p.Host + "/" + p.Namespace + "/" + p.Type }

// Short leaves out a public registry. Two sources with the same short form are one provider.
func (p Provider) Short() string {
	if p.Host == DefaultHost || p.Host == TerraformHost {
		return p.Namespace + "/" + p.Type
	}
	return p.String()
}

// Package is resmon's name for the provider.
func (p Provider) Package() string { return "tf-" + p.Type }

var (
	partPattern = regexp.MustCompile(`^[\pL\pN]+(-[\pL\pN]+)*$`)
	hostPattern = regexp.MustCompile(`^[\pL\pN-]+(\.[\pL\pN-]+)*(:[0-9]{1,5})?$`)
)

// IsProviderPart reports whether the text can be a namespace, a type or a local name.
func IsProviderPart(text string) bool { return partPattern.MatchString(text) }

// ParseProvider reads [[HOST/]NAMESPACE/]TYPE.
func ParseProvider(text string) (Provider, error) {
	given := strings.Split(strings.ToLower(text), "/")
	if len(given) > 3 {
		return Provider{}, errors.New("it has more than three parts")
	}
	parts := append([]string{DefaultHost, "hashicorp"}[:3-len(given)], given...)
	provider := Provider{strings.TrimSuffix(parts[0], ":443"), parts[1], parts[2]}
	switch {
	case !hostPattern.MatchString(provider.Host):
		return Provider{}, errors.New("its first part is not a host name")
	case !IsProviderPart(provider.Namespace) || !IsProviderPart(provider.Type):
		return Provider{}, errors.New("a namespace or type has only letters and digits, with single dashes between them")
	case strings.HasPrefix(provider.Type, "terraform-") || strings.HasPrefix(provider.Type, "opentofu-"):
		return Provider{}, errors.New("the type is the provider's short name, such as aws, and not its repository's name")
	}
	return provider, nil
}
