package program

import (
	"errors"
	"os"

	"github.com/hashicorp/hcl/v2"

	"resmon.invalid/hcl/internal/config"
	"resmon.invalid/hcl/internal/daemon"
	"resmon.invalid/hcl/internal/eval"
	"resmon.invalid/hcl/internal/expr"
	"resmon.invalid/hcl/internal/funcs"
	"resmon.invalid/hcl/internal/graph"
	"resmon.invalid/hcl/internal/lockfile"
	"resmon.invalid/hcl/internal/moves"
	"resmon.invalid/hcl/internal/provision"
	"resmon.invalid/hcl/internal/register"
	"resmon.invalid/hcl/internal/selection"
	"resmon.invalid/hcl/internal/stored"
	"resmon.invalid/hcl/internal/task"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// ErrReported is a failure whose cause has already been told.
var ErrReported = errors.New("the configuration has errors")

// Run plays the pass that the environment has a ticket for.
func Run(options Options) error {
	loop := task.NewLoop()
	pass, err := daemon.Join(loop)
	if err != nil {
		return err
	}
	report := newReport(pass)
	quiet := report.finish
	if inputs := prepare(options, pass, loop, report); inputs != nil {
		registrar := register.New(inputs)
		inputs.Evaluator.World = registrar
		pass.OnCallback = callbacks{registrar.Arguments, inputs.Provisioners, report}.answer
		quiet = startWalk(inputs, registrar, report).quiet
	}
	loop.Run(func() {
		quiet()
		pass.Flush()
	})
	// Commands that are still running have been told to stop.
	loop.Drain()
	if err := pass.Broken(); err != nil {
		return err
	}
	if !report.end.Succeeded {
		return ErrReported
	}
	return nil
}

// prepare does all that can fail before anything is registered. It returns nil if anything does.
func prepare(options Options, pass *daemon.Pass, loop *task.Loop, report *report) *register.Inputs {
	var entries []*pb.EntryInfo
	listed := make(chan error, 1)
	go func() {
		var err error
		entries, err = pass.Entries()
		listed <- err
	}()
	stack := stackOf(pass.Start)
	loaded, diags := load(options, stack)
	if report.files = loaded.Files; !report.note(diags) || !report.note(loaded.MissingVariables()) {
		return nil
	}
	folder, err := os.Getwd()
	if err = errors.Join(err, <-listed); err != nil {
		report.note(problem("Cannot start the pass", err))
		return nil
	}
	statements := moves.Of(loaded.Root)
	found := inspect(loaded, statements)
	if options.Inspected != "" && options.Inspected != found.Digest {
		report.note(hcl.Diagnostics{{
			Severity: hcl.DiagError, Summary: "The files have changed since the run began",
			Detail: "What the run has shown and protected may no longer hold. Run the command again.",
		}})
		return nil
	}
	state, diags := stored.Read(entries, statements)
	report.note(diags)
	unconfigured := state.Unconfigured()
	for _, source := range unconfigured {
		if loaded.Requirements[source.Short()] == nil {
			loaded.Requirements[source.Short()] = &config.Requirement{Provider: source}
		}
	}
	choices, diags := lockfile.Choose(".", loaded.Requirements)
	if !report.note(diags) {
		return nil
	}
	schemas, diags := fetchSchemas(pass, loaded.Root, choices)
	if !report.note(diags) {
		return nil
	}
	meter := &expr.Meter{MaxBytes: int(pass.Start.Limits.GetMaxResourceBytes())}
	g, diags := graph.Build(loaded.Root, expr.NewCompiler(meter), schemas)
	if !report.note(diags) {
		return nil
	}
	// As in Terraform, the objects of such a provider are deleted with its default settings.
	for _, source := range unconfigured {
		g.Imply(source)
	}
	report.end.Stays = len(found.BeforeDelete) > 0

	newEvaluator := func(dry bool, sawPass func()) *eval.Evaluator {
		functions := funcs.Table(funcs.Options{
			Folder: folder, Started: options.Started, Dry: dry, Impure: sawPass, MaxBytes: meter.MaxBytes, Guard: meter.Guard,
		})
		return eval.New(g.Root, eval.Options{
			Loop: loop, Meter: meter, Functions: functions, Variables: loaded.RootValues, Workspace: stack.Workspace, Folder: folder,
			Applying: !dry, MaxResources: int(pass.Start.Limits.GetMaxResources()), SawPass: sawPass,
		})
	}
	chosen := selection.Of(g, options.Targets, options.Excludes)
	if !report.note(chosen.CheckMoves(state, options.Destroys)) {
		return nil
	}
	if options.SkipsPreview && !options.Destroys && !report.note(rehearse(newEvaluator(true, func() {}), chosen)) {
		return nil
	}
	evaluator := newEvaluator(pass.Dry(), func() { report.end.DependsOnPass = true })
	return &register.Inputs{
		Pass: pass, Evaluator: evaluator, Schemas: schemas, Choices: choices, State: state, Moves: statements,
		Provisioners: provision.New(pass, evaluator, state), Destroys: options.Destroys,
		Selection: chosen,
	}
}

type callbacks struct {
	arguments    *register.Arguments
	provisioners *provision.Provisioners
	report       *report
}

func (c callbacks) answer(callback *pb.Callback) *pb.CallbackResult {
	result := new(pb.CallbackResult)
	outputs := append(callback.Arguments, nil)[0]
	err := errors.New("this resmon-hcl is too old for the daemon")
	switch callback.Kind {
	case pb.CallbackKind_CALLBACK_KIND_COMPUTE:
		result.Value, err = c.arguments.Compute(callback)
	case pb.CallbackKind_CALLBACK_KIND_AFTER_CREATE:
		err = c.provisioners.AfterCreate(callback.Urn, outputs)
	case pb.CallbackKind_CALLBACK_KIND_BEFORE_DELETE:
		err = c.provisioners.BeforeDelete(callback.Urn, outputs)
	}
	if err != nil {
		return &pb.CallbackResult{Error: c.report.text(err)}
	}
	return result
}
