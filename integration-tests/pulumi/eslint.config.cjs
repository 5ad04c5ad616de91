// For the Node preload in server/pulumi-launch/bootstrap.
const errors = ["no-undef", "no-unused-vars", "no-shadow", "no-var", "prefer-const", "eqeqeq"];

module.exports = [
  {
    languageOptions: {
      sourceType: "commonjs",
      globals: { process: "readonly", setImmediate: "readonly", __dirname: "readonly", __filename: "readonly" },
    },
    rules: Object.fromEntries(errors.map((rule) => [rule, "error"])),
  },
];
