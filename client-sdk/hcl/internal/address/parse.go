package address

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Parse reads an address that was typed, or stored as a name.
func Parse(text string) (Address, bool) {
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return Address{}, false
	}
	address, diags := FromTraversal(traversal)
	return address, !diags.HasErrors()
}

// FromTraversal reads an address that a file gives, as in a moved block.
func FromTraversal(traversal hcl.Traversal) (Address, hcl.Diagnostics) {
	var address Address
	rest := traversal
	for Name(rest, 0) == "module" && Name(rest, 1) != "" {
		step := Step{Name: Name(rest, 1)}
		step.Key, rest = takeKey(rest[2:])
		address.Module = append(address.Module, step)
	}
	if resource, after, ok := TakeResource(rest); ok {
		address.Resource = resource
		address.Key, rest = takeKey(after)
	}
	if len(rest) > 0 {
		return Address{}, hcl.Diagnostics{{
			Severity: hcl.DiagError,
			Summary:  "Invalid address",
			Detail:   `Name a module or a resource, such as module.net, aws_vpc.main or module.net["a"].aws_subnet.this[0].`,
			Subject:  traversal.SourceRange().Ptr(),
		}}
	}
	return address, nil
}

// TakeResource reads the resource that a traversal starts with.
func TakeResource(traversal hcl.Traversal) (resource Resource, rest hcl.Traversal, ok bool) {
	rest = traversal
	switch Name(rest, 0) {
	case "data":
		resource.Mode, rest = Data, rest[1:]
	case "ephemeral":
		resource.Mode, rest = Ephemeral, rest[1:]
	case "resource":
		rest = rest[1:]
	}
	resource.Type, resource.Name = Name(rest, 0), Name(rest, 1)
	if resource.Type == "" || resource.Name == "" {
		return Resource{}, traversal, false
	}
	return resource, rest[2:], true
}

// Name is the name at one step of a traversal, or empty if there is none.
func Name(traversal hcl.Traversal, at int) string {
	if at >= len(traversal) {
		return ""
	}
	switch step := traversal[at].(type) {
	case hcl.TraverseRoot:
		return step.Name
	case hcl.TraverseAttr:
		return step.Name
	}
	return ""
}

// Member is Name, but also takes a step such as ["name"].
func Member(traversal hcl.Traversal, at int) string {
	if key, _ := takeKey(traversal[min(at, len(traversal)):]); key != nil {
		text, _ := key.(Text)
		return string(text)
	}
	return Name(traversal, at)
}

func takeKey(traversal hcl.Traversal) (Key, hcl.Traversal) {
	if len(traversal) > 0 {
		if index, ok := traversal[0].(hcl.TraverseIndex); ok {
			if key, ok := KeyOf(index.Key); ok {
				return key, traversal[1:]
			}
		}
	}
	return nil, traversal
}
