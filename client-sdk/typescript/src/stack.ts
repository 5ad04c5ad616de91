import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { createClient } from "@connectrpc/connect";

import { checkKinds } from "./checks.js";
import { Connection, DaemonError, endpointFromEnv, type Endpoint } from "./endpoint.js";
import { encodeMap, isPlain } from "./expression.js";
import {
  CountsSchema,
  Outcome,
  Severity,
  type Counts,
  type Diagnostic,
  type Event,
} from "./gen/resmon/v1/event_pb.js";
import { Mode, type OpenSchema, type ServerMessage } from "./gen/resmon/v1/monitor_pb.js";
import { Stacks } from "./gen/resmon/v1/stacks_pb.js";
import { runOptions, type RunOptions } from "./options.js";
import type { Program } from "./pass.js";
import { Session } from "./session.js";
import { decodeMap } from "./values.js";

export interface StackSettings {
  /** By `key` or `namespace:key`. Null is left out, and anything else but a string is JSON. */
  config?: Record<string, unknown>;
  secretConfig?: Record<string, unknown>;
  /** Make the stack if it does not exist. Only `dev` is made unasked. */
  create?: boolean;
  /** How long to wait if the stack is busy. */
  lockTimeoutSeconds?: number;
  /** Defaults to what `RESMON_ADDR`, `RESMON_TOKEN` and the like say. */
  endpoint?: Endpoint;
  /** If it throws or rejects, the run is cancelled. */
  onEvent?: (event: Event) => unknown;
}

export interface RunSettings extends RunOptions {
  skipPreview?: boolean;
  /** Asked after the preview, if anything would change. */
  confirm?: (counts: Counts) => boolean | Promise<boolean>;
  /** Cancels the run: nothing new starts, and what is in flight is recorded. */
  signal?: AbortSignal;
}

/** What a run did or, if it only previewed, would do. */
export interface Result {
  runId: string;
  outcome: "succeeded" | "failed" | "cancelled" | "declined";
  counts: Counts;
  /** Secrets and unknowns are `Withheld`. */
  outputs: Record<string, unknown>;
  diagnostics: Diagnostic[];
  /** From a preview with `savePlan`, for the option `plan`. */
  plan: Uint8Array;
}

/** A run failed, or was cancelled or declined. What its program threw is the `cause`. */
export class RunError extends Error {
  override name = "RunError";

  constructor(
    readonly result: Result,
    cause?: unknown,
  ) {
    const errors = result.diagnostics.filter(({ severity }) => severity === Severity.ERROR);
    super([`run ${result.outcome}`, ...errors.map(describe)].join("\n"), cause ? { cause } : {});
  }
}

const STACK_SETTINGS = {
  config: "object",
  secretConfig: "object",
  create: "boolean",
  lockTimeoutSeconds: "number",
  endpoint: "object",
  onEvent: "function",
} as const satisfies Record<keyof StackSettings, string>;

type Open = MessageInitShape<typeof OpenSchema>;
type Unattended = Omit<RunSettings, "skipPreview" | "confirm">;

/**
 * A stack on a daemon, for a CI job or a platform service to run. An operation rejects with a
 * `RunError` if its run fails, and with a `DaemonError` if there is no run.
 */
export class Stack {
  readonly #settings: StackSettings & { endpoint: Endpoint };

  constructor(
    readonly project: string,
    readonly name = "dev",
    settings: StackSettings = {},
  ) {
    if (typeof project !== "string" || typeof name !== "string") {
      throw new TypeError("a stack's project and name must be strings");
    }
    checkKinds(settings, STACK_SETTINGS);
    checkKinds(settings.endpoint ?? {}, { address: "string", token: "string", tlsCa: "string" });
    this.#settings = { ...settings, endpoint: settings.endpoint ?? endpointFromEnv() };
  }

  /** Previews, and makes the stack match the program. */
  up(program: Program, settings: RunSettings = {}): Promise<Result> {
    return this.#run("up", program, settings);
  }

  /** Finds out what `up` would do. */
  preview(program: Program, settings: Unattended = {}): Promise<Result> {
    return this.#run("up", program, settings, Mode.PREVIEW);
  }

  /** Deletes everything. The program is needed only with `runProgram`. */
  destroy(settings: RunSettings & { program?: Program } = {}): Promise<Result> {
    return this.#run("destroy", undefined, settings);
  }

  /** Makes the state match the real objects. */
  refresh(settings: Unattended & { program?: Program } = {}): Promise<Result> {
    return this.#run("refresh", undefined, settings, Mode.APPLY);
  }

  /** The stack's outputs, as its last successful run left them. */
  async outputs({ showSecrets = false } = {}): Promise<Record<string, unknown>> {
    const connection = new Connection(this.#settings.endpoint);
    try {
      const request = { stack: { project: this.project, stack: this.name }, showSecrets };
      const { outputs } = await createClient(Stacks, connection.transport).getOutputs(request);
      return decodeMap(outputs);
    } catch (error) {
      throw connection.explain(error);
    } finally {
      connection.close();
    }
  }

  async #run(
    operation: "up" | "destroy" | "refresh",
    given: Program | undefined,
    settings: RunSettings & { program?: Program },
    fixedMode?: Mode,
  ): Promise<Result> {
    // Destructuring would take `destroy("web")` or `destroy(program)` for no options at all.
    if (typeof settings !== "object" || !isPlain(settings)) {
      throw new TypeError("options must be a plain object");
    }
    const { program = given ?? noProgram, skipPreview, confirm, signal, ...options } = settings;
    const mode = modeFor(skipPreview, confirm, fixedMode);
    signal?.throwIfAborted();
    const { endpoint, onEvent } = this.#settings;
    const open = {
      ...this.#open(),
      operation: { case: operation, value: {} },
      mode,
      options: runOptions(options),
    };
    const run = new Run(endpoint, program, { onEvent, confirm });
    signal?.addEventListener("abort", run.cancel);
    return run.follow(open).finally(() => signal?.removeEventListener("abort", run.cancel));
  }

