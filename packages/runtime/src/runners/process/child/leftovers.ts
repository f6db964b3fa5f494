/**
 * Keeps what one task leaves in a warm process from harming another. A process refuses another task while the last one's
 * own timers, servers or threads live on, or after it has replaced a built-in or filled the memory. What packages leave,
 * such as a pool's idle timer, is meant to be shared; the supervisor hears whenever such code runs beside an attempt.
 */
import { createHook, executionAsyncResource } from "node:async_hooks";
import { syncBuiltinESMExports } from "node:module";
import { Server } from "node:net";
import { totalmem } from "node:os";
import timers, { type TimerOptions } from "node:timers";
import waits from "node:timers/promises";
import { getHeapStatistics } from "node:v8";
import type { Worker } from "node:worker_threads";
import { isOwnFrame } from "../../../worker/errors.js";
import { runningScope, sole } from "../../../worker/scope.js";
import { builtIns } from "./environment.js";
import { before } from "./output.js";
import { send } from "./pipes.js";

/** The share of the heap's limit, or of the machine's memory, that a task may find in use. */
const MOST_INHERITED = 1 / 8;
/** The same for a task's `memory`, beyond what a process holds once it has loaded its code. */
const MOST_OF_LIMIT = 1 / 20;

/** Holds the frame that started something. */
interface Origin {
  stack?: string;
}

/** Something that a task started. It has no `origin` if that does not matter. */
interface Started {
  isAlive(): boolean;
  origin: Origin | undefined;
}

export class Leftovers {
  /** Names the task whose attempt ran last. */
  #task: string | undefined;
  #started: Started[] = [];
  /** The waits of `node:timers/promises` that have not ended. Each is there by its `origin`. */
  readonly #waits = new Set<Origin>();
  #pruneAt = 64;
  #isRecording = false;
  #isReporting = false;
  #builtIns: unknown[] = [];
  #hasReplacedBuiltIn = false;
  #loadedMemory = Infinity;
  readonly #machineMemory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  readonly #reporter = leftoverReporter();

  constructor() {
    for (const name of ["setTimeout", "setInterval"] as const) {
      const apply = (start: Function, _self: unknown, args: unknown[]): NodeJS.Timeout => {
        const timer = Reflect.apply(start, undefined, args) as NodeJS.Timeout & { _destroyed: boolean };
        this.#record(() => !timer._destroyed && timer.hasRef(), apply);
        return timer;
      };
      const watched = new Proxy(timers[name], { apply });
      for (const holder of [globalThis, timers]) Reflect.set(holder, name, watched);
    }
    this.#watchWaits("setTimeout", (wait: Promise<unknown>, onEnd) => wait.finally(onEnd));
    this.#watchWaits("setInterval", async function* (ticks: AsyncIterable<unknown>, onEnd) {
      try {
        yield* ticks;
      } finally {
        onEnd();
      }
    });
    syncBuiltinESMExports();
    const { listen } = Server.prototype;
    const record = (server: Server): void => this.#record(() => server.listening);
    Server.prototype.listen = function (this: Server, ...args: unknown[]) {
      record(this);
      return Reflect.apply(listen, this, args) as Server;
    };
    before(process, ["umask"], ([mask]) => void (this.#hasReplacedBuiltIn ||= this.#isRecording && mask !== undefined));
  }

  noteThread(thread: Worker, wrapper: Function): void {
    this.#record(() => thread.threadId >= 0, wrapper);
  }

  /** Whether an attempt of this task, with this `memory`, would find the process as good as new. */
  admits(task: string, memory: number | undefined): boolean {
    if (this.#task === undefined) return true;
    if (memory !== undefined && process.memoryUsage.rss() - this.#loadedMemory > memory * MOST_OF_LIMIT) return false;
    if (task === this.#task) return true;
    if (this.#hasReplacedBuiltIn || this.#started.some((each) => each.isAlive() && isUsers(each.origin))) return false;
    if ([...this.#waits].some(isUsers)) return false;
    this.#started = [];
    this.#waits.clear();
    const { used_heap_size, heap_size_limit, external_memory } = getHeapStatistics();
    return used_heap_size < heap_size_limit * MOST_INHERITED && external_memory < this.#machineMemory * MOST_INHERITED;
  }

  /** Comes once the task's code has loaded, since what a module starts as it loads is every task's. */
  begin(task: string): void {
    if (this.#task === undefined) this.#loadedMemory = process.memoryUsage.rss();
    this.#task = task;
    this.#isRecording = true;
    this.#builtIns = builtIns();
  }

  end(): void {
    if (!this.#isRecording) return;
    this.#isRecording = false;
    this.#hasReplacedBuiltIn ||= builtIns().some((each, at) => each !== this.#builtIns[at]);
    // A process whose tasks have waited for something may hold code that runs later. The others are spared the hook.
    if (this.#isReporting) return;
    this.#isReporting = this.#started.length > 0 || process.getActiveResourcesInfo().includes("Timeout");
    if (this.#isReporting) this.#reporter.enable();
  }

  /** `follow` gives what stands in for the result of that function, and calls `onEnd` once the wait is over. */
  #watchWaits<Wait>(name: "setTimeout" | "setInterval", follow: (wait: Wait, onEnd: () => void) => Wait): void {
    const apply = (start: Function, _self: unknown, args: [unknown, unknown, TimerOptions?]): Wait => {
      const wait = Reflect.apply(start, undefined, args) as Wait;
      if (!this.#isRecording || args[2]?.ref === false) return wait;
      const origin = callerOf(apply);
      this.#waits.add(origin);
      return follow(wait, () => this.#waits.delete(origin));
    };
    Reflect.set(waits, name, new Proxy(waits[name], { apply }));
  }

  /** `wrapper` is the function that the starter called. */
  #record(isAlive: () => boolean, wrapper?: Function): void {
    if (!this.#isRecording) return;
    const origin = wrapper && callerOf(wrapper);
    if (this.#started.push({ isAlive, origin }) < this.#pruneAt) return;
    this.#started = this.#started.filter((each) => each.isAlive());
    this.#pruneAt = 2 * this.#started.length + 64;
  }
}

function callerOf(wrapper: Function): Origin {
  const origin: Origin = {};
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 1;
  Error.captureStackTrace(origin, wrapper);
  Error.stackTraceLimit = limit;
  return origin;
}

/** Whether the project's own code started it, and not a package, Node or Taskflow. */
function isUsers(origin: Origin | undefined): boolean {
  const frame = origin?.stack?.split("\n")[1] ?? "";
  return !/(?:node_modules|package-copies)\/|[ (]node:/.test(frame) && !isOwnFrame(frame);
}

/** Tells the supervisor when a timer or a promise of an ended scope runs while another attempt has the process. */
function leftoverReporter(): { enable(): void } {
  let running: number | undefined;
  return createHook({
    before(id) {
      // Between its end and its report, the attempt that has the process is no leftover of its own.
      if (running !== undefined || !sole.scope || sole.scope.ended || !runningScope()?.ended) return;
      // A pooled socket's events may be the running attempt's own.
      const resource = executionAsyncResource();
      if (!(resource instanceof Promise || ("hasRef" in resource && "_destroyed" in resource))) return;
      running = id;
      send({ type: "leftover", isRunning: true });
    },
    after(id) {
      if (running !== id) return;
      running = undefined;
      send({ type: "leftover", isRunning: false });
    },
  });
}
