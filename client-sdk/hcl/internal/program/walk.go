package program

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/address"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/marks"
	"resmon.invalid/hcl/internal/register"
	"resmon.invalid/hcl/internal/wire"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// A walk has a task for each block in each module instance, and ends the pass when all are done.
type walk struct {
	*register.Inputs
	registrar *register.Registrar
	report    *report

	types map[string]*pb.Expression
	// checks wait for all of managed.
	checks, managed []visit
	// stuck is true once a cycle lacks a member, so that the others would wait for ever.
	stuck bool
}

type visit struct {
	scope *eval.Scope
	node  graph.Node
}

func startWalk(inputs *register.Inputs, registrar *register.Registrar, report *report) *walk {
	w := &walk{Inputs: inputs, registrar: registrar, report: report, types: map[string]*pb.Expression{}}
	w.module(inputs.Evaluator.Root)
	return w
}

func (w *walk) module(s *eval.Scope) {
	for _, node := range s.Module.Nodes {
		switch node.(type) {
		case *graph.Barrier, *graph.Argument:
		case *graph.Shape:
			if node.Base().Cycle != nil && !w.Destroys {
				w.start(visit{s, node})
			}
		case *graph.Provider:
			w.start(visit{s, node})
		default:
			if graph.InCheck(node) {
				w.checks = append(w.checks, visit{s, node})
			} else if !w.Destroys {
				w.start(visit{s, node})
			}
		}
	}
	for _, child := range s.Module.Children {
		if w.Destroys && !child.HasProviders() {
			continue
		}
		w.Evaluator.Loop.Go(func() {
			children, err := s.Children(child)
			w.conclude(visit{s, child.Shape}, child.Shape, err)
			for _, instance := range children {
				w.module(instance)
			}
		})
	}
}

func (w *walk) start(v visit) {
	w.Evaluator.Loop.Go(func() {
		var shape *graph.Shape
		if resource, ok := v.node.(*graph.Resource); ok && resource.Config.Address.Mode == address.Managed {
			shape, w.managed = resource.Shape, append(w.managed, v)
		}
		w.conclude(v, shape, w.evaluate(v.scope, v.node))
	})
}

func (w *walk) evaluate(s *eval.Scope, node graph.Node) error {
	switch node := node.(type) {
	case *graph.Resource:
		return w.registrar.Settle(s, node)
	case *graph.Provider:
		return w.registrar.Providers.Keep(s, node)
	case *graph.Shape:
		return s.Confirm(node)
	case *graph.Import:
		return w.registrar.Imports.Check(s, node)
	case *graph.Check:
		return s.Require(node.Asserts, eval.Frame{}, "Assertion of "+s.Prefix+node.Name+" failed")
	}
	value, err := s.Value(node, nil)
	if output, ok := node.(*graph.Output); ok && err == nil && s.Parent == nil {
		if err := w.Evaluator.RefuseUnknown(value, output.Value.Range()); err != nil {
			return err
		}
		return w.export(output, value)
	}
	return err
}

// conclude takes in how a task went. A shape is given for a block that declares objects.
func (w *walk) conclude(v visit, shape *graph.Shape, err error) {
	vertex := v.node.Base()
	if err == nil && shape != nil {
		if instances, _ := v.scope.Keys(shape); instances.Unknown {
			err = w.Evaluator.RefuseUnknown(cty.DynamicVal, shape.Value.Range())
		}
	}
	var diags hcl.Diagnostics
	errors.As(err, &diags)
	switch {
	case graph.InCheck(v.node):
		w.report.warn(diags)
		return
	case err == nil && (shape == nil || !w.undecided(v.scope, shape)):
		return
	case err == nil:
	case w.Selection.LeavesOut(v.node) && !w.Destroys:
		w.report.warn(diags)
		if output, ok := v.node.(*graph.Output); ok && v.scope.Parent == nil {
			_ = w.export(output, cty.DynamicVal)
		}
	case w.Pass.Surveys() && vertex.ReadsResources && !w.Destroys:
		// The survey of a refresh goes by stored outputs, which the files need no longer fit. A later pass finds real mistakes.
		w.Evaluator.SawPass()
		w.report.skip(vertex.Range)
	default:
		w.report.note(diags)
	}
	if err != nil && vertex.Cycle != nil && !w.Pass.Surveys() {
		w.report.note(diags)
		w.stuck = true
	}
	if block := v.scope.Prefix + vertex.Name; shape != nil {
		w.report.leaveUndecided(append(w.State.MovingInto(block), block))
	}
}

// undecided reports whether a block's keys are not known yet, and has a preview say so.
func (w *walk) undecided(s *eval.Scope, shape *graph.Shape) bool {
	instances, _ := s.Keys(shape)
	if instances.Unknown && w.Pass.Start.Kind == pb.PassKind_PASS_KIND_PREVIEW {
		w.Pass.Log(&pb.Diagnostic{
			Severity: pb.Severity_SEVERITY_WARNING, Source: register.Position(shape.Value.Range()),
			Message: fmt.Sprintf("the %s of %s is not known until the apply, so the preview does not show its instances", shape.Kind, s.Prefix+shape.Name),
		})
	}
	return instances.Unknown
}

func (w *walk) export(output *graph.Output, value cty.Value) error {
	if value.IsNull() {
		return nil
	}
	// An apply that leaves resources out may leave a value unknown. The daemon then keeps the old one.
	if !w.Pass.Dry() && !value.IsWhollyKnown() {
		value = cty.DynamicVal
	}
	if output.Config.Name == wire.TypesKey {
		return expr.Error(output.Range, "Reserved output name", "resmon keeps the types of the other outputs under this name. Choose another.")
	}
	if value, _ = value.UnmarkDeep(); output.Config.Sensitive {
		value = value.Mark(marks.Sensitive)
	}
	encoded, err := (&wire.Encoder{MaxDepth: int(w.Pass.Start.Limits.GetMaxDepth())}).Value(value)
	if err != nil {
		return expr.Error(output.Value.Range(), "Invalid output value", fmt.Sprintf("It cannot be exported: %s.", err))
	}
	w.Pass.Export(&pb.Export{Outputs: map[string]*pb.Expression{output.Config.Name: encoded}, Source: register.Position(output.Range)})
	w.types[output.Config.Name] = wire.Type(value)
	return nil
}

// quiet is called whenever no task can move.
func (w *walk) quiet() {
	loop := w.Evaluator.Loop
	switch {
	case w.report.ended || loop.Busy():
	case w.stuck && w.report.failed():
		w.report.finish()
	case w.Pass.Awaiting():
		w.Pass.Idle()
	case loop.Tasks() > 0:
		w.report.note(problem("Evaluation cannot go on", errors.New("its parts are waiting for each other. This is a fault in resmon-hcl")))
		w.report.finish()
	case len(w.checks) > 0 && !w.report.failed():
		checks := w.checks
		w.checks = nil
		loop.Go(func() { w.check(checks) })
	default:
		if len(w.types) > 0 {
			w.Pass.Export(&pb.Export{Outputs: map[string]*pb.Expression{wire.TypesKey: wire.Map(w.types)}})
		}
		w.report.finish()
	}
}

// check comes last, so that a check's data source sees what the run has made.
func (w *walk) check(checks []visit) {
	if w.Evaluator.SawPass(); w.Pass.Surveys() || w.Destroys {
		return
	}
	for _, v := range w.managed {
		if _, err := w.registrar.Objects(v.scope, v.node.(*graph.Resource)); err != nil {
			return
		}
	}
	for _, v := range checks {
		w.start(v)
	}
}
