/** Puts a machine and its shell together, and takes them apart in order. */
import { isTaskflowError, messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { Sealed } from "@taskflow/sdk/sealed";
import { isFinal } from "@taskflow/sdk/states";
import { sleep, systemClock, systemTimers } from "../clock.js";
import { newId } from "../ids.js";
import type { Line } from "../machine/dispatch/lines.js";
import { Machine } from "../machine/machine.js";
import type { Command, CommandResult, Committed, Created, Facts, Ready, Settings } from "../machine/types.js";
import type { Caller, Runner } from "../runners/types.js";
import { hasUpdateEventsToTake } from "../store/asset-updates.js";
import { readFormerDags } from "../store/dag-history.js";
import { LEASE_LAPSED } from "../store/lease.js";
import { hasServer, type Owner, registerOwner } from "../store/owners.js";
import { isRefusal } from "../store/patience.js";
import type { RunRow } from "../store/rows.js";
import { readPoolSizes } from "../store/run-reads.js";
import { RunStore } from "../store/run-store.js";
import { readSetting } from "../store/settings.js";
import { Adopter, releaseDeadOwners } from "./adoption.js";
import { createAnswers } from "./answers.js";
import { childAnswers } from "./children.js";
import { Endings } from "./endings.js";
import { cannotReach, Loop, lostCommits, lostOwnership, RETRY_DELAY } from "./loop.js";
import { ParamsParser } from "./params.js";
import { Readers } from "./readers.js";
import { Router } from "./routing.js";
import { Triggers } from "./triggers.js";
import { type Environment, ROLES, type RunRequest, type SchedulerStore, type ShellOptions } from "./types.js";
import { Upkeep } from "./upkeep.js";
import { withoutRepeats } from "./warnings.js";

const DEFAULT_BASE_URL = "http://127.0.0.1:8080";
/** How long a command lets the store fail before it gives up, in milliseconds. A server never does. */
const PATIENCE = { sqlite: { run: 2000, edit: 2000 }, postgres: { run: Infinity, edit: 120_000 } };
/** A loop that has got no commit through for this long is stalled. */
const STALLED_AFTER = 5000;
const SUCCESSOR_POLL = 100;
const LAST_COMMIT_TIMEOUT = 5000;

const SYSTEM: Environment = {
  clock: systemClock,
  timers: systemTimers,
  newId,
  register: ({ db, project }, kind, onLost) => registerOwner(db, project?.home, kind, onLost),
  slice: 1000,
  keptCharacters: 16 << 20,
};

async function readSettings({ db, builds }: SchedulerStore): Promise<Settings> {
  // A current build that this release cannot read must not stop the runs of one that it can.
  const current = await builds.current().catch((error) => (isTaskflowError(error) ? undefined : Promise.reject(error)));
  const formerDags = await readFormerDags(db);
  return { current, formerDags, baseUrl: (await readSetting(db, "base_url")) ?? DEFAULT_BASE_URL };
}

/** Executes runs durably. `startScheduler` makes one for a project. */
export class Scheduler {
  /** May give a `span` to each attempt that is about to be recorded as running. */
  onReserving: ((ready: Ready) => void) | undefined;
  readonly #machine: Machine;
  readonly #loop: Loop;
  readonly #triggers: Triggers;
  readonly #router: Router;
  readonly #adopter: Adopter;
  readonly #readers: Readers;
  readonly #upkeep: Upkeep;
  readonly #endings: Endings;
  #resealing: Promise<unknown> = Promise.resolve();
  readonly #patience: number;
  readonly #listeners = new Set<(rows: Committed) => void>();
  readonly #warn: (message: string) => void;
  /** Set while a `run` scheduler takes over the deliveries that earlier processes left. */
  #adopting: Promise<unknown> | undefined;
  #closing: Promise<void> | undefined;
  #resolveStopped!: (failure: unknown) => void;
  /** Resolves when the scheduler has stopped: with the error if it could not go on, and otherwise `undefined`. */
  readonly stopped: Promise<unknown> = new Promise((resolve) => (this.#resolveStopped = resolve));

  static async start(store: SchedulerStore, options: ShellOptions): Promise<Scheduler> {
    const environment = { ...SYSTEM, ...options.environment };
    let scheduler: Scheduler | undefined;
    const owner = await environment.register(
      store,
      options.kind,
      () => scheduler && void scheduler.#close(lostOwnership()),
    );
    const onCapacity = (): void => scheduler && scheduler.#loop.post({ type: "wake" });
    const { runner, caller } = await options.connect({ ownerId: owner.id, lease: owner.lease, onCapacity });
    try {
      const [settings, pools] = await Promise.all([
        readSettings(store),
        readPoolSizes(store.db),
        releaseDeadOwners(store, owner, runner),
        options.storeChanged?.(),
      ]);
      const facts = { ...settings, pools, now: environment.clock.now() };
      return (scheduler = new Scheduler(store, options, environment, owner, runner, caller, facts));
    } catch (error) {
      await runner.close();
      await owner.leave(true).catch(() => {});
      throw error;
    }
  }

  private constructor(
    private readonly store: SchedulerStore,
    private readonly options: ShellOptions,
    private readonly environment: Environment,
    private readonly owner: Owner,
    private readonly runner: Runner,
    private readonly caller: Caller,
    facts: Facts,
  ) {
    const { db } = store;
    const { clock, timers, slice } = environment;
    const settings = { ...environment, ...ROLES[options.kind], owner: owner.id };
    const patience = (this.#patience = options.kind === "serve" ? Infinity : PATIENCE[db.dialect.name][options.kind]);
    const warn = (this.#warn = withoutRepeats(timers, (message) => {
      if (!this.#loop.hasEnded) (options.warn ?? console.error)(message);
    }));
    const release = (): Promise<void> => releaseDeadOwners(store, owner, runner);
    const persist = <T>(work: () => Promise<T>): Promise<T> => this.#persist(work);
    const slicing = { size: slice, pause: () => sleep(timers, 0) };
    const children = childAnswers(store, {
      create: (...args) => this.#triggers.createChild(...args),
      send: (...args) => this.command(...args),
      warn,
    });
    const takesOrphans = settings.adopts || !settings.executes;
    this.#readers = new Readers({ db, send: (...args) => this.command(...args), takesOrphans, persist, warn });
    const tellReaders = async (): Promise<void> => void this.tellReaders();
    const real = createAnswers(store, caller, slicing, {
      ...children,
      tellReaders,
      withDefaults: (...args) => this.#triggers.params.withDefaults(...args),
    });
    const answers = { ...real, ...options.answers?.(real) };

    const machine = (this.#machine = new Machine(settings, facts));
    const runStore = new RunStore(db, owner.id, persist);
    const loop = (this.#loop = new Loop(
      { machine, store: runStore, runner, clock, timers, patience },
      {
        answer: ({ name, args }) => persist(() => Reflect.apply(answers[name], undefined, args) as Promise<unknown>),
        reserving: (ready) => this.onReserving?.(ready),
        committed: (rows) => this.#committed(rows),
        failed: (error) => void this.#close(error),
        warn,
      },
    ));
    const { lease } = owner;
    if (lease) {
      // A scheduler that cannot commit leaves its runs to one that can.
      lease.isDeserved = () => loop.stalledFor < lease.length;
      lease.onLapsed = () => warn(LEASE_LAPSED);
    }
    const owns = (runId: string): boolean => this.owns(runId);
    this.#triggers = new Triggers(store, loop, new ParamsParser(store, caller, timers), settings);
    this.#router = new Router({ db, loop, timers, owner: owner.id, owns, releaseDeadOwners: release, persist });
    this.#adopter = new Adopter(db, loop, warn);
    if (settings.executes && !settings.adopts) {
      const adopted = this.#adopter.adoptDeliveries().catch((error: unknown) => warn(messageOf(error)));
      this.#adopting = adopted.then(() => (this.#adopting = undefined));
    }
    this.#endings = new Endings(db, (runId) => owns(runId) && !isFinal(machine.runs.get(runId)!.record.row.state));
    const onStoreChange = [
      async () => loop.post({ type: "settings", ...(await readSettings(store)) }),
      async () => options.storeChanged?.(),
      () => this.#router.serveOthers(),
      () => this.#endings.look(),
      ...(settings.adopts ? [() => this.#adopter.adoptAll(), tellReaders, () => this.deliverUpdates()] : []),
    ];
    const checkCommits = async (): Promise<void> => {
      if (await runStore.hasLostCommits()) void this.#close(lostCommits());
    };
    const parts = { db, machine, loop, clock, timers, warn, releaseDeadOwners: release, checkCommits, onStoreChange };
    this.#upkeep = new Upkeep(parts, settings.adopts ? 0 : undefined);
  }

  /** Creates a run, and resolves once it is on disk. Wrong params, or a pool that does not exist, create none. */
  async trigger(request: RunRequest): Promise<Created> {
    return (await this.#triggers.create([request]))[0]!;
  }

  /** Creates runs in this order and in one commit, or none of them. */
  triggerAll(requests: readonly RunRequest[]): Promise<Created[]> {
    return this.#triggers.create(requests);
  }

  /** Rejects as `trigger` would for the request's DAG and params, but creates no run. */
  async checkParams(request: RunRequest): Promise<void> {
    await this.#triggers.params.resolve(request);
  }

  /** Has a worker load a DAG's code, for a run that is about to be triggered. */
  warm(build: string, dagId: string): void {
    this.caller.call(build, "parseParams", { dagId, params: [] }).catch(() => {});
  }

  /** Applies a command to any run of the store, through its owner if another process has it. */
  command(runId: string, command: Command): Promise<CommandResult> {
    return this.#router.send(runId, command);
  }

  /** Goes on with a run, unless a live process owns it. */
  async adopt(runId: string): Promise<void> {
    await this.#loop.request("adopt", { runId });
  }

  /** Makes stale all that follows the instances which a change to another run has outdated. */
  tellReaders(): Promise<void> {
    return this.#readers.tell();
  }

  /** Begins to tell the listeners of the updates from outside that no other scheduler has taken. A server does so by itself. */
  async deliverUpdates(): Promise<void> {
    if (!this.#adopter.isStopped && (await hasUpdateEventsToTake(this.store.db))) this.#loop.post({ type: "updates" });
  }

  /** Resolves once the run's end is on disk, whoever owns it. Rejects if this scheduler stops first. */
  finished(runId: string): Promise<RunRow> {
    return this.#endings.of(runId);
  }

  /** Calls `listener` after each of this scheduler's commits. Returns a function that removes it. */
  onCommit(listener: (rows: Committed) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Whether a drain would wait for one of its runs, for a command or for a delivery. */
  get hasWork(): boolean {
    const { adopts, executes } = ROLES[this.options.kind];
    for (const { isOccupied, record } of this.#machine.runs.values()) {
      const { state, stopping } = record.row;
      if (isOccupied || (!adopts && !isFinal(state) && (executes || stopping !== null))) return true;
    }
    return this.#machine.isOccupied;
  }

  /** The unfinished runs that this scheduler owns. Under `run`, these include the runs that its own has triggered. */
  get runIds(): string[] {
    return [...this.#machine.runs].flatMap(([runId, { record }]) => (isFinal(record.row.state) ? [] : runId));
  }

  owns(runId: string): boolean {
    return this.#machine.runs.has(runId);
  }

  /** Whether it has work, and has been unable to record any for some seconds. */
  get isStalled(): boolean {
    return this.#loop.stalledFor > STALLED_AFTER;
  }

  /** Whether it has begun to stop, after which a refusal says nothing about the run. */
  get isStopping(): boolean {
    return this.#closing !== undefined;
  }

  /** Whether only a timer, or somebody else, can make anything happen. */
  get idle(): boolean {
    return this.#loop.isIdle && this.isQuiet;
  }

  /** Whether it is idle, but for attempts that may be running. */
  get isQuiet(): boolean {
    return (
      this.#loop.isQuiet &&
      this.#triggers.open === 0 &&
      this.#router.serving === 0 &&
      !this.#adopting &&
      !this.#readers.isTelling
    );
  }

  /** The lines in which ready instances wait. */
  get lines(): readonly Line[] {
    return this.#machine.lines;
  }

  /** The row of a run that it owns. */
  rowOf(runId: string): Readonly<RunRow> | undefined {
    return this.#machine.runs.get(runId)?.record.row;
  }

  /** Stores now what `Upkeep` would at its next tick. */
  storeWhatLags(): void {
    this.#loop.post({ type: "lag" });
  }

  /**
   * With `drain`, first waits for the running attempts and for the deliveries that do not keep failing. A server starts
   * no more attempts meanwhile, a `run` scheduler finishes its runs, and an `edit` one those that it cancelled. Without
   * `drain`, kills the local attempts, which count as interrupted; those on remote workers go on. A stop without `drain`
   * may cut short one with it.
   */
  async stop({ drain }: { drain: boolean }): Promise<void> {
    if (drain) await this.drain();
    await this.#close(undefined);
  }

  /** The first half of a `stop` with `drain`. Runs can still be created, and a server leaves them to the next. */
  async drain(): Promise<void> {
    if (ROLES[this.options.kind].adopts && !this.#adopter.isStopped) {
      this.#startNoMore();
      void this.#keepHandingOver();
    }
    while (!this.#closing && (!this.idle || this.hasWork)) {
      if (this.#loop.isTurning) await this.#loop.rested();
      else {
        // Otherwise deliveries to a receiver that hangs could overlap for a day.
        if (!this.hasWork && !this.#machine.hasJobs && this.#adopting === undefined) this.#loop.post({ type: "leave" });
        await sleep(this.environment.timers, 5);
      }
    }
  }

  /** Once there is another server, it gets each run as soon as no attempt of that run is running here. */
  async #keepHandingOver(): Promise<void> {
    for (; !this.#closing; await sleep(this.environment.timers, SUCCESSOR_POLL)) {
      if (this.#machine.runs.size === 0) continue;
      if (await hasServer(this.store.db, this.owner.id).catch(() => false)) this.#loop.post({ type: "successor" });
    }
  }

  #startNoMore(): void {
    this.#adopter.isStopped = true;
    this.#loop.post({ type: "drain" });
  }

  #close(failure: unknown): Promise<void> {
    const loop = this.#loop;
    const close = async (): Promise<void> => {
      loop.dropsAnswers = true;
      this.#upkeep.stop();
      if (failure === undefined) this.#startNoMore();
      else loop.end(failure);
      await this.runner.close();
      // This records how the killed attempts ended. If it fails, the next owner learns that from the journals.
      await new Promise<void>((resolve) => {
        void loop.rested().then(this.environment.timers.after(LAST_COMMIT_TIMEOUT, resolve)).then(resolve);
      });
      const isRecorded = !loop.hasEnded && !loop.isTurning && !this.#machine.needsJournals;
      const reason = failure ?? stoppedError();
      loop.end(reason);
      const left = this.owner
        .leave(isRecorded)
        .then(() => (isRecorded ? this.runner.forget(this.owner.id) : undefined));
      await left.catch(() => {});
      await this.#resealing;
      this.#endings.fail(reason);
      this.#resolveStopped(failure);
    };
    return (this.#closing ??= close());
  }

  #committed(rows: Committed): void {
    for (const listener of this.#listeners) {
      try {
        listener(rows);
      } catch (error) {
        this.#warn(messageOf(error));
      }
    }
    for (const row of rows.runs) {
      this.#endings.tell(row);
      if (row.ended_at !== null && Sealed.isIn(row.params + (row.result ?? ""))) this.#reseal(row.run_id);
    }
  }

  /** A run that was under way during `rotateKey` has gone on storing the secret params that it had in memory. */
  #reseal(runId: string): void {
    this.#resealing = this.#resealing
      .then(() => this.store.secrets?.resealParams(runId))
      .catch((error: unknown) =>
        this.#warn(`The run ${runId} may keep secret params under a former key: ${messageOf(error)}`),
      );
  }

  /** Repeats work that is safe to repeat while the store is away. If that lasts too long, the scheduler stops. */
  async #persist<T>(work: () => Promise<T>): Promise<T> {
    const { timers } = this.environment;
    for (const giveUpAt = timers.now() + this.#patience; ; await sleep(timers, RETRY_DELAY)) {
      try {
        return await work();
      } catch (error) {
        if (isTaskflowError(error) || isRefusal(error) || this.#closing) throw error;
        if (timers.now() >= giveUpAt && !this.#loop.holdsWork) void this.#close(cannotReach(error));
        this.#warn(`Cannot reach the store, and will try again: ${messageOf(error)}`);
      }
    }
  }
}

function stoppedError(): TaskflowError {
  const message = "The scheduler has stopped. `taskflow resume` or `taskflow serve` continues its runs.";
  return new TaskflowError("conflict", message);
}
