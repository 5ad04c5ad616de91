// Package config loads a folder of Terraform files, and the modules that it calls. It checks all that
// needs neither a provider's schema nor a resource's value.
package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
)

// A Config is a root module and all that it calls.
type Config struct {
	Root *Module
	// Files are by the name that ranges give, which is relative to the root's folder.
	Files map[string]*hcl.File
	// Requirements has each provider that any module names or implies, but for the built-in one, by
	// its short address.
	Requirements map[string]*Requirement
	// RootValues are the root's variables, converted and defaulted. A required one that was not given
	// is absent. Their only marks are those that they were given with, as a secret setting is.
	RootValues map[string]cty.Value
}

// A Requirement is what all the modules together ask of one provider.
type Requirement struct {
	Provider    address.Provider
	Constraints []string
	Range       hcl.Range
}

// A Module is a folder as one module block calls it. Two calls of a folder share their blocks, but
// for the Calls.
type Module struct {
	// Path has no keys.
	Path   address.Module
	Parent *Module
	// Call is the parent's block, and nil for the root.
	Call *Call
	// Folder is path.module: "." for the root, and otherwise relative to that.
	Folder string

	Variables map[string]*Variable
	Locals    map[string]*Local
	Outputs   map[string]*Output
	// Resources includes the data sources inside check blocks.
	Resources map[address.Resource]*Resource
	Calls     map[string]*Call
	Providers map[ProviderName]*Provider
	Checks    map[string]*Check
	Moved     []*Moved
	Removed   []*Removed
	Imports   []*Import
	// Sources are the required_providers, by local name. See Source.
	Sources map[string]address.Provider
	// Backend is the root's backend or cloud block, if it has one.
	Backend *Backend

	required map[string]*required
	config   *Config
}

// Source is the provider that a local name stands for, declared or not.
func (m *Module) Source(name string) address.Provider {
	if source, ok := m.Sources[name]; ok {
		return source
	}
	if name == "terraform" {
		return address.Builtin
	}
	return address.Provider{Host: address.DefaultHost, Namespace: "hashicorp", Type: name}
}

type Variable struct {
	Name string
	// Type is cty.DynamicPseudoType if none is given. It may have optional attributes.
	Type     cty.Type
	Defaults *typeexpr.Defaults
	// Default has been converted to the type. It is cty.NilVal if the variable is required.
	Default cty.Value
	// Literal is true if text from a flag or the environment is the value, and not HCL.
	Literal                        bool
	Nullable, Sensitive, Ephemeral bool
	Deprecated                     string
	Validations                    []*Condition
	Range                          hcl.Range
}

type Local struct {
	Name  string
	Value hcl.Expression
	Range hcl.Range
}

type Output struct {
	Name                 string
	Value                hcl.Expression
	Sensitive, Ephemeral bool
	Deprecated           string
	DependsOn            []hcl.Traversal
	Preconditions        []*Condition
	Range                hcl.Range
}

// A Condition is a validation, precondition, postcondition or assert block.
type Condition struct {
	Test, Message hcl.Expression
	Range         hcl.Range
}

// Repetition says how many instances a block has. At most one of the three is set.
type Repetition struct {
	Count, ForEach, Enabled hcl.Expression
}

// A Resource is a resource, data or ephemeral block.
type Resource struct {
	Address address.Resource
	// Body lacks the meta-arguments, and has had its overrides merged in.
	Body hcl.Body
	Repetition
	// Provider is implied by the type if the block names none.
	Provider  ProviderRef
	DependsOn []hcl.Traversal
	Lifecycle
	Provisioners []*Provisioner
	// Check is the check block that a data source is inside, if any.
	Check *Check
	Range hcl.Range
}

type Lifecycle struct {
	CreateBeforeDestroy bool
	PreventDestroy      bool
	// Forget is `destroy = false`.
	Forget    bool
	IgnoreAll bool
	// IgnoreChanges are relative traversals.
	IgnoreChanges []hcl.Traversal
	// ReplaceTriggeredBy are in the native syntax, also where the file is JSON.
	ReplaceTriggeredBy            []hcl.Expression
	Preconditions, Postconditions []*Condition

	// These give PreventDestroy and Forget, which may differ between the calls of a folder.
	preventDestroy, destroy hcl.Expression
}

// A Provisioner is a local-exec block. Any other kind is refused.
type Provisioner struct {
	OnDestroy, ContinueOnFailure bool
	// Arguments are command, which is always there, working_dir, interpreter, environment and quiet.
	Arguments hcl.Attributes
	Range     hcl.Range
}

// A ProviderName is a provider configuration within a module.
type ProviderName struct{ Local, Alias string }

func (n ProviderName) String() string {
	if n.Alias == "" {
		return n.Local
	}
	return n.Local + "." + n.Alias
}

type ProviderRef struct {
	ProviderName
	// Key picks an instance of a provider with for_each, and is nil otherwise.
	Key   hcl.Expression
	Range hcl.Range
}

// A Provider is a provider block. An empty one that only stands for what its module is passed is
// left out.
type Provider struct {
	Name ProviderName
	// Body lacks the meta-arguments.
	Body    hcl.Body
	ForEach hcl.Expression
	Range   hcl.Range

	constraint string
}

// A Call is a module block.
type Call struct {
	Name   string
	Module *Module
	// Arguments have been checked against the module's variables.
	Arguments hcl.Attributes
	Repetition
	DependsOn []hcl.Traversal
	// Providers are by their names in the child. It is nil if the block has no such argument.
	Providers map[ProviderName]ProviderRef
	Range     hcl.Range
	// Source and Version are those arguments' values.
	Source, Version string

	source, version hcl.Expression
}

type Check struct {
	Name    string
	Asserts []*Condition
	Range   hcl.Range
}

// Moved has addresses that are relative to its module, as has Removed.
type Moved struct {
	From, To address.Address
	Range    hcl.Range
}

type Removed struct {
	From         address.Address
	Destroy      bool
	Provisioners []*Provisioner
	Range        hcl.Range
}

type Import struct {
	// Target is the block that To names, with no keys, and relative to the module.
	Target address.Address
	// To is in the native syntax. Its keys may be expressions.
	To hcl.Expression
	// One of ID and Identity is set.
	ID, Identity hcl.Expression
	ForEach      hcl.Expression
	Range        hcl.Range

	// keyed is the target with its keys, and 0 for each that is an expression. Those are in keys.
	keyed    address.Address
	keys     []hcl.Expression
	provider *ProviderRef
}

type Backend struct {
	// Kind is "cloud" for a cloud block.
	Kind string
	// Path is the local backend's state file, if it names one.
	Path  string
	Range hcl.Range

	path hcl.Expression
}
