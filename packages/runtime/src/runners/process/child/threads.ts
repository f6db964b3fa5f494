/** Gets what worker threads print, such as pino's transports, into the log of the attempt that caused it. */
import { syncBuiltinESMExports } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import threads, { type Worker } from "node:worker_threads";
import { runningScope, sole } from "../../../worker/scope.js";
import type { Output } from "./output.js";

/** All in milliseconds. A thread is at rest once it has worked for less than `AT_REST` during a `LOOK`. */
const LOOK = 3;
const AT_REST = 0.3;
const LONGEST_WAIT = 3000;

/** What `thread-stream`, which carries pino's transports, hangs on its thread. It buffers on this side. */
interface Streaming {
  stream?: { deref?(): { ready?: boolean; destroyed?: boolean; flushSync?(): void } | undefined };
}

export class Threads {
  readonly #live = new Set<Worker & Streaming>();

  /** @param onStart Gets the function that the thread's starter called. */
  constructor(output: Output, onStart: (thread: Worker, wrapper: Function) => void) {
    const construct = (Base: typeof Worker, args: unknown[], Target: Function): Worker => {
      // A thread can write to the descriptors unseen.
      output.announceAll = true;
      const scope = runningScope();
      if (scope) output.announce(scope);
      const thread = Reflect.construct(Base, args, Target) as Worker;
      this.#live.add(thread.once("exit", () => this.#live.delete(thread)));
      for (const name of ["stdout", "stderr"] as const) {
        // Node would pass the thread's console on in the scope that started it, even once that has ended.
        if ((args[1] as Record<string, unknown> | undefined)?.[name]) continue;
        thread[name].unpipe(process[name]);
        thread[name].on("data", (data: Buffer) => output.write(sole.scope ?? runningScope(), data)).resume();
      }
      onStart(thread, construct);
      return thread;
    };
    Object.assign(threads, { Worker: new Proxy(threads.Worker, { construct }) });
    syncBuiltinESMExports();
  }

  /** Resolves once each thread has printed what it was given. Gives `undefined` if there is none. */
  settled(): Promise<void> | undefined {
    return this.#live.size === 0 ? undefined : this.#settle();
  }

  async #settle(): Promise<void> {
    const giveUpAt = performance.now() + LONGEST_WAIT;
    for (const thread of this.#live) {
      for (let rests = 0; rests < 2 && this.#live.has(thread);) {
        // One that never rests is not waited for again.
        if (performance.now() > giveUpAt) return void this.#live.delete(thread);
        const isFlushed = flush(thread);
        const start = thread.performance.eventLoopUtilization();
        await sleep(LOOK);
        const { active, idle } = thread.performance.eventLoopUtilization(start);
        rests = isFlushed && idle > 0 && active < AT_REST ? rests + 1 : 0;
      }
    }
  }
}

/** Returns false while the thread's stream has yet to open. */
function flush({ stream: reference }: Streaming): boolean {
  const stream = reference?.deref?.();
  if (!stream || stream.destroyed) return true;
  if (!stream.ready) return false;
  try {
    stream.flushSync?.();
  } catch {
    // A stream that has ended or broken has nothing more to print.
  }
  return true;
}
