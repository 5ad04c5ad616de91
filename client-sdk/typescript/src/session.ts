import { create, toBinary } from "@bufbuild/protobuf";
import { createClient } from "@connectrpc/connect";

import { Connection, type Endpoint } from "./endpoint.js";
import {
  ClientMessageSchema,
  Monitor,
  type ClientMessage,
  type ServerMessage,
} from "./gen/resmon/v1/monitor_pb.js";
import { Pass, type Outgoing, type Program } from "./pass.js";

const BATCH_BYTES = 1 << 20;

const sessions = new Set<Session>();

/** One `Monitor.Run` call, and the passes that the daemon asks for on it. */
export class Session {
  readonly passes = new Map<number, Pass>();

  readonly #connection: Connection;
  #batches: ClientMessage[][] = [];
  #lastBatchBytes = 0;
  #wake: (() => void) | undefined;
  #closed = false;

  /** See `Pass` for `retract`. */
  constructor(
    endpoint: Endpoint,
    private readonly program: Program,
    private readonly retract: () => void,
  ) {
    this.#connection = new Connection(endpoint);
  }

  /** Never waits. Encodes at once, so that a value of the wrong type throws at the user's line. */
  send(outgoing: Outgoing): void {
    const message = create(ClientMessageSchema, outgoing);
    const bytes = toBinary(ClientMessageSchema, message).length;
    const last = this.#batches.at(-1);
    this.#lastBatchBytes += bytes;
    if (last && this.#lastBatchBytes <= BATCH_BYTES) {
      last.push(message);
    } else {
      this.#batches.push([message]);
      this.#lastBatchBytes = bytes;
    }
    this.#wake?.();
  }

  /** Plays the program's part, and yields every message until the daemon closes the stream. */
  async *follow(): AsyncGenerator<ServerMessage["kind"]> {
    if (sessions.add(this).size === 1) process.on("beforeExit", Session.#onStall);
    try {
      const monitor = createClient(Monitor, this.#connection.transport);
      for await (const { messages } of monitor.run(this.#requests())) {
        for (const message of messages) {
          this.#dispatch(message);
          yield message.kind;
        }
        // See `#onStall`. Any other listener, such as a test runner's, would take it for the end.
        if (process.listenerCount("beforeExit") === 1) this.#connection.socket?.unref();
      }
    } catch (error) {
      throw this.#connection.explain(error);
    } finally {
      this.#close();
    }
  }

  /**
   * The socket lets go of the event loop after each response, so this is called whenever nothing
   * else holds it. Only the daemon can then move a program on, even one with a pending promise.
   */
  static #onStall(this: void): void {
    for (const session of sessions) {
      session.#connection.socket?.ref();
      for (const pass of session.passes.values()) if (pass.state === "running") pass.stalled();
    }
  }

  #dispatch({ kind }: ServerMessage): void {
    if (kind.case === "startPass") {
      const pass = new Pass(kind.value, (message) => this.send(message), this.retract);
      this.passes.set(kind.value.pass, pass);
      pass.execute(this.program);
    } else if (kind.case === "answer") {
      this.passes.get(kind.value.pass)?.answer(kind.value);
    } else if (kind.case === "stopPass") {
      this.passes.get(kind.value.pass)?.stop();
    }
  }

  async *#requests(): AsyncGenerator<{ messages: ClientMessage[] }> {
    while (!this.#closed) {
      const messages = this.#batches.shift();
      if (messages) yield { messages };
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }

  #close(): void {
    for (const pass of this.passes.values()) pass.stop();
    sessions.delete(this);
    if (sessions.size === 0) process.off("beforeExit", Session.#onStall);
    this.#closed = true;
    this.#wake?.();
    this.#connection.close();
  }
}
