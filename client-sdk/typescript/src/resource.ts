import { encode, encodeMap, EXPRESSION, NOT_A_STRING } from "./expression.js";
import { ResourceKind } from "./gen/resmon/v1/resource_pb.js";
import type { Expression } from "./gen/resmon/v1/value_pb.js";
import { addressOf, resourceOptions, type Options } from "./options.js";
import { outputsAt, type Input, type Output, type Symbolic, type Untyped } from "./output.js";
import { Pass } from "./pass.js";
import { callerOf, type Callee } from "./source.js";

/** Names a resource, whose outputs have the type `T`. */
export class Handle<T = Untyped> {
  /** `TYPE::NAME`, as commands and run options take it. */
  readonly address: string;

  constructor(type: string, name: string, parent?: Handle<unknown>) {
    if (typeof type !== "string" || typeof name !== "string") {
      throw new TypeError("a resource's type and name must be strings, and cannot be outputs");
    }
    const ancestors = parent ? `${addressOf(parent).split("::", 1).join()}$` : "";
    this.address = `${ancestors}${type}::${name}`;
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
}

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
    const value = { component: this.address, outputs: encodeMap(outputs) };
    Pass.current().send({ case: "closeComponent", value });
  }
}

/** Names a resource that is declared elsewhere in the program, perhaps further on. */
export function ref<T = Untyped>(
  type: string,
  name: string,
  { parent }: Pick<Options, "parent"> = {},
): Handle<T> {
  return new Handle(type, name, parent);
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
  register(external, { kind: ResourceKind.EXTERNAL, type, name, id: encode(id) }, inputs, options);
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

/** The outputs of `STACK` or `organization/PROJECT/STACK`, which may be this one. */
export function outputsOf<T = Untyped>(stack: Input<string>): Output<T> {
  const [type, name] = ["resmon:index:StackOutputs", `outputs-${Pass.current().nextId()}`];
  register(outputsOf, { kind: ResourceKind.FUNCTION, type, name }, { name: stack }, {});
  return new Handle(type, name).out.get("outputs") as Output<T>;
}

function register(
  callee: Callee,
  identity: { kind: ResourceKind; type: string; name: string; id?: Expression },
  inputs: object,
  { parent, ...options }: Options,
): void {
  Pass.current().send({
    case: "register",
    value: {
      ...identity,
      parent: parent && addressOf(parent),
      inputs: encodeMap(inputs),
      options: resourceOptions(options),
      source: callerOf(callee),
    },
  });
}
