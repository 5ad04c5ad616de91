package localexec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"resmon.invalid/hcl/internal/config/configtest"
	"resmon.invalid/hcl/internal/marks"
)

var must = configtest.Must

func arguments(t *testing.T, source string) map[string]cty.Value {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte("{\n"+source+"\n}"), "arguments", hcl.InitialPos)
	value, more := expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{
		"secret":  cty.StringVal("hunter2").Mark(marks.Sensitive),
		"brief":   cty.StringVal("hunter2").Mark(marks.Ephemeral),
		"traced":  cty.StringVal("echo traced").Mark("another mark"),
		"unknown": cty.DynamicVal,
	}})
	if diags = append(diags, more...); diags.HasErrors() {
		t.Fatal(diags)
	}
	return value.AsValueMap()
}

func shell(command string) map[string]cty.Value {
	return map[string]cty.Value{"command": cty.StringVal(command)}
}

func run(t *testing.T, arguments map[string]cty.Value, folder string) (lines []string, err error) {
	err = Run(t.Context(), arguments, folder, func(line string) { lines = append(lines, line) })
	return lines, err
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

func exists(folder, name string) func() bool {
	return func() bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	}
}

func TestCommandsRunAsInTofu(t *testing.T) {
	tofu := configtest.NeedTofu(t)
	blocks := []string{
		`command = "printf '%s|' \"$0\" 'a  b' $# ; echo; echo err >&2; printf 'crlf\\r\\nno break'"`,
		`command = "cat; basename \"$PWD\"; ls"` + "\n" + `working_dir = "sub/../sub dir"`,
		`command = "echo \"$A|$B|$${C-unset}|$D\""` + "\n" + `environment = { A = "$(x) 'y'", B = 1, C = null, D = true }`,
		`command = "one word; $x"` + "\n" + `interpreter = ["printf", null, "[%s]\\n", 2]`,
		`command = "echo default"` + "\n" + `interpreter = []` + "\n" + `quiet = "true"` + "\n" + `working_dir = null`,
		`command = "argument"` + "\n" + `interpreter = ["./script"]` + "\n" + `working_dir = "sub dir"`,
	}
	var config strings.Builder
	for i, block := range blocks {
		fmt.Fprintf(&config, "resource \"terraform_data\" \"c%d\" {\n provisioner \"local-exec\" {\n%s\n}\n}\n", i, block)
	}
	folder := configtest.Folder(t, config.String()+"-- sub/file\n\n-- sub dir/script\n#!/bin/sh\necho \"script got $1\"")
	must(t, os.Chmod(filepath.Join(folder, "sub dir/script"), 0o755))
	printed, err := tofu.Run(folder, "apply", "-auto-approve")
	if err != nil {
		t.Fatal(printed)
	}
	for i, block := range blocks {
		var theirs []string
		for line := range strings.SplitSeq(printed, "\n") {
			if line, ok := strings.CutPrefix(line, fmt.Sprintf("terraform_data.c%d (local-exec): ", i)); ok {
				theirs = append(theirs, line)
			}
		}
		ours, err := run(t, arguments(t, block), folder)
		must(t, err)
		// The first line says what is run, in each tool's own words.
		if len(theirs) < 2 || !slices.Equal(ours[1:], theirs[1:]) {
			t.Errorf("%s\n  here: %q\n  tofu: %q", block, ours, theirs)
		}
		if quiet := strings.Contains(block, "quiet"); quiet == strings.Contains(ours[0], "[") {
			t.Errorf("%s is announced as %s", block, ours[0])
		}
	}
}

func TestMistakesAndFailuresAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		``:                                       "needs a command",
		`command = null`:                         "needs a command",
		`command = ""`:                           "needs a command",
		`command = ["ls"]`:                       "command must be a string",
		`command = unknown`:                      "not known yet",
		`command = "ls", cwd = "."`:              `no argument "cwd"`,
		`command = "ls", quiet = "yes"`:          "quiet must be true or false",
		`command = "ls", interpreter = "bash"`:   "must be a list of strings",
		`command = "ls", environment = {a = []}`: "must be a map of strings",
		`command = "ls", working_dir = "absent"`: `absent" is not a folder`,
		`command = "ls", interpreter = ["nosh"]`: `interpreter "nosh" was not found`,
		`command = "ls", interpreter = ["/"]`:    `"/" could not be started`,
		`command = "a\u0000"`:                    "could not be started",
		`command = "echo why; exit 3"`:           "(exit status 3). Its output ended with:\nwhy",
		`command = "kill -9 $$"`:                 "(signal: killed), with no output",
	} {
		if _, err := run(t, arguments(t, source), t.TempDir()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", source, err)
		}
	}
	must(t, Check(arguments(t, `command = unknown, interpreter = [unknown]`)))
	if Check(arguments(t, `command = unknown, interpreter = "bash"`)) == nil {
		t.Error("Check accepts a string for the interpreter")
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	for _, source := range []string{
		`command = "echo ${secret}; exit 1"`,
		`command = "echo $A; exit 1", environment = { A = brief }`,
		`command = "ls", working_dir = secret`,
		`command = "ls", interpreter = [secret]`,
		`command = "ls", quiet = secret`,
	} {
		lines, err := run(t, arguments(t, source), t.TempDir())
		if err == nil || strings.Contains(fmt.Sprint(lines, err), "hunter2") {
			t.Errorf("%s: %q, %v", source, lines, err)
		}
	}
	if lines, err := run(t, arguments(t, `command = traced`), ""); err != nil || lines[1] != "traced" {
		t.Errorf("another mark hides the output: %q, %v", lines, err)
	}
}

