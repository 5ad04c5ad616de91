const pulumi = require("@pulumi/pulumi");

class Thing extends pulumi.CustomResource {
  constructor(logical, inputs, opts) {
    super("sim:index:Thing", logical, { url: undefined, value: undefined, ...inputs }, opts);
  }
}
