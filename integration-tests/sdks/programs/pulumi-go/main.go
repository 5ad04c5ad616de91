// The Pulumi wrappers: see wrappers.py.
package main

import (
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	resmonpulumi "resmon.invalid/sdk/pulumi"
)

type value struct {
	pulumi.CustomResourceState
	Peer pulumi.StringOutput `pulumi:"peer"`
}

func command(ctx *pulumi.Context, name string, opts ...pulumi.ResourceOption) error {
	inputs := pulumi.Map{
		"create": pulumi.String("echo create " + name + " >>log"),
		"delete": pulumi.String("echo delete " + name + " >>log"),
	}
	return ctx.RegisterResource("resmon:local:Command", name, inputs, &pulumi.CustomResourceState{}, opts...)
}

func program(ctx *pulumi.Context) error {
	slot, err := resmonpulumi.NewSlot(ctx, "link", pulumi.String("none"))
	if err != nil {
		return err
	}
	var a, b value
	if err := ctx.RegisterResource("resmon:local:Value", "a", pulumi.Map{"peer": pulumi.Sprintf("id=%s", slot.Token)}, &a); err != nil {
		return err
	}
	if err := ctx.RegisterResource("resmon:local:Value", "b", pulumi.Map{"peer": a.ID()}, &b); err != nil {
		return err
	}
	fill, err := resmonpulumi.NewFill(ctx, "link", slot, b.ID())
	if err != nil {
		return err
	}
	ctx.Export("b", b.ID())
	ctx.Export("value", fill.Value)
	ctx.Export("final", fill.Outputs.MapIndex(pulumi.String("a")).MapIndex(pulumi.String("peer")))

	if os.Getenv("SWAP") == "" {
		return command(ctx, "old")
	}
	gone, err := resmonpulumi.NewGone(ctx, "gone", pulumi.String("old"))
	if err != nil {
		return err
	}
	return command(ctx, "new", pulumi.DependsOn([]pulumi.Resource{gone}))
}

func main() { pulumi.Run(program) }