func TestTheRunsOwnVariablesAreWithheld(t *testing.T) {
	for _, name := range []string{"RESMON_TOKEN", "RESMON_PASSPHRASE", "RESMON_TICKET", "RESMON_HCL_OPTIONS", "RESMON_ADDR"} {
		t.Setenv(name, "withheld")
	}
	t.Setenv("ORDINARY", "inherited")
	t.Setenv("REPLACED", "withheld")
	lines, err := run(t, arguments(t, `command = "env", environment = { REPLACED = "new", RESMON_STACK = "given" }`), "")
	must(t, err)
	all := strings.Join(lines, "\n")
	if strings.Contains(all, "=withheld") || !strings.Contains(all, "ORDINARY=inherited") || !strings.Contains(all, "RESMON_STACK=given") {
		t.Error("the environment is not the expected one")
	}
}

func TestLongOutputIsBounded(t *testing.T) {
	characters := 0
	err := Run(t.Context(), shell(`yes € | head -n 1000000 | tr -d '\n'; printf '\377end'; exit 1`), "", func(line string) {
		characters += strings.Count(line, "€")
		if len(line) > maxLineBytes {
			t.Errorf("a line has %d bytes", len(line))
		}
	})
	// One more is in the command.
	if characters != 1_000_001 || err == nil || len(err.Error()) > 2*tailBytes || !strings.HasSuffix(err.Error(), "€\uFFFDend") {
		t.Errorf("%d characters, and %.100v", characters, err)
	}
}

func TestABackgroundChildNeitherHoldsUpTheRunNorIsEnded(t *testing.T) {
	folder := t.TempDir()
	lines, err := run(t, shell(`(until [ -e go ] || [ ! -d "$PWD" ]; do sleep 0.05; done; echo late; touch lived) & echo started`), folder)
	if err != nil || lines[len(lines)-1] != "started" {
		t.Errorf("%q, %v", lines, err)
	}
	must(t, os.WriteFile(filepath.Join(folder, "go"), nil, 0o644))
	eventually(t, "the child went on", exists(folder, "lived"))
}

func TestASlowListenerLosesNoOutput(t *testing.T) {
	folder := t.TempDir()
	var last string
	must(t, Run(t.Context(), shell(`echo first; until [ -e heard ]; do sleep 0.01; done; seq 1000`), folder, func(line string) {
		if last = line; line == "first" {
			must(t, os.WriteFile(filepath.Join(folder, "heard"), nil, 0o644))
			time.Sleep(2 * lingerPeriod)
		}
	}))
	if last != "1000" {
		t.Errorf("the last line is %q", last)
	}
}

// stubborn starts a child that ignores SIGTERM and holds a pipe. The pipe ends when the child does.
const stubborn = `trap 'touch cleaned; exit' TERM; (trap '' TERM; exec sleep 600) > held & wait`

func holdPipe(t *testing.T, folder string) (untilChildEnds func()) {
	pipe, err := os.Open(filepath.Join(folder, "held"))
	must(t, err)
	return func() {
		defer pipe.Close()
		pipe.Read(make([]byte, 1))
		eventually(t, "the command cleaned up", exists(folder, "cleaned"))
	}
}

func folderWithPipe(t *testing.T) string {
	folder := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(folder, "held"), 0o600))
	return folder
}

func TestCancellingEndsTheCommandAndItsChildren(t *testing.T) {
	folder := folderWithPipe(t)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Run(ctx, shell(stubborn), folder, func(string) {}) }()
	untilChildEnds := holdPipe(t, folder)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	untilChildEnds()

	if Run(ctx, shell("touch ran"), folder, func(string) {}) == nil || exists(folder, "ran")() {
		t.Error("a command ran after the cancellation")
	}
}

func TestACommandDoesNotOutliveAKilledProgram(t *testing.T) {
	if folder := os.Getenv("ACT_AS_PROGRAM_IN"); folder != "" {
		Run(t.Context(), shell("sleep 1; "+stubborn), folder, func(string) {})
		return
	}
	folder := folderWithPipe(t)
	program := exec.Command(os.Args[0], "-test.run", t.Name())
	program.Env = append(os.Environ(), "ACT_AS_PROGRAM_IN="+folder)
	must(t, program.Start())
	untilChildEnds := holdPipe(t, folder)
	must(t, program.Process.Kill())
	program.Wait()
	untilChildEnds()
}

func TestTenRunAtOnce(t *testing.T) {
	folder := t.TempDir()
	var all sync.WaitGroup
	for i := range 13 {
		all.Go(func() {
			if _, err := run(t, shell(fmt.Sprintf(`touch %d.on; until [ -e go ]; do sleep 0.05; done`, i)), folder); err != nil {
				t.Error(err)
			}
		})
	}
	started := func() int {
		names, _ := filepath.Glob(filepath.Join(folder, "*.on"))
		return len(names)
	}
	eventually(t, "ten ran", func() bool { return started() >= 10 })
	time.Sleep(300 * time.Millisecond)
	atOnce := started()
	must(t, os.WriteFile(filepath.Join(folder, "go"), nil, 0o644))
	all.Wait()
	if atOnce != 10 || started() != 13 {
		t.Errorf("%d ran at once, and %d in all", atOnce, started())
	}
}
