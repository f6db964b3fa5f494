import { setTimeout as sleep } from "node:timers/promises";
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal } from "@taskflow/sdk/states";
import type { RunRow } from "../store/rows.js";
import { reapDeadOwners, storedRun } from "./adoption.js";
import { Assembly, type EngineOptions } from "./assembly.js";
import type { Created } from "./creator.js";
import { lostOwnership } from "./limits.js";
import { registerOwner } from "./owner.js";
import { sendCommand } from "./routing.js";
import type { Command, CommandResult, Committed, RunRequest, SchedulerStore } from "./types.js";

const LAST_COMMIT_TIMEOUT = 5000;

interface Waiter {
  resolve(row: RunRow): void;
  reject(error: unknown): void;
}

/** Executes runs durably. `startScheduler` makes one for a project. */
export class Scheduler {
  #engine!: Assembly;
  readonly #listeners = new Set<(rows: Committed) => void>();
  readonly #waiters = new Map<string, Waiter[]>();
  #closing: Promise<void> | undefined;
  #resolveStopped!: (failure: unknown) => void;
  /** Resolves when the scheduler has stopped: with the error if it could not go on, and otherwise `undefined`. */
  readonly stopped: Promise<unknown> = new Promise((resolve) => (this.#resolveStopped = resolve));

  private constructor() {}

  static async start(store: SchedulerStore, options: EngineOptions): Promise<Scheduler> {
    const scheduler = new Scheduler();
    const failed = (error: unknown): void => void scheduler.#close(error);
    const owner = await registerOwner(store.db, store.project?.home, options.kind, () => failed(lostOwnership()));
    const onCapacity = (): void => scheduler.#engine?.dispatcher.poke();
    const executor = await options.createExecutor({ ownerId: owner.id, onCapacity });
    const engine = new Assembly(store, owner, executor, options, {
      committed: (rows) => scheduler.#committed(rows),
      storeChanged: () => scheduler.#lookForEnded(scheduler.#waiters.keys()),
      failed,
    });
    scheduler.#engine = engine;
    try {
      await Promise.all([engine.readSettings(), reapDeadOwners(engine), engine.limits.refresh(store.db)]);
    } catch (error) {
      await scheduler.#close(error);
      throw error;
    }
    if (options.kind === "serve") engine.upkeep.tick();
    return scheduler;
  }

  /** Creates a run, and resolves once it is on disk. Wrong params, or a pool that does not exist, create none. */
  trigger(request: RunRequest): Promise<Created> {
    return this.#engine.creator.create(request);
  }

  /** Creates runs in this order and in one commit, or none of them. */
  triggerAll(requests: readonly RunRequest[]): Promise<Created[]> {
    return this.#engine.creator.createAll(requests);
  }

  /** Rejects as `trigger` would for the request's DAG and params, but creates no run. */
  async checkParams(request: RunRequest): Promise<void> {
    await this.#engine.creator.requests.resolve(request);
  }

  /** Has a worker load a DAG's code, for a run that is about to be triggered. */
  warm(build: string, dagId: string): void {
    this.#engine.executor.call(build, "parseParams", { dagId, params: [] }).catch(() => {});
  }

  /** Applies a command to any run of the store, through its owner if another process has it. */
  command(runId: string, command: Command): Promise<CommandResult> {
    return sendCommand(this.#engine, runId, command);
  }

  /** Resolves once the run's end is on disk, whoever owns it. Rejects if this scheduler stops first. */
  finished(runId: string): Promise<RunRow> {
    return new Promise((resolve, reject) => {
      if (this.#closing) return void this.stopped.then((failure) => reject(failure ?? stoppedError()));
      this.#waiters.set(runId, [...(this.#waiters.get(runId) ?? []), { resolve, reject }]);
      if (!this.#executes(runId)) this.#lookForEnded([runId]).catch(reject);
    });
  }

  /** Calls `listener` after each of this scheduler's commits. Returns a function that removes it. */
  onCommit(listener: (rows: Committed) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** The runs that this scheduler owns. Under `run`, these include the runs that its own has triggered. */
  get runIds(): string[] {
    return [...this.#engine.runs.keys()];
  }

  owns(runId: string): boolean {
    return this.#engine.runs.has(runId);
  }

  /** Whether only a timer, or somebody else, can make anything happen. */
  get idle(): boolean {
    const { loop, dispatcher, creator, awaited } = this.#engine;
    return loop.idle && dispatcher.jobs === 0 && awaited === 0 && creator.requests.open === 0;
  }

  /**
   * With `drain`, starts no more attempts, and first waits for the running ones and for the outbox; a `run` scheduler
   * first finishes its runs, and an `edit` one those that it cancelled. Without, kills the running attempts, which
   * count as interrupted. The second may follow the first.
   */
  async stop({ drain }: { drain: boolean }): Promise<void> {
    const engine = this.#engine;
    const hasWork = (): boolean =>
      engine.kind !== "serve" &&
      [...engine.runs.values()].some(
        ({ row }) => !isFinal(row.state) && (engine.kind === "run" || row.stopping !== null),
      );
    if (engine.kind === "serve") engine.dispatcher.paused = true;
    while (drain && !this.#closing && (!this.idle || !engine.outbox.empty || hasWork()))
      await sleep(engine.loop.idle ? 5 : 0);
    await this.#close(undefined);
  }

  #close(failure: unknown): Promise<void> {
    const engine = this.#engine;
    const close = async (): Promise<void> => {
      engine.closing = engine.dispatcher.paused = true;
      if (failure !== undefined) engine.end(failure);
      await engine.executor.close();
      // Records how the killed attempts ended. If that fails, the next owner learns it from the executor's journals.
      const recorded = engine.loop.exclusive(async () => {}).then(() => engine.executor.forget(engine.owner.id));
      await Promise.race([recorded.catch(() => {}), sleep(LAST_COMMIT_TIMEOUT, null, { ref: false })]);
      engine.end(failure ?? stoppedError());
      await engine.owner.leave().catch(() => {});
      for (const { reject } of [...this.#waiters.values()].flat()) reject(failure ?? stoppedError());
      this.#resolveStopped(failure);
    };
    return (this.#closing ??= close());
  }

  #committed(rows: Committed): void {
    for (const listener of this.#listeners) listener(rows);
    for (const row of rows.runs) this.#tellIfEnded(row);
  }

  async #lookForEnded(runIds: Iterable<string>): Promise<void> {
    for (const runId of runIds) if (!this.#executes(runId)) this.#tellIfEnded(await storedRun(this.#engine, runId));
  }

  /** Whether the run's end is still to come in one of this scheduler's commits. */
  #executes(runId: string): boolean {
    const own = this.#engine.runs.get(runId);
    return own !== undefined && !isFinal(own.row.state);
  }

  #tellIfEnded(row: RunRow): void {
    if (!isFinal(row.state)) return;
    for (const { resolve } of this.#waiters.get(row.run_id) ?? []) resolve({ ...row });
    this.#waiters.delete(row.run_id);
  }
}

function stoppedError(): TaskflowError {
  return new TaskflowError(
    "conflict",
    "The scheduler has stopped. `taskflow resume` or `taskflow serve` continues its runs.",
  );
}
