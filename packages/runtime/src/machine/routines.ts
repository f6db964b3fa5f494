/**
 * A routine is a generator that waits by yielding a `Pause`. It lets the machine write work of several steps, such as
 * "read, decide, write", from top to bottom, with no promise: `Routines` resumes it when the machine gets the event.
 */
import TinyQueue from "tinyqueue";
import type { Operations, Questions } from "./ports.js";
import type { Batch, Call, Effect, Reply } from "./types.js";

type Pause =
  | ({ type: "question" } & Call<Questions>)
  | ({ type: "operation" } & Call<Operations>)
  | { type: "commit" }
  | { type: "time"; at: number }
  | { type: "signal"; signal: Signal };

export type Routine<T = void> = Generator<Pause, T, unknown>;

/** Asks the shell, once all that is buffered now is on disk. An outage of the store only delays the answer. */
export function* ask<Name extends keyof Questions>(
  name: Name,
  ...args: Parameters<Questions[Name]>
): Routine<ReturnType<Questions[Name]>> {
  return (yield { type: "question", name, args }) as ReturnType<Questions[Name]>;
}

/** Has the next commit do an operation, and gives its result once that is on disk. */
export function* operate<Name extends keyof Operations>(
  name: Name,
  ...args: Parameters<Operations[Name]>
): Routine<ReturnType<Operations[Name]>> {
  return (yield { type: "operation", name, args }) as ReturnType<Operations[Name]>;
}

/** Waits until all that is buffered now is on disk. Long work calls it to let other runs go on. */
export function* nextCommit(): Routine {
  yield { type: "commit" };
}

export function* sleepUntil(at: number): Routine {
  yield { type: "time", at };
}

/** Wakes one routine. A `raise` that comes before the `wait` is not lost. */
export class Signal {
  #raised = false;
  /** Set by `Routines` while a routine waits. */
  wake: (() => void) | undefined;

  raise(): void {
    this.#raised = true;
    this.wake?.();
    this.wake = undefined;
  }

  *wait(): Routine {
    if (!this.#raised) yield { type: "signal", signal: this };
    this.#raised = false;
  }
}

/** A routine that has been started. */
export class StartedRoutine {
  /** Set while `Routines` is inside it, when a generator cannot be ended. */
  isRunning = false;

  constructor(
    /** Undefined once it has returned or was stopped. */
    public routine: Routine | undefined,
    public group: RoutineGroup | undefined,
  ) {}

  /** Runs its `finally` blocks, and drops whatever it waits for. */
  stop(): void {
    const { routine } = this;
    this.group?.members?.delete(this);
    this.routine = this.group = undefined;
    if (!this.isRunning) routine?.return();
  }
}

/** Routines that work for one run, and are stopped together. */
export class RoutineGroup {
  /** Most groups never start a routine. */
  members: Set<StartedRoutine> | undefined;

  constructor(
    private readonly routines: Routines,
    readonly runId: string,
  ) {}

  /** The routine begins before the machine's present step is over. */
  start(routine: Routine): StartedRoutine {
    const started = new StartedRoutine(routine, this);
    (this.members ??= new Set()).add(started);
    this.routines.resume(started);
    return started;
  }

  stop(): void {
    this.members?.forEach((started) => started.stop());
  }
}

const NOTHING: Reply = { value: undefined };

interface Timer {
  at: number;
  order: number;
  started: StartedRoutine;
}

const byTime = (a: Timer, b: Timer): number => a.at - b.at || a.order - b.order;

export class Routines {
  #runnable: [StartedRoutine, Reply][] = [];
  #timers = new TinyQueue<Timer>([], byTime);
  /** At this many timers, those of stopped routines are dropped. */
  #pruneAt = 1000;
  /** The routines that wait for the next commit, and for what. */
  #committing: [StartedRoutine, Pause][] = [];
  readonly #asked = new Map<number, StartedRoutine>();
  #serial = 0;

  /** @param onFault Hears of an exception that a routine did not catch. */
  constructor(private readonly onFault: (runId: string, error: unknown) => void) {}

  group(runId: string): RoutineGroup {
    return new RoutineGroup(this, runId);
  }

  resume(started: StartedRoutine, reply: Reply = NOTHING): void {
    this.#runnable.push([started, reply]);
  }

  answer(question: number, reply: Reply): void {
    this.resume(this.#asked.get(question)!, reply);
    this.#asked.delete(question);
  }

  /** When the next timer is due. */
  get nextTimer(): number {
    while (this.#timers.length > 0 && !this.#timers.peek()!.started.routine) this.#timers.pop();
    return this.#timers.peek()?.at ?? Infinity;
  }

  get awaitsCommit(): boolean {
    return this.#committing.length > 0;
  }

  get hasOperations(): boolean {
    return this.#committing.some(([started, pause]) => pause.type === "operation" && started.routine);
  }

  /** Runs every routine that can go on, until each waits again. Returns whether there was one. */
  run(now: number): boolean {
    for (let ranAny = false; ; ranAny = true) {
      while (this.nextTimer <= now) this.resume(this.#timers.pop()!.started);
      const runnable = this.#runnable;
      if (runnable.length === 0) return ranAny;
      this.#runnable = [];
      for (const [started, reply] of runnable) this.#continue(started, reply);
    }
  }

  /** The operations that the next commit is to do. */
  operations(): Batch["operations"] {
    this.#committing = this.#committing.filter(([started]) => started.routine);
    return this.#committing.flatMap(([{ group }, pause]) =>
      pause.type === "operation" ? [{ runId: group!.runId, name: pause.name, args: pause.args }] : [],
    );
  }

  /** After a commit: resumes those that waited for it, and gives the questions that may now be asked. */
  committed(results: readonly unknown[]): Effect[] {
    const effects: Effect[] = [];
    let position = 0;
    for (const [started, pause] of this.#committing.splice(0)) {
      if (!started.routine) continue;
      if (pause.type === "operation") this.resume(started, { value: results[position++] });
      else if (pause.type !== "question") this.resume(started);
      else {
        this.#asked.set(++this.#serial, started);
        effects.push({ type: "ask", question: this.#serial, name: pause.name, args: pause.args });
      }
    }
    return effects;
  }

  /** Throws into the routines whose operations for this run the store has refused. */
  refuse(runId: string, error: unknown): void {
    this.#committing = this.#committing.filter(([started, pause]) => {
      if (pause.type !== "operation" || started.group?.runId !== runId) return true;
      this.resume(started, { error });
      return false;
    });
  }

  #continue(started: StartedRoutine, reply: Reply): void {
    const { routine, group } = started;
    if (!routine) return;
    try {
      started.isRunning = true;
      const step = "error" in reply ? routine.throw(reply.error) : routine.next(reply.value);
      started.isRunning = false;
      if (!started.routine) routine.return();
      else if (step.done) started.stop();
      else this.#park(started, step.value);
    } catch (error) {
      started.stop();
      this.onFault(group!.runId, error);
    }
  }

  #park(started: StartedRoutine, pause: Pause): void {
    if (pause.type === "signal") pause.signal.wake = () => this.resume(started);
    else if (pause.type !== "time") this.#committing.push([started, pause]);
    else {
      this.#timers.push({ at: pause.at, order: ++this.#serial, started });
      if (this.#timers.length < this.#pruneAt) return;
      const live = this.#timers.data.filter((timer) => timer.started.routine);
      this.#timers = new TinyQueue(live, byTime);
      this.#pruneAt = 2 * live.length + 1000;
    }
  }
}
