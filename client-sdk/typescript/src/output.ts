import { inspect } from "node:util";

import {
  encode,
  EXPRESSION,
  INSPECTED,
  make,
  makeOptional,
  NOT_A_STRING,
  plain,
  select,
} from "./expression.js";
import { ResourceKind } from "./gen/resmon/v1/resource_pb.js";
import type { Expression, Value } from "./gen/resmon/v1/value_pb.js";
import { Pass } from "./pass.js";
import { callerOf } from "./source.js";
import { contains, decode, type Decimal } from "./values.js";

/** The outputs of a resource whose type is not given: any path is allowed, and the daemon checks it. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Untyped = any;

/** What every output has. */
export interface Symbolic<T> {
  /**
   * Calls `callback` once the value exists, and stands for what it returns. The result is secret if
   * the value is, and depends on all that it does. A preview skips a callback whose value it cannot
   * know.
   */
  apply<U>(callback: (value: T) => U): Output<Resolved<Awaited<U>>>;
  /** Selects by path: for a key that is one of these methods' names, or all digits. */
  get(...path: (string | number)[]): Output;
  /** Gives null, in place of an error, if the path does not exist. */
  optional(): Symbolic<T | null>;
}

interface UntypedParts {
  readonly [key: string]: Symbolic<Untyped> & UntypedParts;
}

type Parts<T> = [T] extends [readonly (infer Item)[]]
  ? { readonly [index: number]: Output<Item> }
  : [T] extends [object]
    ? { readonly [K in keyof T as Exclude<K, keyof Symbolic<T> | "then">]-?: Output<T[K]> }
    : unknown;

/** A value that may not exist yet. `output.key` and `output[0]` select a part of it. */
export type Output<T = Untyped> = Symbolic<T> &
  (0 extends 1 & T ? UntypedParts : Parts<NonNullable<T>>);

/** A value, or an output that will be one. */
export type Input<T> = T | Symbolic<T>;

/** `T` with each output or resource in it replaced by its value. */
export type Resolved<T> = 0 extends 1 & T
  ? T
  : T extends Symbolic<infer U> | { readonly out: Symbolic<infer U>; readonly address: string }
    ? U
    : T extends Decimal
      ? T
      : T extends object
        ? { -readonly [K in keyof T]: Resolved<T[K]> }
        : T;

type Scalar = Input<string | number | bigint | boolean | Decimal>;

const CALLBACK_TYPE = "resmon:index:Callback";
const NOT_KNOWN = "an output's value may not exist yet: search, spread or loop over it in `apply`";

/** Makes one output of a value with outputs anywhere in it, such as several to `apply` on. */
export function output<const T>(value: T): Output<Resolved<T>> {
  return wrap(encode(value));
}

/** Marks a value as secret, and with it all that is computed from it. */
export function secret<T>(value: T): Output<Resolved<T>> {
  return wrap(make({ case: "secret", value: encode(value) }));
}

/** Joins strings, numbers and booleans, or outputs of those, into a string. */
export function concat(...parts: Scalar[]): Output<string> {
  return wrap(make({ case: "concat", value: { items: parts.map(encode) } }));
}

/** A template literal for outputs: `` text`https://${site.out.host}/` ``. */
export function text(strings: TemplateStringsArray, ...values: Scalar[]): Output<string> {
  return concat(...strings.flatMap((piece, i) => [piece, ...values.slice(i, i + 1)]));
}

/** The value as compact JSON with sorted keys. It may have outputs anywhere in it. */
export function toJson(value: unknown): Output<string> {
  return wrap(make({ case: "json", value: encode(value) }));
}

/** A unique name for the resource whose inputs hold it, stable while its object lives. */
export function generatedName(prefix = ""): Output<string> {
  return wrap(make({ case: "generatedName", value: { prefix: plain(prefix) } }));
}

/** A link that a cycle may cut: its holder is created with `initial`, and updated later. */
export function deferred<T>(value: T, initial?: Input<Resolved<T>> | null): Output<Resolved<T>> {
  return wrap(
    make({ case: "deferred", value: { value: encode(value), initial: encode(initial) } }),
  );
}

/** @internal */
export function outputsAt<T>(address: string): Output<T> {
  return wrap(make({ case: "reference", value: { resource: address } }));
}

function wrap<T>(expression: Expression): Output<T> {
  return new Proxy(new Wrapped(expression), traps) as unknown as Output<T>;
}

class Wrapped {
  readonly [EXPRESSION]: Expression;

  constructor(expression: Expression) {
    this[EXPRESSION] = expression;
  }

  apply(callback: (value: unknown) => unknown): Output {
    const pass = Pass.current();
    const argument = this[EXPRESSION];
    // eslint-disable-next-line @typescript-eslint/unbound-method -- it marks a frame, and is not called
    const source = callerOf(Wrapped.prototype.apply);
    const name = `callback-${pass.nextId()}`;

    const compute = async (answer: Value | undefined) => {
      if (answer && !contains(answer, "unknown")) return encode(await callback(decode(answer)));
      pass.skipped.push(source);
      // Reading what has failed makes the daemon skip the result's readers too.
      return answer ? make({ case: "unknown", value: {} }) : argument;
    };
    pass.waitFor(argument, source, async (answer) => {
      let value = await compute(answer);
      if (answer && contains(answer, "secret")) value = make({ case: "secret", value });
      // With the argument, readers of the result depend on the argument's sources.
      const inputs = { value, argument };
      const kind = ResourceKind.LOCAL;
      pass.send({ case: "register", value: { kind, type: CALLBACK_TYPE, name, inputs, source } });
    });
    return outputsAt<Untyped>(`${CALLBACK_TYPE}::${name}`).get("value");
  }

  get(...path: (string | number)[]): Output {
    return wrap(path.reduce(select, this[EXPRESSION]));
  }

  optional(): Output {
    return wrap(makeOptional(this[EXPRESSION]));
  }

  [inspect.custom](): string {
    const { kind } = this[EXPRESSION];
    if (kind.case !== "reference") return `${INSPECTED}${kind.case}]`;
    const { resource, path } = kind.value;
    return `${INSPECTED}${[resource, ...path.map((part) => part.kind.value)].join(".")}]`;
  }
}

const refuse = (message: string) => (): never => {
  throw new TypeError(message);
};

const traps: ProxyHandler<Wrapped> = {
  get(target, key): unknown {
    switch (key) {
      case "toString":
      case "toJSON":
      case Symbol.toPrimitive:
        return refuse(NOT_A_STRING);
      case Symbol.iterator:
        return refuse(NOT_KNOWN);
      case "then": // Or an async callback could not return an output.
        return undefined;
    }
    if (typeof key === "symbol" || Object.hasOwn(Wrapped.prototype, key)) {
      return Reflect.get(target, key);
    }
    return target.get(/^(0|[1-9]\d{0,8})$/.test(key) ? Number(key) : key);
  },
  has: (target, key) => (typeof key === "symbol" ? key in target : refuse(NOT_KNOWN)()),
  ownKeys: refuse(NOT_KNOWN),
  set: refuse("an output cannot be changed"),
};
