import { LONGEST_TIMEOUT } from "@taskflow/sdk/duration";
import { messageOf, type ErrorInfo } from "@taskflow/sdk/errors";
import { errorText } from "../../worker/errors.js";
import { stoppedOutcome, type Stop } from "../../worker/outcome.js";
import { monotonicNow, SAME_PARAMS, SLOW_MS, type FromWorker } from "./protocol.js";
import { unstarted } from "../recovered.js";
import { MemoryWatch } from "./memory-watch.js";
import type { Settings } from "./options.js";
import type { AttemptResult, Job, JobListener, Notes, Outcome } from "../types.js";
import { INTERRUPTED, type Tenant, type WorkerProcess } from "./worker-process.js";

/** How long after a job's start its later attempts may start. */
const START_WINDOW_MS = 20;
/** A used process that does not begin a job within this time is blocked by what an earlier attempt left running. */
const LONGEST_WAKE_MS = 3000;
/** A shared process gives up a stopped attempt after the grace. If it has not this much later, it is blocked. */
const SHARED_PATIENCE_MS = 3000;
/** A job that is loading code is slow only after this long, as another process would have to load it too. */
const SLOW_LOAD_MS = 1000;
const STORE_POLL_MS = 100;

/** The attempt that has started and not ended. */
interface Current {
  index: number;
  at: number;
  loading: boolean;
  stop?: Stop;
}

/** Follows one job on a worker process: its deadline, its timeouts and its end. */
export class RunningJob implements Tenant {
  /** Of the attempts that have ended, in milliseconds. */
  cpuTime = 0;
  private readonly aborted = new Set<number>();
  private readonly reported: boolean[] = [];
  /** Results that wait for their process to be gone. */
  private readonly withheld = new Map<number, AttemptResult>();
  private unreported: number;
  /** Attempts before this one have ended in the worker. */
  private finished = 0;
  /** Attempts from this one on will never start. */
  private limit: number;
  private current: Current | undefined;
  /** When it began or, if it follows another job, at the latest would. */
  private since: number;
  /** Whether the job has outlasted its window, after which it is watched closely. */
  private overdue = false;
  private dead = false;
  /** Watches the attempt at `index`, if that has a `memory` and outlasts the window. */
  private memory: { index: number; watch: MemoryWatch } | undefined;
  /** The last notes that the worker sent. */
  private latest: { index: number; notes: Notes | undefined } | undefined;
  private timer: NodeJS.Timeout | undefined;

  /** @param onDone Comes just before the last attempt is reported. */
  constructor(
    readonly serial: number,
    private readonly job: Job,
    private readonly listener: JobListener,
    private readonly place: {
      worker: WorkerProcess;
      shared: boolean;
      follows: boolean;
      settings: Settings;
      readJournal(): void;
      onDone(): void;
    },
  ) {
    this.unreported = this.limit = job.attempts.length;
    this.since = monotonicNow() + (place.follows ? START_WINDOW_MS : 0);
  }

  /** `announced` is the job's line in the journal, or why it has none. */
  start(announced: string | ErrorInfo): void {
    const { worker, shared, follows } = this.place;
    const { attempts, baseUrl } = this.job;
    if (follows && typeof announced !== "string") {
      // The job before it must not be killed. The next process meets the same fault, and reports it.
      worker.spoiled = true;
      return void setImmediate(() => this.giveBack(0));
    }
    const runs = this.job.runs.map((run) => {
      const isRepeat = run.params === worker.lastParams;
      worker.lastParams = run.params;
      return isRepeat ? { ...run, params: SAME_PARAMS } : run;
    });
    const startBy = this.since + START_WINDOW_MS;
    this.overdue = shared;
    try {
      if (typeof announced !== "string") throw new Error(announced.message);
      if (!follows) worker.journal.trimTo(announced);
      if (shared) worker.gatherWrites();
      worker.send({ type: "job", job: this.serial, startBy, follows, shared, runs, attempts, baseUrl });
    } catch (error) {
      worker.proven = false;
      return worker.kill({ name: "Error", message: messageOf(error) });
    }
    if (shared) this.watch();
    else {
      // A scheduler that was busy reads the pipe first, which spares it the same results in the journal.
      const close = (): unknown => setImmediate(() => this.unreported > 0 && !this.dead && this.closeWindow(startBy));
      this.timer = setTimeout(close, (follows ? 2 : 1) * START_WINDOW_MS + 1);
    }
  }

