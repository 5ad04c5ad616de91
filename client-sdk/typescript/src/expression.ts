import { create, type MessageInitShape } from "@bufbuild/protobuf";

import { ExpressionSchema, PathSegmentSchema, type Expression } from "./gen/resmon/v1/value_pb.js";
import { Decimal } from "./values.js";

/** The key under which an output or a resource keeps what it stands for. */
export const EXPRESSION = Symbol("resmon expression");

/** `inspect` has to work on an output, and `util.format` calls it. So inputs are searched for this. */
export const INSPECTED = "[resmon.Output ";
export const NOT_A_STRING =
  "an output is not a string, since its value may not exist yet: use text`…`, `toJson` or `apply`";

const LONE_SURROGATE = /\p{Surrogate}/u;

export function make(kind: MessageInitShape<typeof ExpressionSchema>["kind"]): Expression {
  return create(ExpressionSchema, { kind });
}

export function encode(value: unknown): Expression {
  switch (typeof value) {
    case "undefined":
      return make({ case: "nullValue", value: {} });
    case "string":
      return make({ case: "stringValue", value: plain(value) });
    case "boolean":
      return make({ case: "boolValue", value });
    case "number":
      if (!Number.isFinite(value))
        throw new RangeError(`${value} cannot be sent: a number must be finite`);
      return make({ case: "floatValue", value });
    case "bigint":
      return make({ case: "decimalValue", value: value.toString() });
    case "object":
      return value === null ? encode(undefined) : encodeObject(value);
    default:
      throw unsendable(typeof value);
  }
}

/** Leaves out what is undefined, as JSON does. */
export function encodeMap(values: unknown): Record<string, Expression> {
  if (typeof values !== "object" || values === null || EXPRESSION in values || !isPlain(values)) {
    throw new TypeError("expected a plain object, though its values may be outputs");
  }
  const defined = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(defined.map(([key, value]) => [plain(key), encode(value)]));
}

/** One part of what an expression stands for. */
export function select({ kind }: Expression, key: string | number): Expression {
  if (typeof key !== "string" && !(Number.isInteger(key) && key >= 0 && key < 2 ** 32)) {
    throw new TypeError("a key must be a string or an index: for others, use `apply`");
  }
  let part: Expression | undefined;
  if (kind.case === "reference") {
    const segment = create(PathSegmentSchema, {
      kind: typeof key === "string" ? { case: "key", value: key } : { case: "index", value: key },
    });
    part = make({ ...kind, value: { ...kind.value, path: [...kind.value.path, segment] } });
  } else if (kind.case === "secret") {
    part = make({ case: "secret", value: select(kind.value, key) });
  } else if (kind.case === "map" && Object.hasOwn(kind.value.entries, key)) {
    part = kind.value.entries[key];
  } else if (kind.case === "list" && typeof key === "number") {
    part = kind.value.items[key];
  }
  if (part) return part;
  throw new TypeError(`this output has no part \`${key}\`: select first, or use \`apply\``);
}

export function makeOptional({ kind }: Expression): Expression {
  if (kind.case === "secret") return make({ case: "secret", value: makeOptional(kind.value) });
  if (kind.case === "reference") return make({ ...kind, value: { ...kind.value, optional: true } });
  throw new TypeError("only a path into a resource's outputs can be optional");
}

function encodeObject(value: object): Expression {
  if (EXPRESSION in value) return value[EXPRESSION] as Expression;
  if (Array.isArray(value))
    return make({ case: "list", value: { items: Array.from(value, encode) } });
  if (value instanceof Decimal) return make({ case: "decimalValue", value: value.text });
  if (isPlain(value)) return make({ case: "map", value: { entries: encodeMap(value) } });
  throw unsendable(value.constructor.name);
}

export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Text that is safe to send. The encoder would turn anything into some string. */
export function plain(text: unknown): string {
  if (typeof text !== "string") throw new TypeError("expected a string, which cannot be an output");
  if (text.includes(INSPECTED)) throw new TypeError(NOT_A_STRING);
  if (LONE_SURROGATE.test(text)) {
    throw new TypeError("a string is not valid Unicode: encode it, with base64 for instance");
  }
  return text;
}

function unsendable(type: string): TypeError {
  return new TypeError(
    `a value of type \`${type}\` cannot be sent: use strings, numbers, booleans, null, arrays, plain objects and outputs`,
  );
}
