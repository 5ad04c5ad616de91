// The shop that every language's test declares. `shop:mode` chooses how it ends.
package main

import (
	"errors"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

type thing struct {
	pulumi.CustomResourceState
	URL   pulumi.StringOutput `pulumi:"url"`
	Value pulumi.AnyOutput    `pulumi:"value"`
}

func declare(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")
	var site pulumi.ResourceState
	if err := ctx.RegisterComponentResource("shop:index:Site", "site", &site); err != nil {
		return err
	}
	var net, vm thing
	inputs := pulumi.Map{"name": pulumi.String("net"), "value": pulumi.String(settings.Require("size"))}
	if err := ctx.RegisterResource("sim:index:Thing", "net", inputs, &net, pulumi.Parent(&site)); err != nil {
		return err
	}
	switch settings.Get("mode") {
	case "exit":
		os.Exit(0)
	case "throw":
		return errors.New("planted program failure")
	}
	inputs = pulumi.Map{
		"name":  pulumi.String("vm"),
		"needs": pulumi.Array{net.ID()},
		"value": settings.RequireSecret("password"),
	}
	if err := ctx.RegisterResource("sim:index:Thing", "vm", inputs, &vm, pulumi.Parent(&site)); err != nil {
		return err
	}
	ctx.Export("url", vm.URL)
	ctx.Export("password", vm.Value)
	return ctx.RegisterResourceOutputs(&site, pulumi.Map{"url": vm.URL})
}

func main() {
	pulumi.Run(declare)
}
