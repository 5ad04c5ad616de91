// What this project's stacks should hold. `resmon up` makes it so.
package main

import resmon "resmon.invalid/sdk"

func main() { resmon.Main(program) }

func program(ctx *resmon.Context) error {
	greeting, ok := ctx.Config("greeting")
	if !ok {
		greeting = "Hello"
	}
	visitor := ctx.Resource("resmon:local:Random", "visitor", resmon.Map{"length": 6})
	page := ctx.Resource("resmon:local:File", "page", resmon.Map{
		"path": "out/" + ctx.StackName() + "/hello.txt",
		// The visitor's result has no value until it is created, so fmt.Sprintf cannot hold it.
		"content": resmon.Concat(greeting, ", ", visitor.Get("result"), "!\n"),
	})
	ctx.Export("page", page.Get("absolute_path"))
	return nil
}
