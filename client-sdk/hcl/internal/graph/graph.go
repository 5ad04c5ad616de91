// Package graph works out what each block of a configuration depends on, before anything is evaluated.
// It knows blocks, and not their instances.
package graph

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/body"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/schema"
)

type Graph struct {
	Root *Module
	// Nodes has each after all that it depends on, but for those in its cycle.
	Nodes []Node
}

// A Node is one of the types of this file that embed a Vertex.
type Node interface{ Base() *Vertex }

type Vertex struct {
	Module *Module
	// Name is as the module's expressions write it.
	Name  string
	Range hcl.Range
	Edges []Edge
	// Cycle is the same for nodes that depend on each other, and otherwise nil.
	Cycle *Cycle
	// ReadsResources is true if it depends on any, however indirectly.
	ReadsResources bool
}

func (v *Vertex) Base() *Vertex { return v }

// Address has no keys.
func (v *Vertex) Address() string { return v.Module.Config.Path.Prefix() + v.Name }

type Cycle struct{ Members []Node }

type Edge struct {
	To   Node
	Kind EdgeKind
	// From has the name that was used, if one was. For a module's arguments, that is its parent.
	From *Module
	// Field is the argument or block type that has the reference, if a resource's or provider's does.
	Field string
	// Key picks one instance of the resource, or of the module that To is in. It is nil for all.
	Key hclsyntax.Expression
}

type EdgeKind int

const (
	// Reads is a reference whose value goes into the node's.
	Reads EdgeKind = iota
	// After only orders.
	After
	// DependsOn orders, as the user has asked in so many words. It holds even within a cycle.
	DependsOn
	// ServedBy leads to a provider.
	ServedBy
	// loose is After, unless that would close a cycle.
	loose
)

// A Module is the nodes of one module block, or of the root.
type Module struct {
	Config *config.Module
	Parent *Module
	// Shape is that of the call, and belongs to the parent.
	Shape *Shape
	// Entry comes before all in the module, and Whole after. The root has neither.
	Entry, Whole *Barrier

	Variables map[string]*Variable
	Locals    map[string]*Local
	Outputs   map[string]*Output
	Resources map[address.Resource]*Resource
	Calls     map[string]*Module
	Providers map[config.ProviderName]*Provider
	// Children are the Calls, as the files have them.
	Children []*Module
	// Nodes are all that belong to it, in a fixed order.
	Nodes []Node
}

// A Barrier has no value, only edges.
type Barrier struct{ Vertex }

// A Shape is the count, for_each or enabled of a block. Value is nil if it has none.
type Shape struct {
	Vertex
	Kind  expand.Kind
	Value *Expression
}

// An Argument is what a variable is given, before it is validated.
type Argument struct {
	Vertex
	Config *config.Variable
	// Value is for the parent's scope. It is nil in the root, and where the default is taken.
	Value *Expression
}

type Variable struct {
	Vertex
	Argument    *Argument
	Validations []*Condition
}

type Local struct {
	Vertex
	Config *config.Local
	Value  *Expression
}

type Output struct {
	Vertex
	Config        *config.Output
	Value         *Expression
	Preconditions []*Condition
}

type Resource struct {
	Vertex
	Config *config.Resource
	Shape  *Shape
	Arguments
	Provider                      ProviderUse
	Preconditions, Postconditions []*Condition
	Provisioners                  []*Provisioner
	Triggers                      []*Trigger
	Imports                       []*Import
	// CreateBeforeDestroy is also true if anything that depends on it has that.
	CreateBeforeDestroy bool
	// taken has what references take of its attribute `outputs`, where "" is all of it.
	taken []string
}

// Arguments are those that a schema describes. Without schemas, Schema and Body are nil.
type Arguments struct {
	Schema *schema.Object
	Body   *body.Body
	Uses   Uses
}

// A Provider that no block configures has no Schema or Body.
type Provider struct {
	Vertex
	Source address.Provider
	Shape  *Shape
	Arguments
}

type ProviderUse struct {
	Provider *Provider
	// Key picks an instance of a provider with for_each. If Via is set, it is an argument of that
	// module's call.
	Key *Expression
	Via *Module
}

type Check struct {
	Vertex
	Asserts []*Condition
}

type Import struct {
	Vertex
	Target      *Resource
	ForEach, ID *Expression
	// ByIdentity is true if ID gives an identity.
	ByIdentity bool
	// Keys has one for each module on the way, and then the resource's. A missing one is nil.
	Keys []*Expression
}

type Condition struct {
	Test, Message *Expression
}

type Provisioner struct {
	Config    *config.Provisioner
	Arguments map[string]*Expression
}

// A Trigger is one item of replace_triggered_by.
type Trigger struct {
	Source *Resource
	Key    hclsyntax.Expression
	Path   []hclsyntax.Expression
	Range  hcl.Range
}

type Expression struct {
	*expr.Compiled
	Uses Uses
}

// Uses is what must be in the context that some expressions are evaluated in.
type Uses struct {
	// Values are variables, arguments, locals and resources.
	Values []Node
	// Outputs has those that are read of each module that is.
	Outputs   []ModuleUse
	Functions []*Function
	// EachValue is true if each.value may be read.
	EachValue bool
	// Applying is true if terraform.applying is.
	Applying bool
	// Own is true if a resource's condition or provisioner names the resource itself.
	Own bool
	// OwnKeys pick the instances that it names.
	OwnKeys []hclsyntax.Expression
}

type ModuleUse struct {
	Module  *Module
	Outputs []*Output
}

// A Function is a provider's.
type Function struct {
	// Call is the whole name, and Name the provider's own.
	Call, Name string
	Provider   ProviderUse
	Range      hcl.Range
}
