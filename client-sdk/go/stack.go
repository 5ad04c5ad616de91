package resmon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// These are the protocol's own messages.
type (
	// An Event is something that a run reports. It holds no secret.
	Event = pb.Event
	// Counts has a run's steps by what they do.
	Counts = pb.Counts
	// A Diagnostic is a note, a warning or an error.
	Diagnostic = pb.Diagnostic
	// RunOptions mean what the flags of `resmon up` do. SkipRefresh is `--refresh=false`.
	RunOptions = pb.RunOptions
	// A ProviderPolicy has the limits and the harmless settings of one package, or a type's limits.
	ProviderPolicy = pb.ProviderPolicy
)

// These are the values of the option ProviderChange, for provider settings that are not known to
// reach the same objects as before.
const (
	// ProviderChangeSamePlace says that they do.
	ProviderChangeSamePlace = pb.ProviderChange_PROVIDER_CHANGE_SAME_PLACE
	// ProviderChangeMove creates the objects through the new settings, and deletes them through the old.
	ProviderChangeMove = pb.ProviderChange_PROVIDER_CHANGE_MOVE
)

// A Stack opens runs on a daemon, as a CI job or a platform service does.
//
// An operation blocks until its run is over. Once its context is done nothing new starts, and what
// is in flight is recorded. It returns a [*RunError] if the run fails, and a [*DaemonError] if
// there is no run.
type Stack struct {
	Project string
	// Name defaults to "dev".
	Name string
	// Config is by key or namespace:key. Give anything but a string as JSON.
	Config, SecretConfig map[string]string
	// Create makes the stack if it does not exist. Only "dev" is made unasked.
	Create bool
	// LockTimeout is how long to wait if the stack is busy.
	LockTimeout time.Duration
	// Endpoint defaults to what RESMON_ADDR, RESMON_TOKEN and the like say.
	Endpoint Endpoint
	Options  *RunOptions
	OnEvent  func(*Event)
	// Confirm is asked after the preview, if anything would change.
	Confirm func(*Counts) bool
	// SkipPreview applies at once, unless there is a Confirm to ask.
	SkipPreview bool
}

// A Result is what a run did or, if it only previewed, would do.
type Result struct {
	RunID   string
	Outcome pb.Outcome
	Counts  *Counts
	// Outputs has json.Number for numbers, and [Withheld] for secrets and unknowns.
	Outputs     Map
	Diagnostics []*Diagnostic
	// Plan comes from a preview with the option SavePlan, for the option Plan.
	Plan []byte
}

// A RunError says that a run failed, or was cancelled or declined. It wraps its program's error.
type RunError struct {
	Result *Result
	cause  error
}

func (e *RunError) Unwrap() error { return e.cause }

func (e *RunError) Error() string {
	text := "run " + strings.ToLower(strings.TrimPrefix(e.Result.Outcome.String(), "OUTCOME_"))
	for _, d := range e.Result.Diagnostics {
		if d.Severity == pb.Severity_SEVERITY_ERROR {
			message := strings.TrimPrefix(d.Urn+": "+d.Message, ": ")
			lines := append([]string{message}, d.Hints...)
			text += "\n" + at(d.Source, errors.New(strings.Join(lines, "\n  "))).Error()
		}
	}
	return text
}

// Up previews, and makes the stack match the program. The program is executed for each pass that
// needs it, and two executions may overlap.
func (s Stack) Up(ctx context.Context, program Program) (*Result, error) {
	return s.run(ctx, &pb.Open{Operation: &pb.Open_Up{}, Mode: s.mode()}, program)
}

// Preview finds out what [Stack.Up] would do.
func (s Stack) Preview(ctx context.Context, program Program) (*Result, error) {
	return s.run(ctx, &pb.Open{Operation: &pb.Open_Up{}, Mode: pb.Mode_MODE_PREVIEW}, program)
}

// Destroy deletes everything. The program may be nil, except with the option RunProgram.
func (s Stack) Destroy(ctx context.Context, program Program) (*Result, error) {
	return s.run(ctx, &pb.Open{Operation: &pb.Open_Destroy{}, Mode: s.mode()}, program)
}

// Refresh makes the state match the real objects. The program may be nil, as for [Stack.Destroy].
func (s Stack) Refresh(ctx context.Context, program Program) (*Result, error) {
	return s.run(ctx, &pb.Open{Operation: &pb.Open_Refresh{}, Mode: s.mode()}, program)
}

// Outputs returns the stack's outputs, as its last successful run left them.
func (s Stack) Outputs(ctx context.Context, showSecrets bool) (Map, error) {
	endpoint, err := s.endpoint()
	if err != nil {
		return nil, err
	}
	connection, err := endpoint.connect()
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	request := &pb.GetOutputsRequest{Stack: &pb.StackName{Project: s.Project, Stack: s.Name}, ShowSecrets: showSecrets}
	response, err := pb.NewStacksClient(connection).GetOutputs(ctx, request)
	if err != nil {
		return nil, endpoint.explain(err)
	}
	return decodeMap(response.Outputs), nil
}

