import type { Value } from "./gen/resmon/v1/value_pb.js";

/** Stands in a run's outputs for a value that the daemon did not send. */
export const Withheld = {
  Secret: Symbol("secret"),
  Unknown: Symbol("unknown"),
} as const;

/** A number, in JSON's syntax, with more digits than a `number` holds. Integers are `bigint`s. */
export class Decimal {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

export function decode({ kind }: Value): unknown {
  switch (kind.case) {
    case undefined:
      return Withheld.Secret;
    case "unknown":
      return Withheld.Unknown;
    case "nullValue":
      return null;
    case "secret":
      return decode(kind.value);
    case "list":
      return kind.value.items.map(decode);
    case "map":
      return decodeMap(kind.value.entries);
    case "intValue":
      return Number.isSafeInteger(Number(kind.value)) ? Number(kind.value) : kind.value;
    case "floatValue":
      return Math.abs(kind.value) > Number.MAX_SAFE_INTEGER ? digitsOf(kind.value) : kind.value;
    case "decimalValue":
      return /^-?\d+$/.test(kind.value) ? BigInt(kind.value) : new Decimal(kind.value);
    default:
      return kind.value;
  }
}

/** Sorts by key, since a callback must see the same order in every pass. */
export function decodeMap(entries: Record<string, Value>): Record<string, unknown> {
  const sorted = Object.entries(entries).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(sorted.map(([key, value]) => [key, decode(value)]));
}

/** Whether the value, or any part of it, is of the `wanted` kind. */
export function contains({ kind }: Value, wanted: "secret" | "unknown"): boolean {
  switch (kind.case) {
    case wanted:
      return true;
    case "secret":
      return contains(kind.value, wanted);
    case "list":
      return kind.value.items.some((item) => contains(item, wanted));
    case "map":
      return Object.values(kind.value.entries).some((item) => contains(item, wanted));
    default:
      return false;
  }
}

/** The daemon keeps 10n ** 23n as 1e23, which has the same digits but is another number. */
function digitsOf(large: number): bigint {
  const [mantissa = "", exponent] = large.toExponential().split("e");
  const [whole = "", fraction = ""] = mantissa.split(".");
  return BigInt(whole + fraction.padEnd(Number(exponent), "0"));
}
