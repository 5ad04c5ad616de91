/**
 * Notices promises that a program forgot to await. They may have resources left to declare, and
 * those would look dropped.
 */

import { promiseHooks } from "node:v8";

import { isUsers, positionIn, shorten, traceAbove, type Trace } from "./source.js";

// Enough to get past Node's own hook, and `catch` calling `then`.
const FRAMES = 4;
const PLUMBING = /node:internal\/promise_hooks|at Promise\.(then|catch|finally) \(<anonymous>/;

/** The promises that one execution of a program has made, and that have not settled. */
export class Unsettled {
  readonly traces = new Map<Promise<unknown>, Trace>();

  /**
   * `FILE:LINE` of one that will go on to run the user's code: an async function of theirs, or a
   * `then`. A library's own, and a bare timer that lost a race, may stay.
   */
  forgotten(): string | undefined {
    for (const { stack } of this.traces.values()) {
      const frames = String(stack).split("\n").slice(1);
      const { file, line } = positionIn(frames.find((frame) => !PLUMBING.test(frame)) ?? "");
      if (isUsers(file)) return `${shorten(file)}:${line}`;
    }
    return undefined;
  }
}

/** Records each new promise with whichever execution is current. Returns a function to stop. */
export function trackPromises(current: () => Unsettled | undefined): () => void {
  // A promise may be settled from outside the execution that made it.
  const owners = new WeakMap<Promise<unknown>, Unsettled>();
  function init(promise: Promise<unknown>): void {
    const owner = current();
    if (!owner) return;
    owners.set(promise, owner);
    owner.traces.set(promise, traceAbove(init, FRAMES));
  }
  const settled = (promise: Promise<unknown>) => void owners.get(promise)?.traces.delete(promise);
  return promiseHooks.createHook({ init, settled }) as () => void;
}