func (s Stack) run(ctx context.Context, open *pb.Open, program Program) (*Result, error) {
	endpoint, err := s.endpoint()
	if err = errors.Join(ctx.Err(), err, checkOptions(s.Options)); err != nil {
		return nil, err
	}
	if program == nil {
		// An empty program would say that everything has been dropped.
		program = func(*Context) error { return errors.New("this run needs the stack's program, and was given none") }
	}
	s.describe(open, endpoint)
	r := &run{stack: s, result: Result{Plan: []byte{}}} // Not nil, which checkOptions takes for unset.
	r.session = newSession(endpoint, program, func(error) { r.cancel() })

	// An open run is cancelled in band, so that the stack is unlocked by the time the caller hears.
	call, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(ctx, func() {
		if r.cancel(); !r.opened.Load() {
			hangUp()
		}
	})()
	if err := r.session.follow(call, &pb.ClientMessage{Kind: &pb.ClientMessage_Open{Open: open}}, r.observe); err != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	return &r.result, r.verdict(ctx)
}

// checkOptions refuses what is set but empty: on the wire, that is the same as left out.
func checkOptions(options *RunOptions) error {
	if targets := options.GetTargets(); targets != nil && len(targets) == 0 {
		return errors.New("the option Targets is empty: to act on every resource, leave it nil")
	}
	if plan := options.GetPlan(); plan != nil && len(plan) == 0 {
		return errors.New("the option Plan is empty: it comes from a preview with SavePlan")
	}
	return nil
}

func (s Stack) endpoint() (Endpoint, error) {
	if s.Endpoint == (Endpoint{}) {
		return endpointFromEnv()
	}
	return s.Endpoint, nil
}

func (s Stack) mode() pb.Mode {
	switch {
	case s.Confirm != nil:
		return pb.Mode_MODE_PREVIEW_THEN_ASK
	case s.SkipPreview:
		return pb.Mode_MODE_APPLY
	}
	return pb.Mode_MODE_PREVIEW_THEN_APPLY
}

func (s Stack) describe(open *pb.Open, endpoint Endpoint) {
	open.Stack = &pb.StackName{Project: s.Project, Stack: s.Name}
	open.Create, open.Options, open.LockTimeoutSeconds = s.Create, s.Options, s.LockTimeout.Seconds()
	open.Config = map[string]*pb.ConfigValue{}
	for key, text := range s.Config {
		open.Config[qualified(s.Project, key)] = &pb.ConfigValue{Text: text}
	}
	for key, text := range s.SecretConfig {
		open.Config[qualified(s.Project, key)] = &pb.ConfigValue{Text: text, Secret: true}
	}
	if !endpoint.isUnix() {
		return // A daemon on TCP has no use for this machine's credentials.
	}
	directory, _ := os.Getwd()
	open.Workspace = &pb.Workspace{Directory: directory, Environment: map[string]string{}}
	for _, variable := range os.Environ() {
		if name, value, ok := strings.Cut(variable, "="); ok && utf8.ValidString(variable) {
			open.Workspace.Environment[name] = value
		}
	}
}

// A run gathers a result from the daemon's messages.
type run struct {
	stack   Stack
	session *session
	opened  atomic.Bool
	result  Result
}

func (r *run) cancel() {
	r.session.tell(&pb.ClientMessage{Kind: &pb.ClientMessage_Cancellation{}})
}

func (r *run) observe(message *pb.ServerMessage) {
	switch kind := message.Kind.(type) {
	case *pb.ServerMessage_Opened:
		r.result.RunID = kind.Opened.RunId
		r.opened.Store(true)
	case *pb.ServerMessage_StopPass:
		if len(kind.StopPass.Plan) > 0 {
			r.result.Plan = kind.StopPass.Plan
		}
	case *pb.ServerMessage_ConfirmationRequest:
		answer := &pb.Confirmation{Proceed: r.stack.Confirm != nil && r.stack.Confirm(r.result.Counts)}
		r.session.tell(&pb.ClientMessage{Kind: &pb.ClientMessage_Confirmation{Confirmation: answer}})
	case *pb.ServerMessage_Event:
		r.record(kind.Event)
		if r.stack.OnEvent != nil {
			r.stack.OnEvent(kind.Event)
		}
	}
}

func (r *run) record(event *Event) {
	switch kind := event.Kind.(type) {
	case *pb.Event_Diagnostic:
		r.result.Diagnostics = append(r.result.Diagnostics, kind.Diagnostic)
	case *pb.Event_Previewed:
		r.result.Counts = kind.Previewed
	case *pb.Event_Summary:
		r.result.Outcome, r.result.Counts = kind.Summary.Outcome, kind.Summary.Counts
		r.result.Outputs = decodeMap(kind.Summary.Outputs)
	}
}

func (r *run) verdict(ctx context.Context) error {
	switch r.result.Outcome {
	case pb.Outcome_OUTCOME_SUCCEEDED:
		return nil
	case pb.Outcome_OUTCOME_UNSPECIFIED:
		return fmt.Errorf("the daemon at %s closed the stream before the run was over", r.session.endpoint)
	}
	for _, pass := range r.session.passes {
		if err := pass.result(); err != nil && err != errStopped {
			return &RunError{&r.result, err}
		}
	}
	return &RunError{&r.result, ctx.Err()}
}
