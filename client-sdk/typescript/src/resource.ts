import { inspect } from "node:util";

import { checkKinds } from "./checks.js";
import { encode, encodeMap, EXPRESSION, INSPECTED, NOT_A_STRING, plain } from "./expression.js";
import { ResourceKind } from "./gen/resmon/v1/resource_pb.js";
import type { Expression } from "./gen/resmon/v1/value_pb.js";
import { addressOf, resourceOptions, type Options } from "./options.js";
import { outputsAt, type Input, type Output, type Symbolic, type Untyped } from "./output.js";
import { Pass, strictly } from "./pass.js";
import { callerOf, type Callee } from "./source.js";

/** Names a resource, whose outputs have the type `T`. */
export class Handle<T = Untyped> {
  /** `TYPE::NAME`, as commands and run options take it. */
  readonly address: string;

  constructor(type: string, name: string, parent?: Handle<unknown>) {
    this.address = strictly(() => addressFor(type, name, parent));
  }

  /** All of its outputs: `bucket.out.arn`. */
  get out(): Output<T> {
    return outputsAt(this.address);
  }

  get id(): Output<string> {
    return (this.out as Symbolic<T>).get("id") as Output<string>;
  }

  /** @internal */
  get [EXPRESSION](): Expression {
    return encode(this.out);
  }

  toString(): never {
    throw new TypeError(NOT_A_STRING);
  }

  toJSON(): never {
    throw new TypeError(NOT_A_STRING);
  }

  /** @internal */
  [inspect.custom](): string {
    return `${INSPECTED}${this.address}]`;
  }
}

// `bucket.arn`, for `bucket.out.arn`, would be undefined, and an undefined input is left out.
Object.setPrototypeOf(
  Handle.prototype,
  new Proxy(
    {},
    {
      get(base, key, handle): unknown {
        if (typeof key === "symbol" || key === "then" || key in base)
          return Reflect.get(base, key, handle);
        throw new TypeError(`a resource has no property \`${key}\`: an output is \`.out.${key}\``);
      },
    },
  ),
);

/**
 * An object that a provider creates, updates and deletes. Declaring it never waits. Extend it, with
 * `T` and the type of `inputs` narrowed, for a typed class.
 */
export class Resource<T = Untyped> extends Handle<T> {
  /** @internal */
  static readonly kind: ResourceKind = ResourceKind.MANAGED;

  /** @param type `package:module:Name`, or a Terraform type such as `aws_vpc`. */
  constructor(type: string, name: string, inputs: object = {}, options: Options = {}) {
    super(type, name, options.parent);
    register(new.target, { kind: new.target.kind, type, name }, inputs, options);
  }
}

/** A provider with settings of its own, for the option `providers`. */
export class Provider extends Resource {
  /** @internal */
  static override readonly kind = ResourceKind.PROVIDER;

  constructor(packageName: string, name: string, settings?: object, options?: Options) {
    super(`pulumi:providers:${packageName}`, name, settings, options);
  }
}

/** A group of resources: those that name it as their `parent`. */
export class Component<T = Untyped> extends Resource<T> {
  /** @internal */
  static override readonly kind = ResourceKind.COMPONENT;

  /** Says that all of its children are declared, and gives its outputs. */
  close(outputs: object = {}): void {
    Pass.declare(() => ({
      case: "closeComponent",
      value: { component: this.address, outputs: encodeMap(outputs) },
    }));
  }
}

/** Names a resource that is declared elsewhere in the program, perhaps further on. */
export function ref<T = Untyped>(
  type: string,
  name: string,
  options: Pick<Options, "parent"> = {},
): Handle<T> {
  checkKinds(options, { parent: "any" });
  return new Handle(type, name, options.parent);
}

/** Someone else's object, which is read on every run and never changed. */
export function external<T = Untyped>(
  type: string,
  name: string,
  id: Input<string>,
  inputs: object = {},
  options: Options = {},
): Handle<T> {
  const handle = new Handle<T>(type, name, options.parent);
  register(external, { kind: ResourceKind.EXTERNAL, type, name, id }, inputs, options);
  return handle;
}

/** Calls a data source or provider function. Its result is its outputs, and is not stored. */
export function data<T = Untyped>(
  type: string,
  name: string,
  inputs: object = {},
  options: Options = {},
): Handle<T> {
  const handle = new Handle<T>(type, name, options.parent);
  register(data, { kind: ResourceKind.FUNCTION, type, name }, inputs, options);
  return handle;
}

/** The outputs of `STACK` or `PROJECT/STACK`, which may be this one. */
export function outputsOf<T = Untyped>(stack: Input<string>): Output<T> {
  const [type, name] = ["resmon:index:StackOutputs", `outputs-${Pass.current().nextId()}`];
  register(outputsOf, { kind: ResourceKind.FUNCTION, type, name }, { name: stack }, {});
  return new Handle(type, name).out.get("outputs") as Output<T>;
}

function addressFor(type: string, name: string, parent: Handle<unknown> | undefined): string {
  if (typeof type !== "string" || typeof name !== "string") {
    throw new TypeError("a resource's type and name must be strings, and cannot be outputs");
  }
  const ancestors = parent ? `${addressOf(parent).split("::", 1).join()}$` : "";
  return plain(`${ancestors}${type}::${name}`);
}

function register(
  callee: Callee,
  { id, ...identity }: { kind: ResourceKind; type: string; name: string; id?: Input<string> },
  inputs: object,
  options: Options,
): void {
  Pass.declare(() => ({
    case: "register",
    value: {
      ...identity,
      id: identity.kind === ResourceKind.EXTERNAL ? encode(id) : undefined,
      options: resourceOptions(options),
      parent: options.parent ? addressOf(options.parent) : undefined,
      inputs: encodeMap(inputs),
      source: callerOf(callee),
    },
  }));
}