  #open() {
    const { config, secretConfig, create, lockTimeoutSeconds, endpoint } = this.#settings;
    // JSON would quietly make null of NaN, and {} of a Map.
    for (const values of [config, secretConfig]) encodeMap(values ?? {});
    const entries = (values: Record<string, unknown> = {}, secret = false) =>
      Object.entries(values)
        .filter(([, value]) => value !== undefined && value !== null)
        .map(([key, value]) => {
          const text = typeof value === "string" ? value : JSON.stringify(value);
          return [key.includes(":") ? key : `${this.project}:${key}`, { text, secret }] as const;
        });
    const environment = { ...process.env } as Record<string, string>;
    return {
      stack: { project: this.project, stack: this.name },
      config: Object.fromEntries([...entries(config), ...entries(secretConfig, true)]),
      create,
      lockTimeoutSeconds,
      // A daemon on TCP has no use for this machine's credentials.
      workspace: endpoint.address.startsWith("unix:")
        ? { directory: process.cwd(), environment }
        : undefined,
    };
  }
}

const OUTCOMES: Partial<Record<Outcome, Result["outcome"]>> = {
  [Outcome.SUCCEEDED]: "succeeded",
  [Outcome.CANCELLED]: "cancelled",
  [Outcome.DECLINED]: "declined",
};

/** Gathers a run's result from its messages. */
class Run {
  readonly cancel = () => this.#session.send({ kind: { case: "cancellation", value: {} } });

  readonly #session: Session;
  #summarized = false;
  readonly #result: Result = {
    runId: "",
    outcome: "failed",
    counts: create(CountsSchema),
    outputs: {},
    diagnostics: [],
    plan: new Uint8Array(),
  };

  constructor(
    endpoint: Endpoint,
    program: Program,
    private readonly hooks: Pick<StackSettings & RunSettings, "onEvent" | "confirm">,
  ) {
    this.#session = new Session(endpoint, program, this.cancel);
  }

  async follow(open: Open): Promise<Result> {
    const thrown: unknown[] = [];
    const abandon = (error: unknown) => thrown.push(error) === 1 && this.cancel();
    this.#session.send({ kind: { case: "open", value: open } });
    // Stays to the end even if a hook throws, so that the stack is unlocked when the caller hears.
    for await (const message of this.#session.follow()) {
      if (thrown.length === 0) this.#take(message).catch(abandon);
    }
    if (thrown.length > 0) throw thrown[0];
    if (!this.#summarized) throw new DaemonError("the stream closed before the run was over");
    if (this.#result.outcome === "succeeded") return this.#result;
    const failed = [...this.#session.passes.values()].find(({ state }) => state === "failed");
    throw new RunError(this.#result, failed?.failure);
  }

  async #take(message: ServerMessage["kind"]): Promise<void> {
    if (message.case === "opened") {
      this.#result.runId = message.value.runId;
    } else if (message.case === "stopPass" && message.value.plan.length > 0) {
      this.#result.plan = message.value.plan;
    } else if (message.case === "confirmationRequest") {
      const proceed = (await this.hooks.confirm?.(this.#result.counts)) === true;
      this.#session.send({ kind: { case: "confirmation", value: { proceed } } });
    } else if (message.case === "event") {
      this.#record(message.value);
      await this.hooks.onEvent?.(message.value);
    }
  }

  #record({ kind }: Event): void {
    const result = this.#result;
    if (kind.case === "diagnostic") {
      result.diagnostics.push(kind.value);
    } else if (kind.case === "previewed") {
      result.counts = kind.value;
    } else if (kind.case === "summary") {
      this.#summarized = true;
      result.outcome = OUTCOMES[kind.value.outcome] ?? "failed";
      result.counts = kind.value.counts ?? result.counts;
      result.outputs = decodeMap(kind.value.outputs);
    }
  }
}

function modeFor(skipPreview?: boolean, confirm?: RunSettings["confirm"], fixed?: Mode): Mode {
  checkKinds({ skipPreview, confirm }, { skipPreview: "boolean", confirm: "function" });
  if (fixed !== undefined) {
    if (skipPreview || confirm)
      throw new TypeError("only `up` and `destroy` take `skipPreview` or `confirm`");
    return fixed;
  }
  if (skipPreview && confirm)
    throw new TypeError("`confirm` needs a preview: leave out `skipPreview`");
  if (confirm) return Mode.PREVIEW_THEN_ASK;
  return skipPreview ? Mode.APPLY : Mode.PREVIEW_THEN_APPLY;
}

/** An empty program would say that everything has been dropped. */
function noProgram(): never {
  throw new Error("this run needs the stack's program, and was given none");
}

function describe({ source, urn, message, hints }: Diagnostic): string {
  const parts = [source?.file && `${source.file}:${source.line}`, urn, message];
  return [parts.filter(Boolean).join(": "), ...hints].join("\n  ");
}
