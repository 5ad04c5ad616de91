// Command resmon-hcl runs the Terraform configuration in the current folder, for the resmon command.
package main

import (
	"errors"
	"fmt"
	"os"

	"resmon.invalid/hcl/internal/install"
	"resmon.invalid/hcl/internal/program"
)

// interfaceVersion counts the changes to what the resmon command and this one say to each other.
const interfaceVersion = 1

func main() { os.Exit(run(append(os.Args, "")[1])) }

func run(command string) int {
	options, err := program.OptionsFromEnv()
	if err != nil {
		return fail(err)
	}
	switch command {
	case "version":
		fmt.Println(interfaceVersion)
		return 0
	case "run":
		return fail(program.Run(options))
	case "inspect":
		return fail(program.Inspect(options, os.Stdin, os.Stdout, os.Stderr))
	case "calls":
		return fail(program.Calls(os.Stdin, os.Stdout))
	case "install", "lock":
		return install.Command(command, os.Args[2:], options.Variables)
	}
	return fail(errors.New("resmon-hcl is started by resmon: run `resmon preview` or `resmon up` in a folder of .tf files"))
}

func fail(err error) int {
	if err == nil {
		return 0
	}
	if !errors.Is(err, program.ErrReported) {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
	return 1
}
