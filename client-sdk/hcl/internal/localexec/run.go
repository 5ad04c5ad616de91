// Package localexec is the local-exec provisioner.
package localexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zclconf/go-cty/cty"
)

const (
	// OpenTofu's default parallelism, which commands have been written for.
	maxAtOnce = 10
	// How long a cancelled command has to clean up before it is killed.
	gracePeriod = 2 * time.Second
	// How long output is still read after a command has ended, if something that it started has the pipe.
	lingerPeriod = time.Second
	// No pipe holds more.
	pipeBytes = 1 << 20
)

var turns = make(chan struct{}, maxAtOnce)

// Run runs the command in the folder, and gives each line of its output to say, one at a time and
// never after it returns. If any argument is sensitive or ephemeral, neither the lines nor the error
// show any argument or output. Cancelling ends the command and what it started.
func Run(ctx context.Context, arguments map[string]cty.Value, folder string, say func(line string)) error {
	command, err := prepare(arguments, folder)
	if err != nil {
		return err
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the command was not started: %w", ctx.Err())
	}

	switch {
	case command.secret:
		say("Running a command. It and its output are not shown, because an argument is sensitive or ephemeral.")
		say = func(string) {}
	case command.quiet:
		say("Running a command.")
	default:
		say(fmt.Sprintf("Running %q", command.words))
	}
	lines := &output{say: say}
	err = command.run(ctx, lines)
	lines.finish()

	switch exit, ran := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("the command was stopped: %w", ctx.Err())
	case ran:
		return command.failure(exit, lines.tail)
	}
	return command.startFailure(err)
}

func (c command) run(ctx context.Context, lines io.Writer) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	process := exec.Command(c.words[0], c.words[1:]...)
	process.Dir, process.Stdout, process.Stderr = c.folder, writer, writer
	process.Env = append(slices.DeleteFunc(process.Environ(), isWithheld), c.environment...)
	// In a session of its own, it can be ended with all that it started. It also has no terminal, so
	// a prompt for a password fails, where in a background group it would stop the command for ever.
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = process.Start()
	writer.Close()
	if err != nil {
		reader.Close()
		return err
	}

	ended := make(chan error, 1)
	go func() {
		err := wait(ctx, process)
		reader.SetReadDeadline(time.Now().Add(lingerPeriod))
		ended <- err
	}()
	if _, err := io.Copy(lines, reader); errors.Is(err, os.ErrDeadlineExceeded) {
		// A slow listener may have left some of the command's own output in the pipe.
		rest := make([]byte, pipeBytes)
		reader.SetReadDeadline(time.Now().Add(lingerPeriod / 10))
		count, _ := reader.Read(rest)
		lines.Write(rest[:count])
		reader.SetReadDeadline(time.Time{})
	}
	// A background child is meant to go on, and would die of writing to a closed pipe.
	go func() {
		io.Copy(io.Discard, reader)
		reader.Close()
	}()
	return <-ended
}

func wait(ctx context.Context, process *exec.Cmd) error {
	ended := make(chan error, 1)
	go func() { ended <- process.Wait() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	group := -process.Process.Pid
	syscall.Kill(group, syscall.SIGTERM)
	// The shell usually ends first, and its children still need their time.
	for deadline := time.Now().Add(gracePeriod); syscall.Kill(group, 0) == nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			syscall.Kill(group, syscall.SIGKILL)
			break
		}
	}
	return ctx.Err()
}

func (c command) failure(exit *exec.ExitError, tail []byte) error {
	if c.secret {
		return fmt.Errorf("the command failed (%w); its output is not shown, because an argument is sensitive or ephemeral", exit)
	}
	name := fmt.Sprintf("the command %.200q", c.words[len(c.words)-1])
	if c.quiet {
		name = "the command"
	}
	if last := strings.TrimSpace(asText(tail)); last != "" {
		return fmt.Errorf("%s failed (%w). Its output ended with:\n%s", name, exit, last)
	}
	return fmt.Errorf("%s failed (%w), with no output", name, exit)
}

func (c command) startFailure(err error) error {
	name := func(text string) string {
		if c.secret {
			return ""
		}
		return fmt.Sprintf(" %q", text)
	}
	// The system's error for a missing folder names the program instead.
	if info, err := os.Stat(filepath.Clean(c.folder)); err != nil || !info.IsDir() {
		return fmt.Errorf("working_dir%s is not a folder that exists", name(c.folder))
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the interpreter%s was not found; install it, or give its full path", name(c.words[0]))
	}
	if errors.Is(err, syscall.E2BIG) {
		return errors.New("the command or its environment is too long for this system; put the text in a file")
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("the interpreter%s could not be started: %w", name(c.words[0]), err)
}
