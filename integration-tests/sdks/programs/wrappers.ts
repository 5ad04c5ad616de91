// The Pulumi wrappers: see wrappers.py.

import * as pulumi from "@pulumi/pulumi";
import { Gone, Slot } from "resmon/pulumi";

class Custom extends pulumi.CustomResource {}

function command(name: string, opts?: pulumi.CustomResourceOptions) {
  const inputs = { create: `echo create ${name} >>log`, delete: `echo delete ${name} >>log` };
  new Custom("resmon:local:Command", name, inputs, opts);
}

const slot = new Slot("link", { initial: "none" });
const first = new Custom("resmon:local:Value", "a", { peer: pulumi.interpolate`id=${slot.token}` });
const second = new Custom("resmon:local:Value", "b", { peer: first.id });
const fill = slot.fill(second.id);

export const b = second.id;
export const value = fill.value;
export const final = fill.outputs.apply((outputs) => outputs.a.peer);

if (process.env.SWAP) command("new", { dependsOn: [new Gone("gone", { target: "old" })] });
else command("old");
