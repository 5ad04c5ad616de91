package resmon

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	pb "resmon.invalid/sdk/gen/resmonv1"
)

// A Program declares a stack's resources. It must wait for the goroutines that it starts.
type Program func(ctx *Context) error

// A Context is one execution of a program. It is done once the daemon has no more use for that.
//
// Its methods never block, and any goroutine may call them. A bad declaration fails the execution
// and points at its line, so there is no error to check.
type Context struct {
	context.Context

	start         *pb.StartPass
	session       *session
	stop          context.CancelFunc
	answers       *queue[*pb.Answer]
	lastID        atomic.Uint64
	dependsOnPass atomic.Bool

	mu      sync.Mutex
	waiting map[uint64]continuation
	skipped []*pb.SourcePosition
	ended   bool
	failure error
}

// A continuation takes an answer, which is nil if what it reads has failed.
type continuation func(answer *pb.Value) error

func newContext(parent context.Context, start *pb.StartPass, s *session) *Context {
	ctx, stop := context.WithCancel(parent)
	return &Context{
		Context: ctx,
		start:   start,
		session: s,
		stop:    stop,
		answers: newQueue[*pb.Answer](),
		waiting: map[uint64]continuation{},
	}
}

// execute runs the program and then its callbacks, one at a time. That is what makes Idle exact:
// when this goroutine waits, nothing of the program is running.
func (c *Context) execute(program Program) {
	err := errors.New("the program's goroutine exited early")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		c.end(err)
	}()
	if failure := program(c); failure != nil {
		err = failure
		return
	}
	if failure := c.runCallbacks(); failure != nil {
		err = failure
		return
	}
	err = checkGoroutines()
}

func (c *Context) runCallbacks() error {
	for answered := uint64(0); c.awaiting(); answered++ {
		if c.answers.empty() {
			c.send(nil, &pb.ClientMessage{Kind: &pb.ClientMessage_Idle{Idle: &pb.Idle{Answers: answered}}})
		}
		answer, ok := c.answers.pop(c)
		if !ok {
			break
		}
		c.mu.Lock()
		then := c.waiting[answer.Id]
		delete(c.waiting, answer.Id)
		c.mu.Unlock()
		if err := then(answer.Value); err != nil {
			return err
		}
	}
	return c.Err()
}

func (c *Context) awaiting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.waiting) > 0 && !c.ended && c.Err() == nil
}

func (c *Context) await(value *pb.Expression, source *pb.SourcePosition, then continuation) {
	request := &pb.Await{Id: c.lastID.Add(1), Value: value, Source: source}
	c.mu.Lock()
	c.waiting[request.Id] = then
	c.mu.Unlock()
	c.send(source, &pb.ClientMessage{Kind: &pb.ClientMessage_AwaitValue{AwaitValue: request}})
}

func (c *Context) skip(callback *pb.SourcePosition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped = append(c.skipped, callback)
}

func (c *Context) send(source *pb.SourcePosition, message *pb.ClientMessage) {
	message.Pass = c.start.Pass
	err := errors.New("the program has already ended: it must wait for its goroutines")
	c.mu.Lock()
	if !c.ended {
		err = c.session.send(message)
	}
	c.mu.Unlock()
	if err != nil {
		c.failAt(source, err)
	}
}

func (c *Context) failAt(source *pb.SourcePosition, err error) {
	c.end(at(source, err))
}

// end tells the daemon how the execution went. A failure after a success takes the success back.
func (c *Context) end(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		if err != nil && c.failure == nil {
			c.failure = err
			c.session.retract(err)
		}
		return
	}
	if err == nil && len(c.waiting) > 0 {
		err = errors.New("a goroutine added a callback as the program ended")
	}
	c.ended, c.failure = true, err
	end := &pb.End{Succeeded: err == nil, SkippedCallbacks: c.skipped, DependsOnPass: c.dependsOnPass.Load()}
	if err != nil {
		end.Error = strings.ToValidUTF8(err.Error(), "\uFFFD")
		c.stop()
	}
	c.session.tell(&pb.ClientMessage{Pass: c.start.Pass, Kind: &pb.ClientMessage_End{End: end}})
}

// abandon ends the execution quietly, because the daemon has stopped its pass.
func (c *Context) abandon() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		c.ended, c.failure = true, errStopped
	}
	c.stop()
}

var errStopped = errors.New("the pass was stopped")

// result is nil only once the execution has ended well.
func (c *Context) result() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		return errStopped
	}
	return c.failure
}
