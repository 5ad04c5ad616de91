// Makes a thing of each of two outputs of another stack.
package main

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

func declare(ctx *pulumi.Context) error {
	base, err := pulumi.NewStackReference(ctx, "organization/base/dev", nil)
	if err != nil {
		return err
	}
	for _, name := range []string{"zone", "token"} {
		var thing pulumi.CustomResourceState
		inputs := pulumi.Map{"name": pulumi.String(name), "value": base.GetOutput(pulumi.String(name))}
		if err := ctx.RegisterResource("sim:index:Thing", name, inputs, &thing); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	pulumi.Run(declare)
}
