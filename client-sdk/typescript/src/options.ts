import type { MessageInitShape } from "@bufbuild/protobuf";

import { encode } from "./expression.js";
import {
  DeleteBeforeCreate,
  ProviderPolicySchema,
  RunOptionsSchema,
} from "./gen/resmon/v1/monitor_pb.js";
import { ResourceOptionsSchema, TimeoutsSchema } from "./gen/resmon/v1/resource_pb.js";
import type { Handle } from "./resource.js";

/** A resource, or its address. */
export type Target = Handle<unknown> | string;

export interface Options {
  /** Children take `protect`, `retainOnDelete`, `deletedWith` and providers from it. */
  parent?: Handle<unknown>;
  /** Wait for these too. A component stands for all that is in it. */
  dependsOn?: Target[];
  /** The resource uses the one of its package, and its children inherit all. */
  providers?: Target[];
  /** The version of the default provider. */
  providerVersion?: string;
  /** Addresses that it had before. */
  aliases?: Target[];
  /** Refuse to delete or replace it. */
  protect?: boolean;
  /** Forget it instead of deleting it. */
  retainOnDelete?: boolean;
  /** Deleting that resource takes this one along. */
  deletedWith?: Target;
  /** Replace it whenever one of these is replaced. They may depend on it. */
  replaceWith?: Target[];
  /** Replace it when this value changes. */
  replacementTrigger?: unknown;
  /** Paths, such as `rules[*].port`, that keep their stored values. */
  ignoreChanges?: string[];
  /** Paths where any change replaces it. */
  replaceOnChanges?: string[];
  /** The order of a replacement. By default its provider decides. */
  deleteBeforeReplace?: boolean;
  /** Once the program drops it, delete it before any create. */
  deleteBeforeCreate?: boolean;
  /** Names, addresses or globs of dropped resources to delete before this one starts. */
  afterDeleteOf?: Target[];
  /** Take over the existing object with this id. */
  importId?: string;
  /** Outputs to treat as secret. */
  secretOutputs?: string[];
  /** In seconds. */
  timeouts?: { create?: number; update?: number; delete?: number };
}

/** Limits on the provider calls for one package or type. */
export interface Policy {
  scope: string;
  concurrency?: number;
  callsPerSecond?: number;
  deadlineSeconds?: number;
  retries?: number;
  backoffSeconds?: number;
  retryOn?: string[];
}

/** These mean what the flags of `resmon up` do. */
export interface RunOptions {
  deleteBeforeCreate?: boolean | "on-conflict";
  conflictPatterns?: string[];
  detectRenames?: boolean;
  untilStable?: boolean;
  refresh?: boolean;
  runProgram?: boolean;
  continueOnError?: boolean;
  expectNoChanges?: boolean;
  targets?: string[];
  targetDependents?: boolean;
  excludes?: string[];
  excludeDependents?: boolean;
  replaces?: string[];
  parallel?: number;
  stopInDoubt?: boolean;
  savePlan?: boolean;
  plan?: Uint8Array;
  policies?: Policy[];
}

/** @internal */
export function addressOf(target: Target): string {
  const address: unknown = typeof target === "string" ? target : target.address;
  if (typeof address !== "string") throw new TypeError("expected a resource or its address");
  return address;
}

/** @internal */
export function resourceOptions(
  options: Omit<Options, "parent">,
): MessageInitShape<typeof ResourceOptionsSchema> {
  check(options, ResourceOptionsSchema);
  check(options.timeouts ?? {}, TimeoutsSchema);
  const { deletedWith, replacementTrigger } = options;
  return {
    ...options,
    dependsOn: options.dependsOn?.map(addressOf),
    providers: options.providers?.map(addressOf),
    aliases: options.aliases?.map(addressOf),
    replaceWith: options.replaceWith?.map(addressOf),
    afterDeleteOf: options.afterDeleteOf?.map(addressOf),
    deletedWith: deletedWith && addressOf(deletedWith),
    replacementTrigger: replacementTrigger === undefined ? undefined : encode(replacementTrigger),
  };
}

const DELETE_ORDERS = new Map<unknown, DeleteBeforeCreate>([
  [false, DeleteBeforeCreate.UNSPECIFIED],
  [true, DeleteBeforeCreate.ALWAYS],
  ["on-conflict", DeleteBeforeCreate.ON_CONFLICT],
]);

/** @internal */
export function runOptions(options: RunOptions): MessageInitShape<typeof RunOptionsSchema> {
  check(options, RunOptionsSchema);
  for (const policy of options.policies ?? []) check(policy, ProviderPolicySchema);
  const deleteBeforeCreate = DELETE_ORDERS.get(options.deleteBeforeCreate ?? false);
  if (deleteBeforeCreate === undefined) {
    throw new TypeError('`deleteBeforeCreate` must be true, false or "on-conflict"');
  }
  return { ...options, deleteBeforeCreate };
}

interface Schema {
  fields: { localName: string; fieldKind: string }[];
}

/** JavaScript has no compiler to catch a misspelt `protect` or `targets`. */
function check(options: object, { fields }: Schema): void {
  for (const [name, value] of Object.entries(options)) {
    const field = fields.find(({ localName }) => localName === name);
    if (!field) {
      const known = fields.map(({ localName }) => localName).join(", ");
      throw new TypeError(`there is no option \`${name}\`; there are: ${known}`);
    }
    if (field.fieldKind === "list" && value !== undefined && !Array.isArray(value)) {
      throw new TypeError(`the option \`${name}\` takes a list`);
    }
  }
}
