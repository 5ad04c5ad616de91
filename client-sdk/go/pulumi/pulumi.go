// Package resmonpulumi has resmon's own resource types, for Pulumi programs.
//
// It is a module of its own, so that the main SDK does not depend on Pulumi.
package resmonpulumi

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// A Slot stands for a value that comes later, to close a cycle.
type Slot struct {
	pulumi.CustomResourceState

	// Token goes in other resources' inputs, also inside strings. They are created with the
	// initial value in its place, and updated once the slot is filled.
	Token pulumi.StringOutput `pulumi:"token"`
}

// NewSlot declares a slot, which the program must go on to fill with [NewFill].
func NewSlot(ctx *pulumi.Context, name string, initial pulumi.Input, opts ...pulumi.ResourceOption) (*Slot, error) {
	var slot Slot
	if err := ctx.RegisterResource("resmon:index:Slot", name, pulumi.Map{"initial": initial}, &slot, opts...); err != nil {
		return nil, err
	}
	return &slot, nil
}

// A Fill gives a slot its real value.
type Fill struct {
	pulumi.CustomResourceState

	Value pulumi.AnyOutput `pulumi:"value"`
	// Outputs has each holder's final outputs, by its logical name. A holder's own outputs still
	// show the initial value.
	Outputs pulumi.MapMapOutput `pulumi:"outputs"`
}

// NewFill updates the resources that hold the slot's token with value.
func NewFill(ctx *pulumi.Context, name string, slot *Slot, value pulumi.Input, opts ...pulumi.ResourceOption) (*Fill, error) {
	var fill Fill
	inputs := pulumi.Map{"slot": slot.Token, "value": value}
	if err := ctx.RegisterResource("resmon:index:Fill", name, inputs, &fill, opts...); err != nil {
		return nil, err
	}
	return &fill, nil
}

// A Gone deletes resources that the program has dropped. What depends on it waits for that.
type Gone struct {
	pulumi.CustomResourceState
}

// NewGone deletes the dropped resources that target matches: a URN, a name or a glob.
func NewGone(ctx *pulumi.Context, name string, target pulumi.StringInput, opts ...pulumi.ResourceOption) (*Gone, error) {
	var gone Gone
	if err := ctx.RegisterResource("resmon:index:Gone", name, pulumi.Map{"target": target}, &gone, opts...); err != nil {
		return nil, err
	}
	return &gone, nil
}
