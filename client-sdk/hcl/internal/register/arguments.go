package register

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/body"
	"resmon.invalid/hcl/internal/daemon"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/schema"
	"resmon.invalid/hcl/internal/wire"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// Arguments turns blocks into inputs. A part that reads its own cycle becomes a Computed expression,
// and is evaluated again whenever the daemon asks.
type Arguments struct {
	pass      *daemon.Pass
	evaluator *eval.Evaluator
	leaves    []leaf
}

// A form is a block's arguments in one scope, ready to be evaluated for each instance.
type form struct {
	*graph.Arguments
	scope   *eval.Scope
	shape   *graph.Shape
	trial   *eval.Trial
	context *hcl.EvalContext
	stored  bool
}

// A leaf is a part of one instance's arguments that reads its cycle.
type leaf struct {
	form  *form
	place int
	path  wire.Path
	reads []expr.Read
	// typeOnly is true if the daemon wants the part's type.
	typeOnly bool
}

// filled is a form, for one instance.
type filled struct {
	value  cty.Value
	inputs map[string]*pb.Expression
	// ephemeral has the paths of the inputs that are.
	ephemeral []string
}

// prepare waits for all that the arguments use, outside their cycle.
func (a *Arguments) prepare(s *eval.Scope, node graph.Node, arguments *graph.Arguments, shape *graph.Shape, stored bool) (*form, error) {
	f := &form{Arguments: arguments, scope: s, shape: shape, trial: a.evaluator.Discovery(node), stored: stored}
	var err error
	f.context, err = s.Context(&arguments.Uses, eval.Frame{Trial: f.trial})
	return f, err
}

func (a *Arguments) encoder(stored bool) *wire.Encoder {
	return &wire.Encoder{MaxDepth: int(a.pass.Start.Limits.GetMaxDepth()), Stored: stored, HideEphemeral: stored && a.pass.Dry()}
}

func (a *Arguments) fill(f *form, place int) (filled, error) {
	if f.Body == nil {
		return filled{inputs: map[string]*pb.Expression{}}, nil
	}
	context, err := f.scope.Enter(f.context, &f.Uses, eval.Frame{Trial: f.trial, Shape: f.shape, Place: place})
	if err != nil {
		return filled{}, err
	}
	evaluation := body.Evaluation{Meter: a.evaluator.Meter, Stored: f.stored}
	value := evaluation.Body(f.Body, context)
	if evaluation.Diags.HasErrors() {
		return filled{}, evaluation.Diags
	}
	if err := a.refuseWithheld(f, value); err != nil {
		return filled{}, err
	}
	encoder := a.encoder(f.stored)
	encoder.Computed = func(path wire.Path, part cty.Value, typeOnly bool) *pb.Expression {
		return a.offer(leaf{f, place, path, expr.Reads(part), typeOnly})
	}
	inputs, err := encoder.Arguments(value, f.Schema)
	if f.stored && len(encoder.Ephemeral) > 0 {
		a.evaluator.SawPass()
	}
	return filled{value, inputs, encoder.Ephemeral}, f.explain(err)
}

// refuseWithheld leaves a cycle's arguments to the daemon, since those are unknown for a time anyway.
func (a *Arguments) refuseWithheld(f *form, value cty.Value) error {
	if f.trial != nil || !a.evaluator.Withholds() {
		return nil
	}
	for _, field := range f.Body.Fields {
		if part, ok := schema.Part(value, cty.StringVal(field.Name)); ok {
			if err := a.evaluator.RefuseUnknown(part, field.Range); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *form) explain(err error) error {
	var problem *wire.Error
	if !errors.As(err, &problem) {
		return err
	}
	field := f.Body.Field(problem.Path[0].AsString())
	return expr.Error(field.Range, "Invalid value", fmt.Sprintf("A value in %q cannot be used: %s.", field.Name, problem))
}

func (a *Arguments) offer(l leaf) *pb.Expression {
	slices.SortFunc(l.reads, func(a, b expr.Read) int {
		return cmp.Or(cmp.Compare(a.Text, b.Text), cmp.Compare(fmt.Sprint(a.Deferred), fmt.Sprint(b.Deferred)))
	})
	// What is also read plainly cannot be put off.
	l.reads = slices.CompactFunc(l.reads, func(a, b expr.Read) bool { return a.Place == b.Place })
	a.leaves = append(a.leaves, l)
	computed := &pb.Computed{Key: uint64(len(a.leaves))}
	for _, read := range l.reads {
		argument := &pb.Expression{Kind: &pb.Expression_Reference{Reference: wire.Path(read.Path).Reference(read.Resource)}}
		if read.Deferred {
			// The list tells a value that is null from none yet.
			argument = &pb.Expression{Kind: &pb.Expression_Deferred{Deferred: &pb.Deferred{Value: wire.List(argument)}}}
		}
		computed.Arguments = append(computed.Arguments, argument)
	}
	return &pb.Expression{Kind: &pb.Expression_Computed{Computed: computed}}
}

// Compute answers a callback about a leaf.
func (a *Arguments) Compute(callback *pb.Callback) (*pb.Expression, error) {
	if callback.Key == 0 || callback.Key > uint64(len(a.leaves)) || len(callback.Arguments) != len(a.leaves[callback.Key-1].reads) {
		return nil, errors.New("the daemon asked for a value that was never offered")
	}
	l := a.leaves[callback.Key-1]
	f := l.form
	frame := eval.Frame{Trial: f.trial.Given(l.given(callback.Arguments)), Shape: f.shape, Place: l.place}
	part, err := f.scope.Part(f.Arguments, l.path, frame, f.stored)
	if err != nil {
		return nil, err
	}
	if l.typeOnly {
		return wire.Type(part), nil
	}
	encoded, err := a.encoder(f.stored).Part(part, f.Schema, l.path)
	return encoded, f.explain(err)
}

// given leaves out the deferred places that have no value yet.
func (l leaf) given(arguments []*pb.Value) map[*expr.Place]cty.Value {
	given := map[*expr.Place]cty.Value{}
	for at, read := range l.reads {
		argument := arguments[at]
		if items := wire.Revealed(argument).GetList().GetItems(); read.Deferred && len(items) == 1 {
			argument = items[0]
			if arguments[at].GetSecret() != nil {
				argument = &pb.Value{Kind: &pb.Value_Secret{Secret: argument}}
			}
		} else if read.Deferred && wire.Revealed(argument).GetUnknown() == nil {
			continue
		}
		given[read.Place] = wire.Decoder{KeepSecrets: true}.Value(argument, l.form.trial.TypeOf(read.Place))
	}
	return given
}
