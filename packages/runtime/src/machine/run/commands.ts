/** Serves the commands of one run, one at a time and in order. */
import { isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import { isFinal } from "@taskflow/sdk/states";
import { ask, type RoutineGroup, nextCommit, operate, type Routine } from "../routines.js";
import type { BuiltDag, Command, CommandResult, Reply } from "../types.js";
import { approve } from "./approvals.js";
import type { Deadlines } from "./deadlines.js";
import { droppedJobs } from "./dropped-jobs.js";
import { continuedTasks, rewrite, stepsOf } from "./edit-steps.js";
import { type Changes, type EditCommand, NO_CHANGE, planEdit, planSpread } from "./edits.js";
import type { Execution } from "./execution.js";
import type { FailedItem } from "./group-items.js";
import { countRetry, planRetry } from "./group-retries.js";
import { type Instance, outline } from "./instance.js";
import type { Mailbox } from "./mailbox.js";
import type { RunRecord } from "./record.js";
import { reopen, takeNamesOf } from "./reopening.js";
import { among } from "./selection.js";
import { targetOf } from "./target.js";

/** A command, or without one a request to go on with the run. */
export interface CommandRequest {
  request: number;
  command?: Command | undefined;
}

/** What a command can do to its run. `Run` implements it, and describes each member. */
export interface Commanded {
  readonly record: RunRecord;
  readonly execution: Execution | undefined;
  readonly running: ReadonlySet<Instance>;
  readonly deadlines: Deadlines;
  load(): Routine;
  unload(): Routine;
  abandon(test: (instance: Instance) => boolean): Routine;
  stop(why: "cancelled"): void;
  rememberEnding(): void;
  forgetFaults(): void;
  openMailbox(): Mailbox;
  releaseIfDone(): void;
}

export class Commands {
  /** The first is being served, if `isServing`. */
  readonly #requests: CommandRequest[] = [];
  #isServing = false;

  constructor(
    private readonly run: Commanded,
    private readonly routines: RoutineGroup,
    private readonly slice: number,
  ) {}

  get isServing(): boolean {
    return this.#isServing;
  }

  enqueue(request: CommandRequest): void {
    this.#requests.push(request);
    if (!this.#isServing) this.serveAfter(undefined);
  }

  /** Runs `first`, and then serves the requests that have arrived, and these. */
  serveAfter(first: Routine | undefined, requests: readonly CommandRequest[] = []): void {
    this.#requests.push(...requests);
    this.#isServing = true;
    this.routines.start(this.#serve(first));
  }

  /** From now on, requests wait for `answerAll`. The caller has stopped `routines`. */
  close(): void {
    this.#isServing = true;
  }

  /** Answers the waiting requests without serving them. */
  answerAll(reply: (command: Command | undefined) => Reply): void {
    for (const { request, command } of this.#requests.splice(0)) this.#reply(request, reply(command));
  }

  *#serve(first: Routine | undefined): Routine {
    if (first) yield* first;
    for (let next = this.#requests[0]; next; next = this.#requests[0]) {
      let reply: Reply;
      try {
        reply = { value: next.command ? yield* this.#apply(next.command) : NO_CHANGE };
      } catch (error) {
        if (!isTaskflowError(error)) throw error;
        reply = { error };
      }
      yield* this.run.load();
      // A reply that is buffered cannot be taken back, so it waits until the store has accepted the command's rows.
      yield* nextCommit();
      this.#requests.shift();
      this.#reply(next.request, reply);
    }
    this.#isServing = false;
    this.run.releaseIfDone();
  }

  *#apply(command: Command): Routine<CommandResult> {
    const { run } = this;
    const { record } = run;
    run.forgetFaults();
    if (command.type === "resend") return yield* this.#resend(command.eventId);
    if (command.type === "spread") {
      if (yield* ask("mustSpread", record.id)) yield* this.spread();
      return NO_CHANGE;
    }
    if (command.type === "approve") {
      yield* run.load();
      return yield* approve(record, run.execution, command, this.slice);
    }
    if (command.type !== "cancel") return yield* this.#edit(command);
    if (isFinal(record.row.state)) {
      const problem = `has already ended as ${record.row.state}, so there is nothing to cancel.`;
      throw new TaskflowError("conflict", `The run ${record.id} ${problem}`);
    }
    run.stop("cancelled");
    return NO_CHANGE;
  }

  *#edit(command: EditCommand): Routine<CommandResult> {
    const { run, slice } = this;
    const { record } = run;
    const rerunId = command.type === "mark" ? undefined : command.rerunId;
    if (rerunId !== undefined && !(yield* ask("awaitsRerun", rerunId, record.id))) return NO_CHANGE;
    const target = yield* targetOf(record, command, record.facts);

    const running = yield* this.#unload();
    const edit = yield* planEdit(record, target, command, slice);
    if (edit.isEmpty) return edit.result;
    const steps = yield* stepsOf(record, target.plan, command, edit, slice);
    if (isFinal(record.row.state)) yield* operate("keepOutcome", record.id);
    else yield* run.deadlines.checkPassedSlas();
    yield* this.#stopWork(running, edit, target, continuedTasks(record, target.plan, command, edit));
    run.rememberEnding();
    reopen(record, target, command);
    record.spentRetries.forget(edit.reset);
    yield* rewrite(record, steps, takeNamesOf(record, target));
    return edit.result;
  }

  /** Serves a `spread`, which neither opens the run again nor moves it. */
  *spread(): Routine {
    const { run, slice } = this;
    const { record } = run;
    const running = yield* this.#unload();
    yield* operate("beginSpreading", record.id);
    const changes = yield* planSpread(record, slice);
    if (changes.reset.length + changes.stale.length > 0) {
      const steps = yield* stepsOf(record, record.plan, { type: "spread" }, changes, slice);
      yield* this.#stopWork(running, changes);
      record.save();
      yield* rewrite(record, steps);
    }
    yield* operate("endSpreading", record.id);
  }

  /** Runs failed items of groups again. In a run that is winding down, the new graph cancels them instead. */
  *retry(items: readonly FailedItem[]): Routine {
    const { run, slice } = this;
    const { record } = run;
    const began = record.facts.now;
    const running = yield* this.#unload();
    if (record.row.stopping === null) {
      const changes = yield* planRetry(record, items, slice);
      const clear = { type: "clear", taskId: items[0]!.group.id, mapIndex: [], downstream: false } as const;
      const steps = yield* stepsOf(record, record.plan, clear, changes, slice);
      yield* this.#stopWork(running, changes);
      countRetry(record, items, changes.reset);
      yield* rewrite(record, steps);
    }
    yield* run.load();
    record.spentRetries.pause(began, record.facts.now);
  }

  /** Gives the instances that are running. A plan that is made from now on may not know what they pull. */
  *#unload(): Routine<Instance[]> {
    yield* this.run.unload();
    return [...this.run.running];
  }

  /**
   * Aborts the attempts whose instances are reset or marked, and cancels the `droppedJobs`. The rows of the other attempts
   * are written from memory when they end. `running` is from `#unload`, so some of those may have ended since.
   */
  *#stopWork(
    running: readonly Instance[],
    changes: Changes,
    target: BuiltDag = this.run.record,
    continued: readonly string[] = [],
  ): Routine {
    const { run } = this;
    const { record } = run;
    const { reset, marked, stale } = changes;
    const ended = among(running, [...reset, ...marked]);
    yield* run.abandon((instance) => ended.has(instance));
    if (record.config.outsideJobs) record.emit(yield* droppedJobs(record, target, reset, continued));
    for (const instance of among(run.running, stale)) instance.makeStale();
    const replaced = running.length > 0 ? outline([...reset, ...marked, ...stale]) : [];
    for (const instance of running) if (!ended.has(instance)) instance.outlive(replaced);
  }

  *#resend(eventId: string | undefined): Routine<CommandResult> {
    const { record } = this.run;
    const events = yield* ask("givenUp", record.id, eventId);
    this.run.openMailbox().resend(events);
    record.save();
    return { total: events.length, affected: [] };
  }

  #reply(request: number, reply: Reply): void {
    this.run.record.output.afterCommit({ type: "reply", request, reply });
  }
}
