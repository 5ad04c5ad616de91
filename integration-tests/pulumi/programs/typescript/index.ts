// The shop that every language's test declares. `shop:mode` chooses how it ends.
import * as pulumi from "@pulumi/pulumi";

declare const process: { exit(code: number): never };

class Thing extends pulumi.CustomResource {
  declare readonly url: pulumi.Output<string>;
  declare readonly value: pulumi.Output<unknown>;

  constructor(logical: string, inputs: pulumi.Inputs, parent: pulumi.Resource) {
    super("sim:index:Thing", logical, { url: undefined, ...inputs }, { parent });
  }
}

const settings = new pulumi.Config();
const site = new pulumi.ComponentResource("shop:index:Site", "site");
const net = new Thing("net", { name: "net", value: settings.require("size") }, site);
const needs = net.id.apply((id) => {
  if (settings.get("mode") === "exit") process.exit(0);
  if (settings.get("mode") === "throw") throw new Error("planted program failure");
  return [id];
});
const vm = new Thing("vm", { name: "vm", needs, value: settings.requireSecret("password") }, site);

export const url = vm.url;
export const password = vm.value;
