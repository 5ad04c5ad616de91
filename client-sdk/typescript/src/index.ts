/** Declare infrastructure in TypeScript, for the resmon daemon to build. */

export * as config from "./config.js";
export { DaemonError, type Endpoint } from "./endpoint.js";
export {
  Action,
  PassKind,
  Severity,
  StepStatus,
  type Counts,
  type Diagnostic,
  type Event,
  type Step,
} from "./gen/resmon/v1/event_pb.js";
export { run } from "./launched.js";
export type { Options, Policy, RunOptions } from "./options.js";
export {
  concat,
  deferred,
  generatedName,
  output,
  secret,
  text,
  toJson,
  type Input,
  type Output,
  type Resolved,
  type Symbolic,
} from "./output.js";
export type { Program } from "./pass.js";
export {
  deleteFirst,
  exportOutputs,
  info,
  isDryRun,
  projectName,
  stackName,
  warn,
} from "./program.js";
export {
  Component,
  data,
  external,
  outputsOf,
  Provider,
  ref,
  Resource,
  type Handle,
} from "./resource.js";
export { RunError, Stack, type Result, type RunSettings, type StackSettings } from "./stack.js";
export { Decimal, Withheld } from "./values.js";
