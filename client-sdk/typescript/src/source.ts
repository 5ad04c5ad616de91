import { sep } from "node:path";
import { fileURLToPath } from "node:url";

import { create } from "@bufbuild/protobuf";

import { SourcePositionSchema, type SourcePosition } from "./gen/resmon/v1/value_pb.js";

/** A function or class that the user's code calls. */
export type Callee = NewableFunction | CallableFunction;

/** Node formats `stack`, which is the slow part, only when it is read. */
export interface Trace {
  stack?: unknown;
}

const FRAME = /^\s*at (?:async )?(?:.*? \()?(.+):(\d+):(\d+)\)?$/m;

/** Where `callee` was called from. */
export function callerOf(callee: Callee): SourcePosition {
  const { file, line, column } = positionIn(String(traceAbove(callee, 1).stack));
  return create(SourcePositionSchema, { file: shorten(file), line, column });
}

export function traceAbove(callee: Callee, frames: number): Trace {
  const trace = {};
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = frames;
  Error.captureStackTrace(trace, callee);
  Error.stackTraceLimit = limit;
  return trace;
}

/** Reads a trace as text, since source maps apply to that. */
export function positionIn(trace: string): { file: string; line: number; column: number } {
  const [, place = "", line = 0, column = 0] = FRAME.exec(trace) ?? [];
  const file = place.startsWith("file:") ? fileURLToPath(place) : place;
  return { file, line: Number(line), column: Number(column) };
}

/** Whether a file is neither Node's, nor this package's or another's. */
export function isUsers(file: string): boolean {
  return (
    file !== "" && !/^node:|[\\/]node_modules[\\/]/.test(file) && !file.startsWith(__dirname + sep)
  );
}

export function shorten(file: string): string {
  const here = process.cwd() + sep;
  return file.startsWith(here) ? file.slice(here.length) : file;
}
