/**
 * The scheduler's decisions, with no I/O, no clock and no promise. The shell drives it in turns:
 *
 * 1. `step` with the events that have arrived.
 * 2. If it `needsCommit`: `step` with the claims that the store has read, and write what `ready` gives.
 * 3. `advance` with the outcome, and carry out the effects that this gives.
 *
 * No event comes between `ready` and `advance`. So nothing is started and nobody is told before its cause is on disk.
 * An exception, or a row that the store refuses, fails the run that it belongs to and no other.
 */
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal } from "@taskflow/sdk/states";
import type { RunRow } from "../store/rows.js";
import { Admission } from "./admission.js";
import { Creator } from "./creation.js";
import { type Acquire, Dispatcher } from "./dispatch/dispatcher.js";
import type { Line } from "./dispatch/lines.js";
import { PlaceWaiters } from "./limits/group-max-active.js";
import { Output } from "./output.js";
import { OutsideUpdates } from "./outside-updates.js";
import { Pacer } from "./pacer.js";
import { ask, operate, type Routine, Routines } from "./routines.js";
import type { CommandRequest } from "./run/commands.js";
import { type EditCommand, planEdit } from "./run/edits.js";
import type { Instance } from "./run/instance.js";
import { Run, type RunServices } from "./run/run.js";
import { targetOf } from "./run/target.js";
import type { CommitOutcome, Committed, Effect, Event, Facts, MachineOptions, NewRun, Ready, Reply } from "./types.js";
import { Watches } from "./watches.js";

/** Stands where a run's id would, for the routines that work for all runs. */
const NO_RUN = "";

export function noSuchRun(runId: string): TaskflowError {
  return new TaskflowError("not_found", `There is no run "${runId}". \`taskflow runs list\` shows the ids.`);
}

export class Machine {
  readonly #facts: { -readonly [Key in keyof Facts]: Facts[Key] };
  readonly #runs = new Map<string, Run>();
  /** The runs that it has let go since the last commit. If the store refuses one's last rows, it is taken back. */
  readonly #released = new Map<string, Run>();
  /** The requests for each run that is being taken over. */
  readonly #takingOver = new Map<string, CommandRequest[]>();
  readonly #services: RunServices;
  readonly #creator: Creator;
  readonly #updates: OutsideUpdates;
  /** Whether anything has happened since the last dispatch. */
  #hasNews = false;
  #isDraining = false;