  /** Whether the job keeps its process long enough that more processes would help. */
  isSlow(): boolean {
    // A job that only waits for its log to be stored gains nothing from more processes.
    if (this.finished >= this.limit) return false;
    return monotonicNow() - this.since > (this.current?.loading ? SLOW_LOAD_MS : SLOW_MS);
  }

  /** Whether it is a job of quick attempts that is on time. One with `memory` is not, as its kill could come late. */
  get endsSoon(): boolean {
    const { attempts } = this.job;
    return !this.overdue && attempts.length > 1 && attempts.every(({ memory }) => memory === undefined);
  }

  /** Whether its attempt has said that it loads its DAG, and not yet that it has. */
  get isAwaitingCode(): boolean {
    return this.current?.loading === true;
  }

  get isLoading(): boolean {
    return this.current?.loading ?? !this.place.worker.proven;
  }

  abort(index: number): void {
    this.aborted.add(index);
    this.watch();
  }

  onMessage(message: FromWorker): void {
    if (!("job" in message) || message.job !== this.serial || this.unreported === 0) return;
    if (message.type === "closed") {
      if (!this.place.shared) this.place.worker.pace = message.pace;
      // The journal may tell of this before the channel says that the process is spoiled.
      if (message.next === 0 && !this.place.follows) this.place.worker.spoiled = true;
      return this.giveBack(message.next);
    }
    const { index } = message;
    if (index < this.finished || index >= this.limit) return;
    if (message.type === "started") this.started(index, message.at, message.loading);
    else if (message.type === "noted") this.noted(index, message.notes);
    else this.ended(message);
  }

  onDeath(error: ErrorInfo): void {
    this.dead = true;
    this.place.readJournal();
    clearTimeout(this.timer);
    // With nothing to blame, a process that has never worked fails the first attempt, or the job would come back for ever.
    const blameless = this.place.worker.proven || error.name === INTERRUPTED;
    // An attempt that is still loading its DAG's file has not begun.
    if (error.name === INTERRUPTED && this.current?.loading && !this.current.stop) this.current = undefined;
    const culprit = this.current ?? (blameless ? undefined : { index: 0, at: Date.now(), loading: false });
    for (const [index, result] of this.withheld) this.report(index, result);
    if (culprit) this.blame(culprit, error);
    this.giveBack(culprit ? culprit.index + 1 : this.finished);
  }

  private started(index: number, at: number, loading: boolean): void {
    const same = this.current?.index === index ? this.current : undefined;
    // The journal may repeat the start of a load that the channel has since reported to be over.
    if (same && (loading || !same.loading)) return;
    if (same?.loading) this.since = monotonicNow();
    this.current = { ...same, index, at, loading };
    this.watch();
  }

  private noted(index: number, notes: Notes | undefined): void {
    this.latest = { index, notes };
    if (notes && (this.overdue || notes.called)) this.listener.noted(index, notes);
  }

  private ended({ index, result, closes, spoiled }: Extract<FromWorker, { type: "ended" }>): void {
    const { worker, shared } = this.place;
    this.finished = index + 1;
    this.cpuTime += result.usage?.cpuTime ?? 0;
    worker.proven = true;
    if (this.current && this.current.index <= index) this.current = undefined;
    if (this.overdue) clearTimeout(this.timer);
    if (spoiled) worker.spoiled = true;
    if (spoiled && !shared && !this.dead) {
      this.withheld.set(index, result);
      return worker.kill();
    }
    const flushed = closes === undefined ? undefined : worker.collector.flushed(closes);
    if (flushed) void flushed.then(() => this.report(index, result));
    else this.report(index, result);
  }

  private closeWindow(startBy: number): void {
    if (monotonicNow() <= startBy) {
      this.timer = setTimeout(() => this.closeWindow(startBy), 1);
      return;
    }
    this.place.readJournal();
    this.overdue = true;
    if (this.unreported === 0) return;
    // The first attempt starts however late the worker wakes.
    const isWaking = !this.current && this.finished === 0 && !this.place.follows;
    this.giveBack(isWaking ? 1 : this.current ? this.current.index + 1 : this.finished);
    if (isWaking && this.place.worker.proven && monotonicNow() > startBy + LONGEST_WAKE_MS) {
      const message = "The process was blocked by something that an earlier task left running.";
      this.place.worker.kill({ name: INTERRUPTED, message });
    } else if (isWaking) this.timer = setTimeout(() => this.closeWindow(startBy), START_WINDOW_MS);
    if (this.latest && this.latest.index === this.current?.index) this.noted(this.current.index, this.latest.notes);
    this.watch();
  }

