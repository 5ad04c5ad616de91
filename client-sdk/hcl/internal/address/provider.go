package address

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
