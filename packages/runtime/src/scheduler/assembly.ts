/** Puts the parts of one scheduler together, and ties them to its commits. */
import { messageOf } from "@taskflow/sdk/errors";
import type { Executor, ExecutorContext } from "../runners/types.js";
import type { Transaction } from "../store/database.js";
import { Admission } from "./admission.js";
import { systemClock, type Clock } from "./clock.js";
import { Creator } from "./creator.js";
import { Dispatcher } from "./dispatcher.js";
import { STEP_RETRY_DELAY, type Engine } from "./engine.js";
import { Limits } from "./limits.js";
import type { LiveRun } from "./live-run.js";
import { Loop } from "./loop.js";
import { Outbox } from "./outbox.js";
import type { Owner } from "./owner.js";
import type { Committed, SchedulerKind, SchedulerStore } from "./types.js";
import { Upkeep } from "./upkeep.js";
import { Watches } from "./watches.js";

const DEFAULT_BASE_URL = "http://127.0.0.1:8080";
/** How long a command lets commits fail before it gives up, in milliseconds. A server never does. */
const PATIENCE = { sqlite: 2000, postgres: 120_000 };
const WARNING_INTERVAL = 10_000;

export interface EngineOptions {
  kind: SchedulerKind;
  createExecutor(context: ExecutorContext): Executor | Promise<Executor>;
  /** Default: the system's. */
  clock?: Clock | undefined;
  /** Hears of trouble that the scheduler works around, such as a database that is away. Default: `console.error`. */
  warn?: ((message: string) => void) | undefined;
  /** Runs when another process may have changed the store. */
  storeChanged?: (() => Promise<void>) | undefined;
}

export interface EngineObserver {
  committed(rows: Committed): void;
  failed(error: unknown): void;
  storeChanged(): Promise<void>;
}

export class Assembly implements Engine {
  readonly kind: SchedulerKind;
  readonly clock: Clock;
  readonly runs = new Map<string, LiveRun>();
  readonly loop: Loop;
  readonly limits: Limits;
  readonly dispatcher: Dispatcher;
  readonly outbox: Outbox = new Outbox(this);
  readonly admission: Admission = new Admission(this);
  readonly creator: Creator = new Creator(this);
  readonly watches: Watches = new Watches(this);
  readonly upkeep: Upkeep;
  baseUrl: string = DEFAULT_BASE_URL;
  /** How many results of `later` have yet to be acted on. */
  awaited = 0;
  /** Set before the executor closes, which makes its calls fail through no fault of their runs. */
  closing = false;
  readonly #timers = new Set<() => void>();
  #claimsVersion: number | undefined;
  #warning = { message: "", at: 0 };
  #ended = false;

  constructor(
    readonly store: SchedulerStore,
    readonly owner: Owner,
    readonly executor: Executor,
    private readonly options: EngineOptions,
    private readonly observer: EngineObserver,
  ) {
    this.kind = options.kind;
    this.clock = options.clock ?? systemClock;
    this.limits = new Limits(owner.id);
    this.dispatcher = new Dispatcher(this);
    this.loop = new Loop(store.db, this.kind === "serve" ? Infinity : PATIENCE[store.db.dialect.name], {
      wantsCommit: () => this.dispatcher.stale,
      prepare: (tx) => this.#prepare(tx),
      reserve: () => this.dispatcher.dispatch(),
      aborted: (error) => {
        this.dispatcher.revoke();
        this.#warn(`Cannot write to the store, and will try again: ${messageOf(error)}`);
      },
      committed: (rows) => this.#committed(rows),
      failed: (error) => observer.failed(error),
    });
    this.upkeep = new Upkeep(this, () => this.readSettings());
  }

  async readSettings(): Promise<void> {
    const row = await this.store.db.get<{ value: string }>("SELECT value FROM settings WHERE name = 'base_url'");
    this.baseUrl = row?.value ?? DEFAULT_BASE_URL;
    await Promise.all([this.options.storeChanged?.(), this.observer.storeChanged()]);
  }

  async #prepare(tx: Transaction): Promise<void> {
    const version = this.store.db.foreignVersion();
    if (version !== this.#claimsVersion) await this.limits.refresh(tx);
    this.#claimsVersion = version;
  }

  #committed(rows: Committed): void {
    this.dispatcher.start();
    if (this.limits.contended && !this.#ended) this.upkeep.watchClaims(this.#claimsVersion!);
    this.watches.committed(rows);
    if (rows.runs.some((run) => run.ended_at !== null)) this.admission.check();
    this.observer.committed(rows);
  }

  timer(time: number, action: () => void): () => void {
    const stop = this.clock.at(time, () => this.loop.post(() => this.#timers.delete(stop) && action()));
    this.#timers.add(stop);
    return () => {
      this.#timers.delete(stop);
      stop();
    };
  }

  later<T>(work: Promise<T>, action: (value: T) => void): void {
    this.awaited++;
    void work.then((value) => {
      if (this.closing) return;
      this.loop.post(() => {
        this.awaited--;
        action(value);
      });
    });
  }

  insist(step: () => Promise<void>): void {
    this.loop.exclusive(step).catch((error: unknown) => {
      this.#warn(messageOf(error));
      if (!this.#ended) this.timer(this.clock.now() + STEP_RETRY_DELAY, () => this.insist(step));
    });
  }

  background(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.#warn(messageOf(error)));
  }

  #warn(message: string): void {
    if (this.#ended || (message === this.#warning.message && Date.now() - this.#warning.at < WARNING_INTERVAL)) return;
    this.#warning = { message, at: Date.now() };
    (this.options.warn ?? console.error)(message);
  }

  /** Stops every timer and commits nothing more. */
  end(reason: unknown): void {
    this.#ended = true;
    this.upkeep.stop();
    for (const stop of this.#timers) stop();
    this.#timers.clear();
    this.loop.end(reason);
  }
}
