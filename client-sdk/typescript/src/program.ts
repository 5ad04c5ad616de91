import { encodeMap } from "./expression.js";
import { PassKind, Severity } from "./gen/resmon/v1/event_pb.js";
import { addressOf, type Target } from "./options.js";
import { Pass } from "./pass.js";
import { callerOf } from "./source.js";

/** Adds to the stack's outputs. */
export function exportOutputs(outputs: object): void {
  const value = { outputs: encodeMap(outputs), source: callerOf(exportOutputs) };
  Pass.current().send({ case: "export", value });
}

/** Deletes dropped resources, by name, address or glob, before the creates declared after it. */
export function deleteFirst(target: Target): void {
  const value = { target: addressOf(target), source: callerOf(deleteFirst) };
  Pass.current().send({ case: "deleteMarker", value });
}

/** Adds a note to the run's events. */
export function info(message: string): void {
  const value = { severity: Severity.INFO, message, source: callerOf(info) };
  Pass.current().send({ case: "log", value });
}

/** Adds a warning to the run's events. */
export function warn(message: string): void {
  const value = { severity: Severity.WARNING, message, source: callerOf(warn) };
  Pass.current().send({ case: "log", value });
}

export function projectName(): string {
  return Pass.current().start.stack?.project ?? "";
}

export function stackName(): string {
  return Pass.current().start.stack?.stack ?? "";
}

/** Whether this execution changes nothing. A program that asks is executed for every pass. */
export function isDryRun(): boolean {
  const pass = Pass.current();
  pass.dependsOnPass = true;
  return pass.start.kind !== PassKind.APPLY;
}
