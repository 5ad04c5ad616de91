// Package daemon is the program's end of one pass of a run.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"resmon.invalid/hcl/internal/task"
	resmon "resmon.invalid/sdk"
	pb "resmon.invalid/sdk/gen/resmonv1"
)

// batchBytes is small, so that the daemon works while the program evaluates.
const batchBytes = 64 << 10

// A Pass is a joined stream. Its methods are for the tasks of its loop.
type Pass struct {
	Start *pb.StartPass
	// Context is done once the daemon has stopped the pass.
	Context context.Context
	// OnCallback runs as a task of its own.
	OnCallback func(*pb.Callback) *pb.CallbackResult

	loop       *task.Loop
	connection *grpc.ClientConn
	stream     pb.Monitor_RunClient
	batch      []*pb.ClientMessage
	batchSize  int
	awaits     map[uint64]func(*pb.Answer)
	asked      uint64
	answered   uint64
	broken     error
}

// Join takes the pass that the environment has a ticket for.
func Join(loop *task.Loop) (*Pass, error) {
	ticket := os.Getenv("RESMON_TICKET")
	if ticket == "" {
		return nil, errors.New("nothing launched this program: run `resmon up` or `resmon preview` in this folder")
	}
	connection, err := resmon.Dial()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &Pass{Context: ctx, loop: loop, connection: connection, awaits: map[uint64]func(*pb.Answer){}}
	if p.stream, err = pb.NewMonitorClient(connection).Run(context.Background()); err != nil {
		cancel()
		return nil, plain(err)
	}
	p.send(&pb.ClientMessage{Kind: &pb.ClientMessage_Join{Join: &pb.Join{Ticket: ticket}}})
	p.Flush()
	first, err := p.stream.Recv()
	if err != nil {
		cancel()
		return nil, plain(err)
	}
	p.take(first)
	go p.receive(cancel)
	if p.Start == nil {
		return nil, errors.New("the daemon did not start a pass")
	}
	return p, nil
}

func plain(err error) error { return errors.New(status.Convert(err).Message()) }

func (p *Pass) receive(cancel func()) {
	for {
		response, err := p.stream.Recv()
		if err != nil {
			cancel()
			p.loop.Post(func() { p.close(err) })
			return
		}
		p.loop.Post(func() { p.take(response) })
	}
}

func (p *Pass) close(cause error) {
	if cause != io.EOF {
		p.broken = fmt.Errorf("the daemon ended the pass: %w", plain(cause))
	}
	p.loop.Stop()
}

// Broken says why the stream ended, unless the daemon closed it in the ordinary way.
func (p *Pass) Broken() error { return p.broken }

func (p *Pass) take(response *pb.RunResponse) {
	for _, message := range response.Messages {
		switch kind := message.Kind.(type) {
		case *pb.ServerMessage_StartPass:
			p.Start = kind.StartPass
		case *pb.ServerMessage_Answer:
			p.answered++
			if then := p.awaits[kind.Answer.Id]; then != nil {
				delete(p.awaits, kind.Answer.Id)
				then(kind.Answer)
			}
		case *pb.ServerMessage_Callback:
			p.loop.Go(func() {
				// A configuration that did not load has none, and the end of the pass fails the call.
				if p.OnCallback == nil {
					return
				}
				result := p.OnCallback(kind.Callback)
				result.Id = kind.Callback.Id
				p.send(&pb.ClientMessage{Kind: &pb.ClientMessage_CallbackResult{CallbackResult: result}})
			})
		}
	}
}

// Dry reports whether the pass changes nothing.
func (p *Pass) Dry() bool { return p.Start.Kind != pb.PassKind_PASS_KIND_APPLY }

// Surveys reports whether the pass only finds out what the program declares.
func (p *Pass) Surveys() bool { return p.Start.Kind == pb.PassKind_PASS_KIND_SURVEY }

func (p *Pass) send(message *pb.ClientMessage) {
	size := proto.Size(message)
	if p.batchSize+size > batchBytes {
		p.Flush()
	}
	p.batch, p.batchSize = append(p.batch, message), p.batchSize+size
}

// Flush sends what has piled up. If that fails, the receiving side says why.
func (p *Pass) Flush() {
	if len(p.batch) > 0 {
		_ = p.stream.Send(&pb.RunRequest{Messages: p.batch})
	}
	p.batch, p.batchSize = nil, 0
}

func (p *Pass) Register(registration *pb.Registration) {
	p.send(&pb.ClientMessage{Kind: &pb.ClientMessage_Register{Register: registration}})
}

func (p *Pass) Export(export *pb.Export) {
	p.send(&pb.ClientMessage{Kind: &pb.ClientMessage_Export{Export: export}})
}

func (p *Pass) Log(note *pb.Diagnostic) {
	p.send(&pb.ClientMessage{Kind: &pb.ClientMessage_Log{Log: note}})
}

func (p *Pass) End(end *pb.End) {
	p.send(&pb.ClientMessage{Kind: &pb.ClientMessage_End{End: end}})
}

// Await suspends the task until it has the outputs of all these resources.
func (p *Pass) Await(addresses []string, source *pb.SourcePosition) []*pb.Answer {
	answers, missing := make([]*pb.Answer, len(addresses)), len(addresses)
	if missing == 0 {
		return nil
	}
	p.loop.Park(func(wake func()) {
		for at, address := range addresses {
			p.asked++
			p.awaits[p.asked] = func(answer *pb.Answer) {
				answers[at] = answer
				if missing--; missing == 0 {
					wake()
				}
			}
			outputs := &pb.Expression{Kind: &pb.Expression_Reference{Reference: &pb.Reference{Resource: address}}}
			p.send(&pb.ClientMessage{Kind: &pb.ClientMessage_AwaitValue{AwaitValue: &pb.Await{Id: p.asked, Value: outputs, Source: source}}})
		}
	})
	return answers
}

// Awaiting reports whether any task waits for an answer.
func (p *Pass) Awaiting() bool { return len(p.awaits) > 0 }

// Idle tells the daemon that only an answer can move the program.
func (p *Pass) Idle() {
	p.send(&pb.ClientMessage{Kind: &pb.ClientMessage_Idle{Idle: &pb.Idle{Answers: p.answered}}})
}
