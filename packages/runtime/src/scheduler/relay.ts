/**
 * A relay is a job whose worker goes on down a chain of quick tasks by itself, and syncs each result to its own log.
 * The scheduler retraces those steps in order as it hears of them. So a follower has no row until the graph has made
 * it ready, and the store never shows one that did not start.
 */
import type { TaskSettings } from "@taskflow/sdk/manifest";
import type { TaskPlan } from "../graph/plan.js";
import type { AttemptRequest, AttemptResult } from "../runners/types.js";
import type { Engine } from "./engine.js";
import { hasListener } from "./events.js";
import { instanceKey, type Entry, type LiveRun } from "./live-run.js";

/** A worker's first relay costs it three syncs, which a run earns with this many quick tasks in a row. */
const SHORTEST_STREAK = 4;
/** An attempt of at most this many milliseconds is quick. */
const QUICK = 2;
/** About as many as a job has time for. */
const MOST_FOLLOWERS = 160;

/** What a job's lane and claims depend on. */
const SEAT = ["pool", "poolSlots", "queue", "isolation"] as const satisfies (keyof TaskSettings)[];
const UNHEARD = ["onTaskQueued", "onTaskRunning", "onTaskSuccess"] as const;

/** Notes how long an attempt of the run took. */
export function extendStreak(run: LiveRun, task: TaskPlan, duration: number): void {
  if (task.depth === 0) run.streak = duration <= QUICK ? run.streak + 1 : 0;
}

/** The attempts that may follow one of `head` in its job, in order. */
export function* followersOf(run: LiveRun, head: TaskPlan): Generator<AttemptRequest> {
  if (run.streak < SHORTEST_STREAK || !run.mayRelay || run.relay || run.row.stopping !== null) return;
  if (run.config.instancePolicy || UNHEARD.some((method) => hasListener(run, method))) return;
  const graph = run.graph!;
  const most = Math.min(4 * run.streak, MOST_FOLLOWERS);
  for (let leader = head, count = 0; count < most && mayLead(leader); count++) {
    const follower = graph.follower(leader.id);
    if (!follower || !sharesSeat(head, follower.task) || run.carried.has(instanceKey(follower.task.id, ""))) break;
    const { id: taskId, manifest } = (leader = follower.task);
    const [inputs, { timeout }] = [graph.inputs(taskId, []), manifest.options];
    yield { run: 0, taskId, mapIndex: [], attempt: 1, inputs, timeout, follows: follower.reads };
  }
}

/** Its success must be all in its row, which is what `replayRelay` writes, and no SLA must look for that row meanwhile. */
function mayLead({ manifest: { callbacks, options } }: TaskPlan): boolean {
  return !callbacks?.onSuccess && !options.outlets && options.sla === undefined;
}

/** Whether `task` can run under the claims of `head`, with no gate, limit or SLA of its own. */
function sharesSeat({ manifest: { options: head } }: TaskPlan, { manifest: { options } }: TaskPlan): boolean {
  if (options.dependsOnPast || (options.sla ?? options.maxActive ?? head.maxActive) !== undefined) return false;
  return SEAT.every((option) => options[option] === head[option]);
}

/**
 * Whether a worker may still start tasks of the run unseen, which is so for some 20 ms at most. Whoever would stop or
 * rewrite the run must then try again, and finds no further relay.
 */
export function isRelaying(run: LiveRun): boolean {
  if (run.relay) run.mayRelay = false;
  return run.relay !== undefined;
}

/** What a relay does to its job's attempts. */
interface Steps {
  begin(index: number, entry: Entry): void;
  conclude(index: number, result: AttemptResult): void;
}

export class Relay {
  readonly #results: (AttemptResult | undefined)[] = [];
  /** The attempts before this one are concluded. */
  #next = 0;
  #begun = 1;
  /** Who waits in `recorded`, and for how many results. */
  readonly #waiting = new Map<() => void, number>();

  constructor(
    private readonly engine: Engine,
    private readonly run: LiveRun,
    private readonly attempts: readonly AttemptRequest[],
    private readonly steps: Steps,
  ) {
    run.relay = this;
  }

  /** Takes results in any order, and concludes each once all before it are. */
  ended(index: number, result: AttemptResult): void {
    this.#results[index] = result;
    for (let due; (due = this.#results[this.#next]);) this.steps.conclude(this.#next++, due);
    if (this.run.relay === this && !this.#mayStart(this.#next + 1)) {
      this.run.relay = undefined;
      // Followers that there is no time for only make the next job longer to send.
      this.run.streak = Math.min(this.run.streak, this.#begun);
    }
    this.#tell();
  }

  /** Begins an entry that has just become ready, if it is the follower that the worker went on to. */
  takes(entry: Entry): boolean {
    const index = this.#next;
    if (index === 0 || !this.#mayStart(index) || this.attempts[index]!.taskId !== entry.task.id) return false;
    this.#begun++;
    this.steps.begin(index, entry);
    return true;
  }

  /** Resolves once the first `count` results are committed. */
  recorded(count: number): Promise<void> {
    return new Promise((resolve) =>
      this.engine.loop.post(() => {
        this.#waiting.set(resolve, count);
        this.#tell();
      }),
    );
  }

  #mayStart(index: number): boolean {
    return index < this.attempts.length && this.#results[index]?.outcome.type !== "unstarted";
  }

  #tell(): void {
    for (const [resolve, count] of this.#waiting) {
      if (count > this.#next) continue;
      this.#waiting.delete(resolve);
      this.engine.loop.writes.afterCommit(resolve);
    }
  }
}
