// The plugin `app`, whose one component makes one Thing.
const pulumi = require("@pulumi/pulumi");

async function construct(name, type, inputs, options) {
  const parent = new pulumi.ComponentResource(type, name, inputs, options);
  const props = { name, value: inputs.value, url: undefined };
  const thing = new pulumi.CustomResource("sim:index:Thing", name, props, { parent });
  return { urn: parent.urn, state: { url: thing.url } };
}

pulumi.provider.main({ version: "1.0.0", construct }, process.argv.slice(2));
