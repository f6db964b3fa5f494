/** One run that this machine owns: its phase, and how it moves from one to another. */
import { errorInfo, TaskflowError } from "@taskflow/sdk/errors";
import { isFinal } from "@taskflow/sdk/states";
import { createRunGraph } from "../../graph/graph.js";
import type { RunGraph } from "../../graph/types.js";
import type { AttemptResult } from "../../runners/types.js";
import type { EditStepRow, OutboxRow, RunRow } from "../../store/rows.js";
import type { Admission } from "../admission.js";
import type { ReadyRange } from "../dispatch/range.js";
import type { Pacer } from "../pacer.js";
import type { Output } from "../output.js";
import { ask, type RoutineGroup, nextCommit, operate, type Routine, Signal } from "../routines.js";
import type { Facts, NewRun } from "../types.js";
import { cancelChildren } from "./children.js";
import { type Commanded, Commands, type CommandRequest } from "./commands.js";
import { Deadlines } from "./deadlines.js";
import { applySteps, dropMarks } from "./edit-steps.js";
import { NO_CHANGE } from "./edits.js";
import { endingOf } from "./ending.js";
import { Execution, type ExecutionServices, type Finished } from "./execution.js";
import { type FailedItem, releaseUpdates } from "./group-items.js";
import { History } from "./history.js";
import type { Instance } from "./instance.js";
import { adoptRemaining, concludeInterrupted } from "./interruptions.js";
import { staleLate } from "./late-staleness.js";
import { Mailbox } from "./mailbox.js";
import { outboxRows, runNotices } from "./notices.js";
import { RunRecord, startedRow } from "./record.js";
import { WaitReasons } from "./wait-reasons.js";

export interface RunServices extends ExecutionServices {
  facts: Facts;
  output: Output;
  admission: Admission;
  pacer: Pacer;
  /** Hears that the machine no longer owns the run. */
  released(run: Run): void;
}

type Phase =
  /** It has no rows yet, and waits to be admitted. */
  | { name: "new" }
  /** Its rows are the truth, and it has no graph: it has ended, or is being taken over or rewritten. */
  | { name: "stored" }
  | { name: "executing"; execution: Execution }
  /** Something of it has thrown or been refused, so its memory is not trusted. */
  | { name: "broken" }
  /** It is being left to another server. */
  | { name: "handing over" };

export class Run implements Commanded {
  readonly record: RunRecord;
  #phase: Phase = { name: "new" };
  /** The instances whose attempts a runner has. They outlive an execution. */
  readonly running = new Set<Instance>();
  readonly #attemptEnded = new Signal();
  /** The routines of commands and deliveries. */
  readonly #routines: RoutineGroup;
  readonly deadlines: Deadlines;
  #reasons: WaitReasons | undefined;
  readonly #commands: Commands;
  #mailbox: Mailbox | undefined;
  /** The steps of an edit that an earlier owner did not finish. */
  #steps: EditStepRow[] = [];
  /** How the run had ended before a command opened it again. If nothing runs and it ends alike, nobody is told again. */
  #endedAs: Pick<RunRow, "state" | "ended_at"> | undefined;
  /** How often it has broken since its last command. */
  #faults = 0;

