import type { MessageInitShape } from "@bufbuild/protobuf";

import { checkFields } from "./checks.js";
import { encode } from "./expression.js";
import {
  DeleteBeforeCreate,
  ProviderChange,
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
  /** For a package: more settings that have no bearing on which objects its providers reach. */
  harmlessSettings?: string[];
}

/** These mean what the flags of `resmon up` do. */
export interface RunOptions {
  deleteBeforeCreate?: boolean | "on-conflict";
  conflictPatterns?: string[];
  detectRenames?: boolean;
  untilStable?: boolean;
  /** Left out, only Terraform providers' objects are read. False skips those that do not change. */
  refresh?: boolean;
  /** What to make of provider settings that are not known to reach the same objects as before. */
  providerChange?: "same-place" | "move";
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
  const address: unknown = typeof target === "string" ? target : target?.address;
  if (typeof address !== "string") throw new TypeError("expected a resource or its address");
  return address;
}

const CONVERTED = {
  parent: "any",
  dependsOn: "any",
  providers: "any",
  aliases: "any",
  replaceWith: "any",
  afterDeleteOf: "any",
  deletedWith: "any",
} as const;

/** @internal */
export function resourceOptions(given: Options): MessageInitShape<typeof ResourceOptionsSchema> {
  const options = checkFields(given, ResourceOptionsSchema, CONVERTED);
  const { deletedWith, replacementTrigger, timeouts } = options;
  return {
    ...options,
    dependsOn: options.dependsOn?.map(addressOf),
    providers: options.providers?.map(addressOf),
    aliases: options.aliases?.map(addressOf),
    replaceWith: options.replaceWith?.map(addressOf),
    afterDeleteOf: options.afterDeleteOf?.map(addressOf),
    deletedWith: deletedWith === undefined ? undefined : addressOf(deletedWith),
    replacementTrigger: replacementTrigger === undefined ? undefined : encode(replacementTrigger),
    timeouts: timeouts === undefined ? undefined : checkFields(timeouts, TimeoutsSchema),
  };
}

const DELETE_ORDERS = new Map<unknown, DeleteBeforeCreate>([
  [false, DeleteBeforeCreate.UNSPECIFIED],
  [true, DeleteBeforeCreate.ALWAYS],
  ["on-conflict", DeleteBeforeCreate.ON_CONFLICT],
]);

const PROVIDER_CHANGES = new Map<unknown, ProviderChange>([
  [undefined, ProviderChange.UNSPECIFIED],
  ["same-place", ProviderChange.SAME_PLACE],
  ["move", ProviderChange.MOVE],
]);

/** @internal */
export function runOptions(given: RunOptions): MessageInitShape<typeof RunOptionsSchema> {
  const options = checkFields(given, RunOptionsSchema);
  const deleteBeforeCreate = DELETE_ORDERS.get(options.deleteBeforeCreate ?? false);
  if (deleteBeforeCreate === undefined) {
    throw new TypeError('`deleteBeforeCreate` must be true, false or "on-conflict"');
  }
  const providerChange = PROVIDER_CHANGES.get(options.providerChange);
  if (providerChange === undefined) {
    throw new TypeError('`providerChange` must be "same-place" or "move"');
  }
  if ("skipRefresh" in options) {
    throw new TypeError("there is no option `skipRefresh`: give `refresh: false`");
  }
  const skipRefresh = options.refresh === false;
  // On the wire, empty is the same as left out.
  if (options.targets?.length === 0) {
    throw new RangeError("`targets` is empty: to act on every resource, leave it out");
  }
  if (options.plan?.length === 0) {
    throw new RangeError("`plan` is empty: it comes from a preview with `savePlan`");
  }
  const policies = options.policies?.map((policy) => checkFields(policy, ProviderPolicySchema));
  return { ...options, deleteBeforeCreate, providerChange, skipRefresh, policies };
}
