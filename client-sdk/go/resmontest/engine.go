package resmontest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// An engine is a `resmon test-engine`, which answers each line with a line of JSON.
type engine struct {
	process  *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
}

func startEngine() (*engine, error) {
	process := exec.Command(cmp.Or(os.Getenv("RESMON_BIN"), "resmon"), "test-engine")
	process.Stderr = os.Stderr
	requests, inErr := process.StdinPipe()
	answers, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, fmt.Errorf("cannot start resmon (%w): put it on the PATH, or its path in RESMON_BIN", err)
	}
	return &engine{process, requests, bufio.NewReader(answers)}, nil
}

func (e *engine) ask(request, answer any) error {
	if err := json.NewEncoder(e.requests).Encode(request); err != nil {
		return fmt.Errorf("cannot give the test engine its fakes: %w", err)
	}
	line, _ := e.answers.ReadBytes('\n')
	var failure struct{ Error string }
	if json.Unmarshal(line, &failure) != nil {
		failure.Error = "it has exited: is `resmon` up to date?"
	}
	if failure.Error != "" {
		return fmt.Errorf("the test engine failed: %s", failure.Error)
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	return decoder.Decode(answer)
}

func (e *engine) stop() {
	e.requests.Close()
	e.process.Wait()
}