  constructor(
    run: NewRun,
    private readonly services: RunServices,
  ) {
    this.record = new RunRecord(run, services.output, services.facts, (event) => this.#send(event));
    this.#routines = services.routines.group(run.row.run_id);
    this.deadlines = new Deadlines(this.record, services.routines.group(run.row.run_id));
    this.#commands = new Commands(this, this.#routines, services.options.slice);
  }

  /** Whether a command is under way, or a delivery that is worth waiting for. A server leaves more to its successor. */
  get isOccupied(): boolean {
    return this.#commands.isServing || this.#mailbox?.isBusy(!this.services.options.adopts) === true;
  }

  get execution(): Execution | undefined {
    return this.#phase.name === "executing" ? this.#phase.execution : undefined;
  }

  /** Goes on with a run that this machine has just created, with these events. */
  created(events: readonly OutboxRow[]): void {
    this.record.seq = events.length;
    for (const event of events) this.#send(event);
    if (this.record.row.state === "running") this.#execute();
    else this.#awaitAdmission();
  }

  /** Goes on with a run that this machine has just taken over, and serves the requests that it was taken for. */
  takenOver(requests: CommandRequest[]): void {
    this.#phase = { name: "stored" };
    this.#commands.serveAfter(this.#recover(), requests);
  }

  enqueue(request: CommandRequest): void {
    this.#commands.enqueue(request);
  }

  /** Starts a queued run that has room. */
  admit(): void {
    const { record } = this;
    if (this.#phase.name === "handing over") return;
    Object.assign(record.row, startedRow(record.row, record.plan, record.facts.now));
    record.announce();
    this.#endedAs = undefined;
    if (this.#phase.name === "new") return this.#execute();
    this.#armDeadlines();
    this.execution?.release();
  }

  attemptBegan(instance: Instance): void {
    this.running.add(instance);
  }

  attemptEnded(instance: Instance, result: AttemptResult, range?: ReadyRange): void {
    if (!range) this.record.output.remove("leftOfInstance", instance.row);
    this.running.delete(instance);
    this.#attemptEnded.raise();
    if (this.#phase.name === "broken") return;
    instance.conclude(result);
    this.execution?.proceedWith(instance, range);
  }

  /** Stores what may lag. Returns whether a task has a new reason to wait. */
  catchUp(): boolean {
    if (this.#phase.name === "broken" || this.#phase.name === "handing over") return false;
    const hasNews = (this.#reasons ??= new WaitReasons(this.record)).update(this.execution?.ranges ?? []);
    if (this.record.touched) this.record.save();
    return hasNews;
  }

  /** Leaves the run to another server, unless something of it is under way here. */
  handOver(): void {
    const { row } = this.record;
    if (this.running.size > 0 || this.isOccupied || row.stopping !== null || isFinal(row.state)) return;
    this.#freeze();
    this.#phase = { name: "handing over" };
    this.#routines.stop();
    this.deadlines.reset();
    this.#commands.close();
    this.#routines.start(this.#letGo());
  }

  /** Its rows are stored first, since a commit that is repeated must not overwrite what the next owner wrote. */
  *#letGo(): Routine {
    this.record.save();
    yield* nextCommit();
    yield* operate("letGo", this.record.id);
    // Whoever sent these sends them again, to the next owner.
    this.#commands.answerAll(() => ({ value: undefined }));
    this.services.released(this);
  }

  /** Fails the run with this cause, and leaves every other alone. */
  fail(cause: unknown): void {
    const { record, services } = this;
    this.#freeze();
    this.#phase = { name: "broken" };
    this.#routines.stop();
    this.deadlines.reset();
    services.admission.withdraw(this);
    services.dispatcher.keepJournals(record.id);
    this.#mailbox = undefined;
    const { message } = errorInfo(cause);
    const error = new TaskflowError("failed", `The scheduler could not go on with the run ${record.id}: ${message}`);
    // An adoption has succeeded all the same, since this machine ends the run.
    this.#commands.answerAll((command) => (command ? { error } : { value: NO_CHANGE }));
    services.output.afterCommit({ type: "warn", message: error.message });
    // A second fault may come from rows that were still to be written. A third must come from its events, which
    // `#recordFailure` then gives up, and a fourth from its own row, so nothing can be recorded.
    if (++this.#faults < 4) return this.#commands.serveAfter(this.#recordFailure(error));
    services.dispatcher.releaseJournals(record.id);
    services.released(this);
  }

  *#recordFailure(cause: TaskflowError): Routine {
    const { record } = this;
    const { now } = record.facts;
    if (this.#faults === 1) yield* adoptRemaining(record, this.running, this.services);
    yield* this.abandon(() => true);
    const error = { name: "SchedulerError", message: cause.message };
    const notices = runNotices(record, "failed", error, record.row.state === "running" ? record.row.started_at : null);
    const events = (seq: number): OutboxRow[] => outboxRows(record.row, seq, notices, now);
    const row = yield* operate("failRun", record.id, error, now, this.#faults < 3 ? events : undefined);
    this.services.dispatcher.releaseJournals(record.id);
    Object.assign(record, yield* ask("builtDag", row.build, row.dag_id));
    Object.assign(record.row, row);
    record.save();
    this.#phase = { name: "stored" };
    yield* this.#recover();
    // The mark's sender has had the error. If the store refused its rows, each later command would break on them too.
    this.#steps = dropMarks(record, this.#steps);
  }

  /** Takes up what the store says is left to do. */
  *#recover(): Routine {
    const { record } = this;
    const { row } = record;
    const { events, seq, steps, recovered, left, isOutdated } = yield* ask("inheritance", record.id);
    record.seq = seq;
    yield* record.readGroupRows();
    this.#steps = steps;
    for (const event of events) this.#send(event);
    if (isFinal(row.state)) return left.forEach((each) => record.output.remove("leftOfInstance", each));
    record.output.remove("waitsOfRun", { run_id: record.id });
    // Its last owner had been given room for it, and died before starting it.
    if (row.state === "running" && (row.started_at === null || row.deadline === 0))
      Object.assign(row, { state: "queued", deadline: null });
    record.save();
    if (row.started_at !== null) yield* concludeInterrupted(record, { recovered, left }, this.services);
    if (isOutdated) yield* this.#commands.spread();
  }

  /** Drops the graph and finishes earlier edits, so that the rows are the truth. `load` undoes it. */
  *unload(): Routine {
    this.#freeze();
    // The rows must show how the attempts end that an earlier command has aborted.
    yield* this.abandon(() => false);
    yield* applySteps(this.record, this.#steps.splice(0));
  }

  /** Sets `#endedAs`, before a command opens the run again. */
  rememberEnding(): void {
    const { state, ended_at } = this.record.row;
    if (isFinal(state)) this.#endedAs = { state, ended_at };
  }

  forgetFaults(): void {
    this.#faults = 0;
  }

  /** Aborts the running attempts that pass `test`, and waits until every aborted attempt has gone. */
  *abandon(test: (instance: Instance) => boolean): Routine {
    for (const instance of this.running) if (test(instance)) instance.abandon();
    while ([...this.running].some(({ attempt }) => attempt!.abandonedAt !== undefined))
      yield* this.#attemptEnded.wait();
  }

  /** Winds the run down: everything is cancelled, except the teardowns whose setups ran. */
  stop(why: "cancelled" | "timeout"): void {
    const { record } = this;
    if (record.row.stopping !== null) return;
    record.row.stopping = why;
    record.save();
    this.#routines.start(cancelChildren(record));
    if (this.#phase.name === "new") this.#execute();
    else this.execution?.windDown();
  }

  #freeze(): void {
    this.execution?.drop();
    this.#reasons?.update([]);
    this.#phase = { name: "stored" };
  }

  #newGraph(): RunGraph {
    const { plan, row, id } = this.record;
    const { slice, keptCharacters } = this.services.options;
    return createRunGraph(plan, row.params, { steps: slice, characters: keptCharacters, runId: id });
  }

  /** Gives a run that has not ended a graph from its rows, unless it has one. */
  *load(): Routine {
    if (this.#phase.name !== "stored" || isFinal(this.record.row.state)) return;
    yield* applySteps(this.record, this.#steps.splice(0));
    const [graph, history] = [this.#newGraph(), new History(this.record)];
    yield* history.load(graph, this.running, this.services.options.slice);
    this.record.save();
    this.#execute(graph, history);
    while (this.execution?.isWorking) yield* nextCommit();
  }

  /** Without arguments, it executes a run that has no rows yet. */
  #execute(graph: RunGraph = this.#newGraph(), history: History = new History(this.record)): void {
    const { record, services } = this;
    const { row } = record;
    record.heldUpdates?.regroup();
    const execution: Execution = new Execution(
      record,
      graph,
      history,
      services,
      (finished) => this.#finish(execution, finished),
      (items) => this.#retry(items),
    );
    this.#phase = { name: "executing", execution };
    this.#armDeadlines();
    execution.start(row.stopping === null && (row.state !== "running" || !services.options.executes));
    if (row.state === "queued" && row.stopping === null) execution.routines.start(this.#askForRoom(execution));
  }

  #retry(items: readonly FailedItem[]): boolean {
    if (this.#commands.isServing) return false;
    this.#commands.serveAfter(this.#commands.retry(items));
    return true;
  }

  /** A run whose graph finishes from its rows alone needs no room, and is not started again. */
  *#askForRoom(execution: Execution): Routine {
    yield* execution.firstWork.wait();
    this.#awaitAdmission();
  }

  #awaitAdmission(): void {
    this.#armDeadlines();
    this.services.admission.request(this);
  }

  #armDeadlines(): void {
    this.deadlines.reset();
    if (!this.services.options.executes) return;
    const onTimeout = (): void => (this.services.options.suspendsTimeouts ? undefined : this.stop("timeout"));
    this.deadlines.arm(onTimeout);
  }

  *#finish(execution: Execution, finished: Finished): Routine {
    const { record } = this;
    if (this.running.size > 0) yield* this.abandon(() => true);
    execution.releasePlaces();
    // The owner that began to wind the run down may have died before it could do this.
    if (record.row.stopping !== null) yield* cancelChildren(record);
    if (record.heldUpdates?.collect()) yield* releaseUpdates(record);
    yield* execution.history.dropUnreported(this.services.options.slice);
    const stored = yield* staleLate(record, execution.graph, this.services.options.slice);
    const { state, result, error } = yield* endingOf(record, execution.graph, finished, stored);
    if (this.deadlines.hasPassedSla) yield* this.deadlines.checkPassedSlas();
    const unchanged = !execution.hadWork && this.#endedAs?.state === state ? this.#endedAs : undefined;
    this.#endedAs = undefined;
    this.#freeze();
    this.deadlines.reset();
    const { row } = record;
    const hasRun = row.state === "running";
    row.state = state;
    row.result = result ?? null;
    row.error = error ? JSON.stringify(error) : null;
    row.ended_at = unchanged?.ended_at ?? record.facts.now;
    row.stopping = null;
    if (unchanged) record.save();
    else record.announce(error, hasRun);
    this.releaseIfDone();
  }

  #send(event: OutboxRow): void {
    this.openMailbox().send(event);
  }

  openMailbox(): Mailbox {
    const { pacer } = this.services;
    return (this.#mailbox ??= new Mailbox(this.record, this.#routines, pacer, () => this.releaseIfDone()));
  }

  /** Lets go of a run that has ended and has nothing left to deliver. */
  releaseIfDone(): void {
    const { record } = this;
    if (!isFinal(record.row.state) || this.#commands.isServing || this.#mailbox?.isEmpty === false) return;
    record.row.owner = null;
    record.save();
    this.services.released(this);
  }
}
