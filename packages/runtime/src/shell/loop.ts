/**
 * Drives the machine. Each turn gives it the events that have arrived, commits what it has decided in one transaction,
 * and only then carries out its effects. Events wait while a commit is in flight. A failed commit is tried again.
 */
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { sleep } from "../clock.js";
import { createdRows } from "../machine/creation.js";
import type { Machine } from "../machine/machine.js";
import type { Questions } from "../machine/ports.js";
import type { Call, CommitOutcome, Committed, Effect, Event, Ready, Replies, Reply } from "../machine/types.js";
import type { Runner } from "../runners/types.js";
import type { RunStore } from "../store/run-store.js";
import { Jobs } from "./jobs.js";
import type { Environment } from "./types.js";

export const RETRY_DELAY = 250;
/** How often a task that waits for another process's slot looks again, in milliseconds. */
const CONTENDED_POLL = 10;
const NOTHING: Committed = { runs: [], instances: [], writes: [] };
const NO_COMMIT: CommitOutcome = { type: "ok", results: [] };

export interface LoopHooks {
  answer(question: Call<Questions>): Promise<unknown>;
  /** Hears of a batch before it is written, and before its jobs are sent anywhere. */
  reserving(ready: Ready): void;
  committed(rows: Committed): void;
  warn(message: string): void;
  /** The loop cannot go on, and has ended. */
  failed(error: unknown): void;
}

export interface LoopParts extends Pick<Environment, "clock" | "timers"> {
  machine: Machine;
  store: RunStore;
  runner: Runner;
  /** How long commits may fail before the loop gives up, in milliseconds. It waits while it `holdsWork`. */
  patience: number;
}

export class Loop {
  /** Set before the runner closes, which makes questions fail through no fault of their runs. */
  dropsAnswers = false;
  readonly #jobs: Jobs;
  #inbox: Event[] = [];
  readonly #requests = new Map<number, (reply: Reply) => void>();
  #lastRequest = 0;
  #unanswered = 0;
  #isTurning = false;
  /** When the turn began, or last got a commit through. */
  #progressedAt = 0;
  #onResting: (() => void)[] = [];
  #timer: { at: number; cancel(): void } | undefined;
  #cancelPoll: (() => void) | undefined;
  #ended: { error: unknown } | undefined;

  constructor(
    private readonly parts: LoopParts,
    private readonly hooks: LoopHooks,
  ) {
    this.#jobs = new Jobs(parts.runner, (event) => this.post(event));
  }

  get isTurning(): boolean {
    return this.#isTurning;
  }

  /** For how many milliseconds it has had work and got no commit through. */
  get stalledFor(): number {
    return this.#isTurning ? this.parts.timers.now() - this.#progressedAt : 0;
  }

  /** Whether only a timer, or somebody else, can make anything happen. */
  get isIdle(): boolean {
    return this.isQuiet && !this.parts.machine.hasJobs;
  }

  /** Whether it is idle, but for attempts that may be running. */
  get isQuiet(): boolean {
    return !this.#isTurning && this.#unanswered === 0;
  }

  /** Whether giving up would lose a running attempt, or a result that no journal has. */
  get holdsWork(): boolean {
    return this.parts.machine.hasJobs || this.parts.runner.holdsOnlyCopy?.() === true;
  }

