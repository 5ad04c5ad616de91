package localexec

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	// How long a cancelled command has to clean up before it is killed.
	gracePeriod = 2 * time.Second
	// How long output is still read after a command has ended, if something that it started has the pipe.
	lingerPeriod = time.Second
	// No pipe holds more.
	pipeBytes = 1 << 20
)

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

	dismiss := guard(process.Process.Pid)
	ended := make(chan error, 1)
	go func() {
		err := wait(ctx, process)
		dismiss()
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

// guard ends the group if this program dies before dismiss is called. The CLI stops a run by killing
// the program's own group, and the next run must not find the command still at work.
func guard(group int) (dismiss func()) {
	const script = `read line || { kill -s TERM -- "-$1" && sleep "$2" && kill -s KILL -- "-$1"; }`
	watcher := exec.Command("/bin/sh", "-c", script, "guard", strconv.Itoa(group), strconv.Itoa(int(gracePeriod.Seconds())))
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	alive, err := watcher.StdinPipe()
	if err != nil || watcher.Start() != nil {
		// Without a shell, a command with another interpreter is still worth running.
		return func() {}
	}
	return func() {
		io.WriteString(alive, "\n")
		watcher.Wait()
	}
}