  constructor(options: MachineOptions, facts: Facts) {
    const guard = (runId: string, work: () => void): void => this.#guard(runId, work);
    const broke = (runId: string, error: unknown): void => this.#fail(runId, error);
    this.#facts = { ...facts };
    const routines = new Routines(broke);
    this.#services = {
      options,
      routines,
      facts: this.#facts,
      output: new Output(),
      watches: new Watches(this.#facts),
      pacer: new Pacer(),
      placeWaiters: new PlaceWaiters(),
      admission: new Admission(options, guard),
      dispatcher: new Dispatcher(options.owner, this.#facts, {
        began: (instance) => this.#runOf(instance)?.attemptBegan(instance),
        ended: (instance, result, range) =>
          guard(instance.record.id, () => this.#runOf(instance)?.attemptEnded(instance, result, range)),
        broke,
      }),
      released: (run) => {
        this.#runs.delete(run.record.id);
        this.#released.set(run.record.id, run);
      },
    };
    this.#creator = new Creator(this.#services, (created, events) => {
      if (created.row.owner === null) return;
      const run = new Run(created, this.#services);
      this.#runs.set(run.record.id, run);
      guard(run.record.id, () => run.created(events));
    });
    this.#updates = new OutsideUpdates(this.#services, routines.group(NO_RUN));
    for (const routine of [this.#services.admission.run(), this.#creator.run()]) routines.group(NO_RUN).start(routine);
  }

  /** The runs that it owns, by id. */
  get runs(): ReadonlyMap<string, { readonly record: { row: Readonly<RunRow> }; readonly isOccupied: boolean }> {
    return this.#runs;
  }

  /** Whether it has a delivery that belongs to no run and is worth waiting for. */
  get isOccupied(): boolean {
    return this.#updates.mailbox.isBusy(!this.#services.options.adopts);
  }

  get lines(): readonly Line[] {
    return this.#services.dispatcher.lines.open();
  }

  get hasJobs(): boolean {
    return this.#services.dispatcher.hasJobs;
  }

  get needsJournals(): boolean {
    return this.#services.dispatcher.needsJournals;
  }

  /** Whether a task waits for something that another owner holds or wants. */
  get isContended(): boolean {
    return this.#services.dispatcher.claims.contended;
  }

  /** Whether a routine waits for a change to another run. */
  get isWatching(): boolean {
    return !this.#services.watches.isEmpty;
  }

  /** When it wants a `wake` event. */
  get nextTimer(): number {
    return Math.min(this.#services.routines.nextTimer, this.#services.dispatcher.claims.starts.wakeAt);
  }

  get needsCommit(): boolean {
    const { output, routines, dispatcher } = this.#services;
    if (output.hasWrites || routines.hasOperations || dispatcher.hasConcluded) return true;
    if (this.#isOverdue) return true;
    return this.#hasNews && (dispatcher.claims.mayBeOutdated || (!this.#isDraining && !dispatcher.lines.isEmpty));
  }

  /** Whether rows of `putLater` must be written now: no job will bring a commit, or something waits for them. */
  get #isOverdue(): boolean {
    const { output, routines, dispatcher } = this.#services;
    if (!output.hasLaterWrites) return false;
    return !dispatcher.hasJobs || this.#isDraining || routines.awaitsCommit || output.hasEffects;
  }

  /** Whether it needs another turn, even with no event. */
  get hasWork(): boolean {
    return this.#services.routines.awaitsCommit || this.#services.output.hasEffects || this.needsCommit;
  }

  step(events: readonly Event[], now: number): void {
    this.#facts.now = now;
    if (this.#services.dispatcher.claims.starts.takeAlarm() || events.length > 0) this.#hasNews = true;
    for (const event of events) this.#take(event);
    this.#hasNews = this.#services.routines.run(now) || this.#hasNews;
  }

  /** Reserves the attempts that may start, and gives all that is to be written. */
  ready(acquire: Acquire): Ready {
    const { output, routines, dispatcher } = this.#services;
    dispatcher.dispatch(output, this.#isDraining ? undefined : acquire);
    this.#hasNews = routines.run(this.#facts.now);
    if (output.hasWrites || this.#isOverdue) output.hasten();
    const { reserved, concluded } = dispatcher;
    return { ...output.rows(), operations: routines.operations(), reserved, concluded };
  }

  /** `committed` is what an "ok" commit wrote, with the runs that it created. */
  advance(outcome: CommitOutcome, committed: Committed, now: number): Effect[] {
    const { output, routines, dispatcher } = this.#services;
    let effects: Effect[] = [];
    this.#facts.now = now;
    if (outcome.type === "ok") {
      if (this.#released.size > 0) this.#released.clear();
      const starts = dispatcher.committed().map((job): Effect => ({ type: "start", job }));
      effects = [...starts, ...output.committed(), ...routines.committed(outcome.results)];
      this.#observe(committed);
    } else {
      this.#hasNews = true;
      dispatcher.revoke();
    }
    if (outcome.type === "refused") {
      output.discard(outcome.runId);
      routines.refuse(outcome.runId, outcome.error);
      const released = this.#released.get(outcome.runId);
      if (released) this.#runs.set(outcome.runId, released);
      this.#runs.get(outcome.runId)?.fail(outcome.error);
    }
    this.step([], now);
    return effects;
  }

  #take(event: Event): void {
    const { routines, dispatcher, admission, watches } = this.#services;
    switch (event.type) {
      case "ended":
        return dispatcher.ended(event.job, event.index, event.result);
      case "noted":
        return dispatcher.noted(event.job, event.index, event.notes);
      case "answer":
        return routines.answer(event.question, event.reply);
      case "create":
        return void routines.group(NO_RUN).start(this.#creator.check(event));
      case "adopt":
        return this.#request(event.runId, event);
      case "command":
        if (!("preview" in event.command) || !event.command.preview) return this.#request(event.runId, event);
        return void routines.group(NO_RUN).start(this.#preview(event.runId, event.command, event.request));
      case "updates":
        return void routines.group(NO_RUN).start(this.#updates.take());
      case "claims": {
        const before = JSON.stringify([...this.#facts.pools, ...(this.#facts.rates ?? [])]);
        dispatcher.claims.setOthers(event.claims);
        dispatcher.claims.starts.setOthers(event.starts);
        if (before === JSON.stringify([...event.pools, ...event.rates])) return;
        [this.#facts.pools, this.#facts.rates] = [event.pools, event.rates];
        return dispatcher.lines.resort();
      }
      case "settings":
        this.#facts.baseUrl = event.baseUrl;
        // A run may have changed under an id that this machine has only now learnt of.
        if ([...event.formerDags].some(([id, present]) => this.#facts.formerDags.get(id) !== present))
          watches.anythingChanged();
        this.#facts.formerDags = event.formerDags;
        if (this.#facts.current?.hash === event.current?.hash) return;
        this.#facts.current = event.current;
        admission.check();
        return dispatcher.lines.resort();
      case "elsewhere":
        if (!event.runs) watches.anythingChanged();
        for (const run of event.runs ?? []) watches.runChanged(run);
        this.#services.placeWaiters.wake();
        return admission.check();
      case "lag":
        for (const [runId, run] of this.#runs) this.#guard(runId, () => run.catchUp() && admission.check());
        return;
      case "drain":
        this.#isDraining = true;
        admission.isOpen = false;
        return;
      case "leave":
        this.#services.pacer.isLeaving = true;
        return;
      case "successor":
        for (const [runId, run] of this.#runs) this.#guard(runId, () => run.handOver());
        return;
      case "wake":
        return;
    }
  }

  #request(runId: string, request: CommandRequest): void {
    const [run, waiting] = [this.#runs.get(runId), this.#takingOver.get(runId)];
    if (run) run.enqueue(request);
    else if (waiting) waiting.push(request);
    else {
      this.#takingOver.set(runId, [request]);
      this.#services.routines.group(runId).start(this.#takeOver(runId));
    }
  }

  *#takeOver(runId: string): Routine {
    const requests = this.#takingOver.get(runId)!;
    let reply: Reply = { value: undefined };
    try {
      const { row: seen, plan, config } = yield* storedRun(runId);
      const takenBack = this.#runs.get(runId);
      if (takenBack) return requests.forEach((request) => takenBack.enqueue(request));
      const row = yield* operate("takeOver", runId, seen.build);
      if (row) {
        const run = new Run({ row, plan, config }, this.#services);
        this.#runs.set(runId, run);
        return run.takenOver(requests);
      }
    } catch (error) {
      reply = { error };
    } finally {
      this.#takingOver.delete(runId);
    }
    for (const { request } of requests) this.#services.output.afterCommit({ type: "reply", request, reply });
  }

  /** What an edit would do. It only reads, so it needs no ownership. */
  *#preview(runId: string, command: EditCommand, request: number): Routine {
    let reply: Reply;
    try {
      const run = yield* storedRun(runId);
      const target = yield* targetOf(run, command, this.#facts);
      reply = { value: (yield* planEdit(run, target, command, this.#services.options.slice)).result };
    } catch (error) {
      reply = { error };
    }
    this.#services.output.afterCommit({ type: "reply", request, reply });
  }

  /** Wakes what waits for the rows that this machine has just written. */
  #observe({ runs, instances }: Committed): void {
    const { watches, admission } = this.#services;
    if (runs.some((run) => run.ended_at !== null)) {
      admission.check();
      this.#services.placeWaiters.wake();
    }
    if (watches.isEmpty) return;
    for (const run of runs) watches.runChanged(run);
    for (const { run_id, task_id, map_key, state } of instances) {
      const run = map_key === "" && isFinal(state) ? this.#runs.get(run_id) : undefined;
      if (run) watches.taskEnded(run.record.row, task_id);
    }
  }

  #runOf({ record }: Instance): Run | undefined {
    const run = this.#runs.get(record.id);
    return run?.record === record ? run : undefined;
  }

  #guard(runId: string, work: () => unknown): void {
    try {
      work();
    } catch (error) {
      this.#fail(runId, error);
    }
  }

  #fail(runId: string, error: unknown): void {
    if (runId === NO_RUN) throw error;
    this.#runs.get(runId)?.fail(error);
  }
}

function* storedRun(runId: string): Routine<NewRun> {
  const row = yield* ask("run", runId);
  if (!row) throw noSuchRun(runId);
  return { row, ...(yield* ask("builtDag", row.build, row.dag_id)) };
}
