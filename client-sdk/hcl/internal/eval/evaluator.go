// Package eval gives expressions their values, in each instance of each module. A value is computed
// when it is first asked for, and the task that asks waits for whatever that needs.
package eval

import (
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/expand"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/task"
)

// ErrUpstream says that a resource has failed, which the daemon has reported. All other errors of this
// package are hcl.Diagnostics.
var ErrUpstream = errors.New("something that it depends on has failed")

// The World has what only providers can give.
type World interface {
	// Objects is the value of a resource block.
	Objects(*Scope, *graph.Resource) (cty.Value, error)
	// Function is a provider's.
	Function(*Scope, *graph.Function) (function.Function, error)
	// Address is the daemon's for an instance.
	Address(*Scope, *graph.Resource, address.Key) string
}

type Options struct {
	Loop      *task.Loop
	Meter     *expr.Meter
	Functions map[string]function.Function
	// Variables are the root's.
	Variables map[string]cty.Value
	Workspace string
	// Folder is absolute.
	Folder       string
	Applying     bool
	MaxResources int
	// SawPass is called when a value depends on Applying.
	SawPass func()
}

// An Evaluator is for one pass.
type Evaluator struct {
	Options
	// World must be set before anything is evaluated.
	World World
	Root  *Scope

	final       memory
	discoveries map[*graph.Cycle]*Trial
	builtins    map[*config.Module]*hcl.EvalContext
	children    task.Memo[slot, []*Scope]
	// room is how many more instances there may be.
	room int
	// withholding names the data sources that have given an apply an unknown value.
	withholding []string
}

// A slot is a node in one instance of its module.
type slot struct {
	scope *Scope
	node  graph.Node
}

type useSlot struct {
	scope *Scope
	use   *graph.ModuleUse
}

// A memory has what has been computed, for good or in one trial.
type memory struct {
	values    task.Memo[slot, cty.Value]
	instances task.Memo[slot, *expand.Instances]
	modules   task.Memo[useSlot, cty.Value]
}

func New(root *graph.Module, options Options) *Evaluator {
	e := &Evaluator{
		Options: options, room: options.MaxResources,
		discoveries: map[*graph.Cycle]*Trial{}, builtins: map[*config.Module]*hcl.EvalContext{},
	}
	e.Root = &Scope{Module: root, evaluator: e}
	return e
}

// Builtins has the functions, and the names that need no block.
func (e *Evaluator) Builtins(module *config.Module) *hcl.EvalContext {
	if e.builtins[module] == nil {
		terraform := cty.ObjectVal(map[string]cty.Value{
			"workspace": cty.StringVal(e.Workspace), "applying": cty.BoolVal(e.Applying).Mark(marks.Ephemeral),
		})
		path := cty.ObjectVal(map[string]cty.Value{
			"module": cty.StringVal(module.Folder), "root": cty.StringVal("."), "cwd": cty.StringVal(e.Folder),
		})
		context := (&hcl.EvalContext{Functions: e.Functions}).NewChild()
		context.Functions = deferredFunctions(nil)
		context.Variables = map[string]cty.Value{"path": path, "terraform": terraform, "tofu": terraform}
		e.builtins[module] = context
	}
	return e.builtins[module]
}

// Failure is nil unless there are errors.
func Failure(diags hcl.Diagnostics) error {
	if diags.HasErrors() {
		return diags
	}
	return nil
}
