/** resmon's own resource types, for Pulumi programs. Needs the package `@pulumi/pulumi`. */

import * as pulumi from "@pulumi/pulumi";

/**
 * Stands for a value that comes later, to close a cycle. Put `token` in other resources' inputs,
 * also inside strings. They are created with `initial` in its place, and updated once it is filled.
 */
export class Slot extends pulumi.CustomResource {
  declare readonly token: pulumi.Output<string>;
  private readonly fillName: string;

  constructor(name: string, args: { initial: unknown }, opts?: pulumi.CustomResourceOptions) {
    super("resmon:index:Slot", name, { initial: args.initial, token: undefined }, opts);
    this.fillName = name;
  }

  /** Gives the real value, in a `Fill` that has the slot's name. */
  fill<T>(value: pulumi.Input<T>): Fill<T> {
    return new Fill(this.fillName, { slot: this, value });
  }
}

/** Gives a slot its real value. */
export class Fill<T = unknown> extends pulumi.CustomResource {
  declare readonly value: pulumi.Output<T>;
  /** Each holder's final outputs, by its logical name. Its own still show the initial value. */
  declare readonly outputs: pulumi.Output<Record<string, Record<string, unknown>>>;

  constructor(
    name: string,
    args: { slot: Slot; value: pulumi.Input<T> },
    opts?: pulumi.CustomResourceOptions,
  ) {
    const inputs = { slot: args.slot.token, value: args.value, outputs: undefined };
    super("resmon:index:Fill", name, inputs, opts);
  }
}

/** Deletes dropped resources, by URN, name or glob. What depends on it waits for that. */
export class Gone extends pulumi.CustomResource {
  constructor(
    name: string,
    args: { target: pulumi.Input<string> },
    opts?: pulumi.CustomResourceOptions,
  ) {
    super("resmon:index:Gone", name, { target: args.target }, opts);
  }
}
