import { sep } from "node:path";
import { fileURLToPath } from "node:url";

import { create } from "@bufbuild/protobuf";

import { SourcePositionSchema, type SourcePosition } from "./gen/resmon/v1/value_pb.js";

/** A function or class that the user's code calls. */
export type Callee = NewableFunction | CallableFunction;

const FRAME = /^\s*at (?:async )?(?:.*? \()?(.+):(\d+):(\d+)\)?$/m;

/** Where `callee` was called from. Reads the trace as text, since source maps apply to that. */
export function callerOf(callee: Callee): SourcePosition {
  const trace: { stack?: unknown } = {};
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 1;
  Error.captureStackTrace(trace, callee);
  Error.stackTraceLimit = limit;

  const [, place = "", line = 0, column = 0] = FRAME.exec(String(trace.stack)) ?? [];
  const file = place.startsWith("file:") ? fileURLToPath(place) : place;
  const here = process.cwd() + sep;
  return create(SourcePositionSchema, {
    file: file.startsWith(here) ? file.slice(here.length) : file,
    line: Number(line),
    column: Number(column),
  });
}
