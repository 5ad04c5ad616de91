// Package localexec is the local-exec provisioner.
package localexec

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/zclconf/go-cty/cty"
)

// OpenTofu's default parallelism, which commands have been written for.
const maxAtOnce = 10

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
