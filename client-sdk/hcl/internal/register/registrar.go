// Package register tells the daemon of providers, resources and data sources, and takes back their values.
package register

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/daemon"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/lockfile"
	"resmon.invalid/hcl/internal/moves"
	"resmon.invalid/hcl/internal/needs"
	"resmon.invalid/hcl/internal/provision"
	"resmon.invalid/hcl/internal/selection"
	"resmon.invalid/hcl/internal/stored"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Inputs are what a pass knows before it evaluates anything.
type Inputs struct {
	Pass         *daemon.Pass
	Evaluator    *eval.Evaluator
	Schemas      graph.Schemas
	Choices      map[string]lockfile.Choice
	State        *stored.State
	Moves        *moves.Moves
	Provisioners *provision.Provisioners
	Selection    *selection.Selection
	// Destroys is true if only the providers are wanted, and what their settings read.
	Destroys bool
}

// A Registrar is the evaluator's World.
type Registrar struct {
	*Resources
	Providers *Providers
	Imports   *Imports
	Arguments *Arguments
	functions *functions
}

func New(inputs *Inputs) *Registrar {
	arguments := &Arguments{pass: inputs.Pass, evaluator: inputs.Evaluator}
	order := &order{finder: needs.NewFinder(inputs.Evaluator), joins: newJoins(inputs.Pass)}
	providers := &Providers{Inputs: inputs, arguments: arguments, order: order}
	imports := &Imports{evaluator: inputs.Evaluator}
	order.resources = &Resources{Inputs: inputs, arguments: arguments, order: order, providers: providers, imports: imports}
	return &Registrar{order.resources, providers, imports, arguments, &functions{Inputs: inputs, providers: providers}}
}

func (r *Registrar) Function(s *eval.Scope, used *graph.Function) (function.Function, error) {
	return r.functions.get(s, used)
}

// Position is where a range starts.
func Position(at hcl.Range) *pb.SourcePosition {
	return &pb.SourcePosition{File: at.Filename, Line: uint32(at.Start.Line), Column: uint32(at.Start.Column)}
}

type slot[N graph.Node] struct {
	scope *eval.Scope
	node  N
}
