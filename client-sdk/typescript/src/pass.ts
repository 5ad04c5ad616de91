import { AsyncLocalStorage } from "node:async_hooks";
import { inspect, types } from "node:util";

import type { MessageInitShape } from "@bufbuild/protobuf";

import type { Answer, ClientMessageSchema, StartPass } from "./gen/resmon/v1/monitor_pb.js";
import type { Expression, SourcePosition, Value } from "./gen/resmon/v1/value_pb.js";
import { trackPromises, Unsettled } from "./strays.js";

/** Declares a stack's resources. It must await whatever it starts. */
export type Program = () => unknown;

export type Outgoing = MessageInitShape<typeof ClientMessageSchema>;
type Kind = Outgoing["kind"];
/** Takes an answer, which is undefined if what it reads has failed. */
type Continuation = (answer: Value | undefined) => Promise<void>;

const context = new AsyncLocalStorage<Pass>();
const running = new Set<Pass>();
let stopTracking: (() => void) | undefined;

/** One execution of a program. It is idle when the program and every callback have settled. */
export class Pass {
  readonly skipped: SourcePosition[] = [];
  readonly unsettled = new Unsettled();
  dependsOnPass = false;
  state: "running" | "succeeded" | "failed" | "stopped" = "running";
  failure: unknown;

  readonly #waiting = new Map<bigint, Continuation>();
  #lastId = 0n;
  #answers = 0n;
  #tasks = 0;
  #settling = false;

  /** `retract` must keep the daemon from acting on a successful end that was premature. */
  constructor(
    readonly start: StartPass,
    private readonly transmit: (message: Outgoing) => void,
    private readonly retract: () => void,
  ) {}

  static current(): Pass {
    const pass = context.getStore();
    if (pass) return pass;
    const error = new Error(
      "no resmon program is running here: declare resources in the function given to `run` or `Stack.up`",
    );
    // If this were swallowed, the program that lost its context would seem to drop resources.
    for (const candidate of running) candidate.fail(error);
    throw error;
  }

  execute(program: Program): void {
    watch(this);
    this.#spawn(async () => {
      if (types.isGeneratorObject(await program())) {
        throw new TypeError("a program cannot be a generator");
      }
    });
  }

  /**
   * Sends what `build` returns. If that throws, the pass fails even if the program goes on: the
   * resource that it was about would otherwise look dropped.
   */
  static declare(build: () => Kind): void {
    const pass = Pass.current();
    strictly(() => pass.send(build()));
  }

  send(kind: Kind): void {
    if (this.state === "succeeded") {
      this.retract();
      throw new Error("the program has already ended: it must await all that declares resources");
    }
    if (this.state === "running") this.transmit({ pass: this.start.pass, kind });
  }

  nextId(): bigint {
    return ++this.#lastId;
  }

  waitFor(value: Expression, source: SourcePosition, then: Continuation): void {
    const id = this.nextId();
    this.send({ case: "awaitValue", value: { id, value, source } });
    this.#waiting.set(id, then);
  }

  answer({ id, value }: Answer): void {
    const then = this.#waiting.get(id);
    if (!then || this.state !== "running") return;
    this.#waiting.delete(id);
    this.#answers++;
    this.#spawn(() => then(value));
  }

  /** Says that the process has nothing left to do, whatever promises are still pending. */
  stalled(): void {
    if (this.#waiting.size > 0) return this.#idle();
    const advice =
      this.skipped.length > 0 ? ": do not await a callback, since a preview may skip it" : "";
    this.fail(new Error(`the program awaits a promise that can never settle${advice}`));
  }

  fail(error: unknown): void {
    if (this.state === "succeeded") this.retract();
    if (this.state !== "running") return;
    this.failure = error;
    this.#end("failed", describe(error));
  }

  stop(): void {
    if (this.state === "running") this.state = "stopped";
    unwatch(this);
  }

  #spawn(task: () => Promise<void>): void {
    this.#tasks++;
    void context
      .run(this, task)
      .catch((error) => this.fail(error))
      .finally(() => {
        this.#tasks--;
        // Not at once: Node reports unhandled rejections only when the microtasks are done.
        if (!this.#settling) setImmediate(() => this.#settle());
        this.#settling = true;
      });
  }

  #settle(): void {
    this.#settling = false;
    if (this.state !== "running" || this.#tasks > 0) return;
    if (this.#waiting.size > 0) return this.#idle();
    const place = this.unsettled.forgotten();
    if (place)
      this.fail(new Error(`the program returned with a promise still at ${place}: await it`));
    else this.#end("succeeded");
  }

  #idle(): void {
    this.send({ case: "idle", value: { answers: this.#answers } });
  }

  #end(state: "succeeded" | "failed", error = ""): void {
    const { skipped: skippedCallbacks, dependsOnPass } = this;
    const succeeded = state === "succeeded";
    this.send({ case: "end", value: { succeeded, error, skippedCallbacks, dependsOnPass } });
    this.state = state;
    this.unsettled.traces.clear();
    unwatch(this);
  }
}

/** Fails the current pass, if there is one, with whatever `step` throws. */
export function strictly<T>(step: () => T): T {
  try {
    return step();
  } catch (error) {
    blame(error);
    throw error;
  }
}

/** The error with its trace, less the frames of this package and of Node. */
function describe(error: unknown): string {
  const isNoise = (line: string) =>
    /^\s+at /.test(line) && (line.includes(__dirname) || /[ (]node:|<anonymous>\)$/.test(line));
  try {
    const lines = inspect(error).split("\n");
    return lines.filter((line) => !isNoise(line)).join("\n");
  } catch {
    return "the program threw something that cannot be shown";
  }
}

function watch(pass: Pass): void {
  if (running.add(pass).size > 1) return;
  stopTracking = trackPromises(() => {
    const current = context.getStore();
    return current?.state === "running" ? current.unsettled : undefined;
  });
  process.on("unhandledRejection", onRejection).on("uncaughtExceptionMonitor", blame);
}

function unwatch(pass: Pass): void {
  if (!running.delete(pass) || running.size > 0) return;
  stopTracking?.();
  process.off("unhandledRejection", onRejection).off("uncaughtExceptionMonitor", blame);
}

/** Fails the pass that a stray error belongs to, even in a process that survives such errors. */
function blame(error: unknown): void {
  context.getStore()?.fail(error);
}

function onRejection(reason: unknown): void {
  if (context.getStore()) return blame(reason);
  // Not a program's, so keep Node's default, which this listener would otherwise switch off.
  if (process.listenerCount("unhandledRejection") === 1) throw reason;
}