  /** Acts on an abort of the running attempt, or waits for its timeout. */
  private watch(): void {
    const { current } = this;
    if (!this.overdue || current?.stop || this.dead || this.unreported === 0) return;
    if (!current) {
      // An attempt that blocks a shared process from its start is known only to the journal.
      const wait = this.aborted.size > 0 ? STORE_POLL_MS : this.job.attempts[0]!.timeout;
      if (this.place.shared && this.finished === 0 && wait !== undefined) this.watchAgain(wait);
      return;
    }
    clearTimeout(this.timer);
    if (this.aborted.has(current.index)) return this.stop(current, {});
    const { timeout, memory } = this.job.attempts[current.index]!;
    const { worker } = this.place;
    if (memory !== undefined && this.memory?.index !== current.index) {
      this.memory?.watch.stop();
      const onExcess = (error: ErrorInfo): unknown => this.current?.index === current.index && worker.kill(error);
      this.memory = { index: current.index, watch: new MemoryWatch(worker.pid!, memory, onExcess) };
    }
    if (timeout === undefined || this.place.settings.inspection) return;
    // Loading the code is not the task's time, but it must not hang.
    const allowed = current.loading ? Math.max(timeout, this.place.settings.callTimeout) : timeout;
    // A result that waits for the store is not lost to the timeout.
    const left = Math.max(current.at + allowed - Date.now(), this.place.worker.waitsForStore ? STORE_POLL_MS : 0);
    if (left <= 0) this.stop(current, { timeout });
    else this.watchAgain(left);
  }

  private watchAgain(delay: number): void {
    const look = (): void => {
      this.place.readJournal();
      this.watch();
    };
    clearTimeout(this.timer);
    this.timer = setTimeout(look, Math.min(delay, LONGEST_TIMEOUT));
  }

  private stop(current: Current, stop: Stop): void {
    const { worker, shared, settings } = this.place;
    current.stop = stop;
    worker.send({ type: "stop", job: this.serial, index: current.index, stop });
    const { taskId } = this.job.attempts[current.index]!;
    const message = `The shared process was killed, because it was blocked when "${taskId}" had to stop.`;
    const grace = settings.killGrace + (shared ? SHARED_PATIENCE_MS : 0);
    this.timer = setTimeout(
      () => setImmediate(() => this.current?.stop && worker.kill({ name: INTERRUPTED, message })),
      grace,
    );
  }

  private blame({ index, at, stop }: Current, error: ErrorInfo): void {
    const { collector } = this.place.worker;
    let outcome: Outcome = { type: "failed", error };
    if (stop ?? this.aborted.has(index)) outcome = stoppedOutcome(stop ?? {});
    else if (error.name === INTERRUPTED) outcome = { type: "interrupted", message: error.message };
    const { run, taskId, mapIndex, attempt } = this.job.attempts[index]!;
    const notes = this.latest?.index === index ? this.latest.notes : undefined;
    const text = collector.takeStray() + (outcome.type === "failed" ? errorText(outcome.error) : "");
    const log = { runId: this.job.runs[run]!.runId, taskId, mapIndex, attempt };
    const logged = text === "" ? Promise.resolve() : collector.append(log, Buffer.from(text));
    void logged.then(() => this.report(index, { outcome, startedAt: at, endedAt: Date.now(), notes }));
  }

  private giveBack(from: number): void {
    const until = this.limit;
    this.limit = Math.min(until, from);
    if (this.current && this.current.index >= from) this.current = undefined;
    for (let index = from; index < until; index++) this.report(index, unstarted());
  }

  private report(index: number, result: AttemptResult): void {
    if (this.reported[index]) return;
    this.reported[index] = true;
    if (this.memory?.index === index) {
      const { watch } = this.memory;
      watch.stop();
      result.usage = { ...result.usage, peakMemory: Math.max(watch.peak, result.usage?.peakMemory ?? 0) };
    }
    if (--this.unreported === 0) {
      clearTimeout(this.timer);
      this.place.onDone();
    }
    this.listener.ended(index, result);
  }
}
