/** JavaScript, and TypeScript under `tsx`, has no compiler to catch a misspelt `protect`. */

import { ScalarType, type DescField, type DescMessage } from "@bufbuild/protobuf";

import { isPlain, plain } from "./expression.js";

type Kind = "boolean" | "number" | "string" | "function" | "object";

/** Refuses an option that is not one of `kinds`, or is set to another kind of value. */
export function checkKinds(options: unknown, kinds: Record<string, Kind | "any">): void {
  if (typeof options !== "object" || options === null || !isPlain(options)) {
    throw new TypeError("options must be a plain object");
  }
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(kinds, name)) {
      const known = Object.keys(kinds).join(", ");
      throw new TypeError(`there is no option \`${name}\`; there are: ${known}`);
    }
    if (value !== undefined && kinds[name] !== "any") checkKind(name, value, kinds[name]);
  }
}

/**
 * Checks options against the message that carries them, whose encoder would take "false" for true.
 * Returns a copy, since they are sent later. `others` has the names that the caller deals with.
 */
export function checkFields<T extends object>(
  options: T,
  { fields }: DescMessage,
  others: Record<string, Kind | "any"> = {},
): T {
  const kinds = fields.map((field) => [field.localName, kindOf(field)] as const);
  checkKinds(options, { ...Object.fromEntries(kinds), ...others });
  const copy = { ...options } as Record<string, unknown>;
  for (const { localName: name, fieldKind, scalar } of fields) {
    const items = copy[name];
    if (fieldKind !== "list" || items === undefined) continue;
    if (!Array.isArray(items)) throw new TypeError(`the option \`${name}\` takes a list`);
    if (scalar && !(name in others)) for (const item of items) checkKind(name, item, "string");
    copy[name] = Array.from(items);
  }
  return copy as T;
}

function kindOf({ fieldKind, scalar }: DescField): Kind | "any" {
  if (fieldKind !== "scalar") return "any";
  if (scalar === ScalarType.BYTES) return "object";
  if (scalar === ScalarType.STRING) return "string";
  return scalar === ScalarType.BOOL ? "boolean" : "number";
}

function checkKind(name: string, value: unknown, kind: string | undefined): void {
  if (typeof value !== kind || value === null || Number.isNaN(value)) {
    throw new TypeError(`the option \`${name}\` takes a value of type \`${kind}\``);
  }
  if (typeof value === "string") plain(value);
}
