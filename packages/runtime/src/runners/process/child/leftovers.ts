/**
 * Keeps what one task leaves in a warm process from harming another. A process refuses another task while the last one's
 * own timers, servers or threads live on, or after it has replaced a built-in or filled the memory. What packages leave,
 * such as a pool's idle timer, is meant to be shared; the supervisor hears whenever such code runs beside an attempt.
 */
import { createHook, executionAsyncResource } from "node:async_hooks";
import { Server } from "node:net";
import { totalmem } from "node:os";
import timers from "node:timers";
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

/** Something that a task started. `origin` has the stack of who did, unless that does not matter. */
interface Started {
  isAlive(): boolean;
  origin: { stack?: string } | undefined;
}

export class Leftovers {
  /** Names the task whose attempt ran last. */
  #task: string | undefined;
  #started: Started[] = [];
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
      Object.assign(globalThis, { [name]: new Proxy(timers[name], { apply }) });
    }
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
    if (this.#hasReplacedBuiltIn || this.#started.some((each) => each.isAlive() && isUsers(each))) return false;
    this.#started = [];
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

  /** `wrapper` is the function that the starter called. */
  #record(isAlive: () => boolean, wrapper?: Function): void {
    if (!this.#isRecording) return;
    const origin = wrapper && {};
    if (origin) {
      const limit = Error.stackTraceLimit;
      Error.stackTraceLimit = 1;
      Error.captureStackTrace(origin, wrapper);
      Error.stackTraceLimit = limit;
    }
    if (this.#started.push({ isAlive, origin }) < this.#pruneAt) return;
    this.#started = this.#started.filter((each) => each.isAlive());
    this.#pruneAt = 2 * this.#started.length + 64;
  }
}

/** Whether the project's own code started it, and not a package, Node or Taskflow. */
function isUsers({ origin }: Started): boolean {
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
