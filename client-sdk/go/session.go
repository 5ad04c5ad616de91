package resmon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"google.golang.org/protobuf/proto"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

const batchBytes = 1 << 20

// Main executes the program for the resmon command that launched this process. It exits the
// process if the program fails. The command reports why.
func Main(program Program) {
	err := join(program)
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
	os.Exit(1)
}

var errReported = errors.New("the daemon knows of the failure")

func join(program Program) error {
	ticket := os.Getenv("RESMON_TICKET")
	if ticket == "" {
		return errors.New("nothing launched this program: start it with `resmon up`, or open a run with resmon.Stack")
	}
	endpoint, err := endpointFromEnv()
	if err != nil {
		return err
	}
	s := newSession(endpoint, program, func(err error) {
		// The daemon believes a successful end only if the process also exits with 0.
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	})
	first := &pb.ClientMessage{Kind: &pb.ClientMessage_Join{Join: &pb.Join{Ticket: ticket}}}
	if err := s.follow(context.Background(), first, func(*pb.ServerMessage) {}); err != nil {
		return err
	}
	if len(s.passes) != 1 || s.passes[0].result() != nil {
		return errReported
	}
	return nil
}

// A session is one Monitor.Run call, and the passes that the daemon asks for on it.
type session struct {
	endpoint Endpoint
	program  Program
	// retract must keep the daemon from acting on a successful end that was premature.
	retract func(error)
	outbox  *queue[outgoing]
	passes  []*Context
}

type outgoing struct {
	message *pb.ClientMessage
	size    int
}

func newSession(endpoint Endpoint, program Program, retract func(error)) *session {
	return &session{endpoint: endpoint, program: program, retract: retract, outbox: newQueue[outgoing]()}
}

// send never waits. It tries the encoding at once, so that bad text fails at the user's line.
func (s *session) send(message *pb.ClientMessage) error {
	encoded, err := proto.Marshal(message)
	if err == nil {
		s.outbox.push(outgoing{message, len(encoded)})
	}
	return err
}

// tell is send for a message that is known to encode.
func (s *session) tell(message *pb.ClientMessage) {
	s.outbox.push(outgoing{message, proto.Size(message)})
}

// follow plays the program's part, and shows observe every message until the stream closes.
func (s *session) follow(ctx context.Context, first *pb.ClientMessage, observe func(*pb.ServerMessage)) error {
	connection, err := s.endpoint.connect()
	if err != nil {
		return err
	}
	defer connection.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		for _, pass := range s.passes {
			pass.abandon()
		}
	}()

	stream, err := pb.NewMonitorClient(connection).Run(ctx)
	if err != nil {
		return s.endpoint.explain(err)
	}
	go s.write(ctx, stream, first)
	for {
		response, err := stream.Recv()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return s.endpoint.explain(err)
		}
		for _, message := range response.Messages {
			s.dispatch(ctx, message)
			observe(message)
		}
	}
}

// write sends whatever has queued up, in batches. If that fails, Recv says why.
func (s *session) write(ctx context.Context, stream pb.Monitor_RunClient, first *pb.ClientMessage) {
	batch, size := []*pb.ClientMessage{first}, 0
	flush := func() bool {
		err := stream.Send(&pb.RunRequest{Messages: batch})
		batch, size = nil, 0
		return err == nil
	}
	for !s.outbox.empty() || flush() {
		next, ok := s.outbox.pop(ctx)
		if !ok || len(batch) > 0 && size+next.size > batchBytes && !flush() {
			return
		}
		batch, size = append(batch, next.message), size+next.size
	}
}

func (s *session) dispatch(ctx context.Context, message *pb.ServerMessage) {
	if start := message.GetStartPass(); start != nil {
		pass := newContext(ctx, start, s)
		s.passes = append(s.passes, pass)
		go pass.execute(s.program)
	}
	for _, pass := range s.passes {
		if answer := message.GetAnswer(); answer != nil && answer.Pass == pass.start.Pass {
			pass.answers.push(answer)
		} else if stop := message.GetStopPass(); stop != nil && stop.Pass == pass.start.Pass {
			pass.abandon()
		}
	}
}