  post(event: Event): void {
    if (this.#ended) return;
    this.#inbox.push(event);
    if (this.#isTurning) return;
    this.#isTurning = true;
    this.#progressedAt = this.parts.timers.now();
    this.parts.timers.soon(() => void this.#turn());
  }

  /** Posts an event, and resolves with the machine's reply once all that it caused is on disk. */
  request<Type extends keyof Replies>(
    type: Type,
    fields: Omit<Extract<Event, { type: Type }>, "type" | "request">,
  ): Promise<Replies[Type]> {
    if (this.#ended) return Promise.reject(this.#ended.error);
    return new Promise((resolve, reject) => {
      const request = ++this.#lastRequest;
      this.#requests.set(request, (reply) => ("error" in reply ? reject(reply.error) : resolve(reply.value as never)));
      this.post({ type, request, ...fields } as unknown as Event);
    });
  }

  /** Resolves once all that was posted is on disk, or the loop has ended. */
  rested(): Promise<void> {
    return this.#isTurning ? new Promise((resolve) => this.#onResting.push(resolve)) : Promise.resolve();
  }

  /** Commits nothing more, and rejects the requests that wait. */
  end(error: unknown): void {
    this.#ended ??= { error };
    this.#timer?.cancel();
    this.#cancelPoll?.();
    for (const settle of this.#requests.values()) settle(this.#ended);
    this.#requests.clear();
  }

  get hasEnded(): boolean {
    return this.#ended !== undefined;
  }

  async #turn(): Promise<void> {
    const { machine, timers, patience } = this.parts;
    try {
      for (let failingSince: number | undefined; !this.#ended;) {
        const outcome = await this.#commit();
        if (outcome.type === "unavailable") {
          failingSince ??= timers.now();
          if (timers.now() - failingSince >= patience && !this.holdsWork) throw cannotReach(outcome.error);
          this.hooks.warn(`Cannot write to the store, and will try again: ${messageOf(outcome.error)}`);
        } else [failingSince, this.#progressedAt] = [undefined, timers.now()];
        if (this.#ended || (this.#inbox.length === 0 && !machine.hasWork)) break;
        this.#arm();
        await sleep(timers, failingSince === undefined ? 0 : RETRY_DELAY);
      }
      this.#arm();
    } catch (error) {
      this.end(error);
      this.hooks.failed(error);
    }
    this.#isTurning = false;
    for (const resolve of this.#onResting.splice(0)) resolve();
  }

  async #commit(): Promise<CommitOutcome> {
    const { machine, store, clock } = this.parts;
    let ready: Ready | undefined;
    machine.step(this.#inbox.splice(0), clock.now());
    const outcome = !machine.needsCommit
      ? NO_COMMIT
      : await store.commit((claims) => {
          if (this.#ended) throw this.#ended.error;
          if (claims) this.#inbox.unshift(claims);
          if (this.#inbox.length > 0) machine.step(this.#inbox.splice(0), clock.now());
          ready = machine.ready(this.#jobs.acquire);
          this.hooks.reserving(ready);
          const jobRows = this.#jobs.prepare(ready);
          return jobRows.length > 0 ? { ...ready, writes: [...ready.writes, ...jobRows] } : ready;
        });
    if (outcome.type === "fenced") throw lostOwnership();
    if (outcome.type === "lost commits") throw lostCommits();
    if (this.#ended) return outcome;

    let committed = NOTHING;
    if (ready && outcome.type !== "ok") this.#jobs.revoke(ready);
    else if (ready && outcome.type === "ok") {
      committed = {
        runs: [...ready.runs, ...createdRows(ready, outcome.results)],
        instances: ready.instances,
        writes: ready.writes,
        earlierEnds: ready.earlierEnds,
      };
      this.#jobs.committed(ready);
      // The rows are live, so this comes before the machine goes on.
      this.hooks.committed(committed);
    }
    for (const effect of machine.advance(outcome, committed, clock.now())) this.#carryOut(effect);
    return outcome;
  }

  #carryOut(effect: Effect): void {
    if (effect.type === "start") this.#jobs.start(effect.job);
    else if (effect.type === "adopt") this.#jobs.adopt(effect.job, effect.where);
    else if (effect.type === "abort") this.#jobs.abort(effect.job, effect.index);
    else if (effect.type === "warn") this.hooks.warn(effect.message);
    else if (effect.type === "ask") void this.#answer(effect);
    else {
      this.#requests.get(effect.request)?.(effect.reply);
      this.#requests.delete(effect.request);
    }
  }

  async #answer(effect: Extract<Effect, { type: "ask" }>): Promise<void> {
    if (this.dropsAnswers) return;
    // A drain must not wait for another server, which may hang. The next owner asks it again.
    const weight = effect.name === "askServer" ? 0 : 1;
    this.#unanswered += weight;
    const reply = await this.hooks.answer(effect).then(
      (value): Reply => ({ value }),
      (error: unknown): Reply => ({ error }),
    );
    this.#unanswered -= weight;
    if (!this.dropsAnswers) this.post({ type: "answer", question: effect.question, reply });
  }

  /** Sets the timers by which the machine is woken. */
  #arm(): void {
    const { machine, clock, timers, store } = this.parts;
    if (this.#ended) return;
    const at = machine.nextTimer;
    if (at !== (this.#timer?.at ?? Infinity)) {
      this.#timer?.cancel();
      const fire = (): void => {
        this.#timer = undefined;
        this.post({ type: "wake" });
      };
      this.#timer = at === Infinity ? undefined : { at, cancel: clock.at(at, fire) };
    }
    if (this.#cancelPoll || !machine.isContended) return;
    this.#cancelPoll = timers.after(CONTENDED_POLL, () => {
      this.#cancelPoll = undefined;
      if (store.isBehind) this.post({ type: "wake" });
      else this.#arm();
    });
  }
}

export function lostOwnership(): TaskflowError {
  return new TaskflowError(
    "conflict",
    "This scheduler was unresponsive for longer than its lease, so others took its runs over and it has stopped. Start it again.",
  );
}

export function lostCommits(): TaskflowError {
  return new TaskflowError(
    "conflict",
    "The store has lost changes that it had confirmed, as after a failover or a restore, so this scheduler has stopped. Start it again, or resume the run, to go on from what the store has.",
  );
}

export function cannotReach(error: unknown): TaskflowError {
  return new TaskflowError(
    "failed",
    `Cannot write to the store: ${messageOf(error)}. All that was recorded before is safe. Make room on its disk or bring the database back, then continue with \`taskflow resume\`.`,
  );
}
