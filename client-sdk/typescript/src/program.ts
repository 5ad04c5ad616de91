import { encodeMap } from "./expression.js";
import { PassKind, Severity } from "./gen/resmon/v1/event_pb.js";
import type { SourcePosition } from "./gen/resmon/v1/value_pb.js";
import { addressOf, type Target } from "./options.js";
import { Pass } from "./pass.js";
import { callerOf } from "./source.js";

/** Adds to the stack's outputs. */
export function exportOutputs(outputs: object): void {
  const source = callerOf(exportOutputs);
  Pass.declare(() => ({ case: "export", value: { outputs: encodeMap(outputs), source } }));
}

/** Deletes dropped resources, by name, address or glob, before the creates declared after it. */
export function deleteFirst(target: Target): void {
  const source = callerOf(deleteFirst);
  Pass.declare(() => ({ case: "deleteMarker", value: { target: addressOf(target), source } }));
}

/** Adds a note to the run's events. */
export function info(message: string): void {
  log(Severity.INFO, message, callerOf(info));
}

/** Adds a warning to the run's events. */
export function warn(message: string): void {
  log(Severity.WARNING, message, callerOf(warn));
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

function log(severity: Severity, message: string, source: SourcePosition): void {
  Pass.declare(() => ({ case: "log", value: { severity, message: String(message), source } }));
}
