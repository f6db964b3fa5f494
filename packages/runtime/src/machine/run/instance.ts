/** One instance's row, and every way in which it changes. */
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { wholeTask } from "../../graph/clearing.js";
import { instanceKey, mapKey } from "../../graph/map-key.js";
import type { TaskPlan } from "../../graph/plan.js";
import { touches } from "../../graph/pulls.js";
import { type Span, taskIdsOf } from "../../graph/spans.js";
import type { Ending, InstanceId, Reason, Settled } from "../../graph/types.js";
import type { AttemptResult, Notes } from "../../runners/types.js";
import type { InstanceRow, Progress } from "../../store/rows.js";
import { ask, type Routine, type StartedRoutine } from "../routines.js";
import { HeldUpdates, retriedGroupOf } from "./held-updates.js";
import { nextStep, type Rest } from "./next-step.js";
import { forListeners, type Happening, isHeard, taskNotices } from "./notices.js";
import type { RunRecord } from "./record.js";

/** Past this many, `Progress.replaced` names whole tasks. */
const MOST_REPLACED = 20;

/** The row of a pending instance, which has had `attempt` attempts before a clear. */
export function blankRow(runId: string, taskId: string, key: string, attempt: number = 0): InstanceRow {
  return {
    run_id: runId,
    task_id: taskId,
    map_key: key,
    state: "pending",
    attempt,
    pool: null,
    slots: null,
    build: null,
    queue: null,
    queued_at: null,
    started_at: null,
    ended_at: null,
    error: null,
    reason: null,
    notes: null,
    value: null,
    progress: null,
    stale: null,
  };
}

/** The spans themselves or, if they are too many to store with an attempt, all of their tasks. */
export function outline(spans: readonly Span[]): Span[] {
  if (spans.length > MOST_REPLACED) return taskIdsOf(spans).map(wholeTask);
  return spans.map(({ taskId, mapIndex, count }) => ({ taskId, mapIndex, count }));
}

/** An attempt that a runner has. */
export interface RunningAttempt {
  readonly job: number;
  readonly index: number;
  /** Set once it is no longer wanted. What it does from this time on is discarded. */
  abandonedAt: number | undefined;
  /** How the graph ended the instance meanwhile, which is recorded once the attempt has gone. */
  decided: Ending | undefined;
}

export class Instance {
  readonly key: string;
  progress: Progress;
  attempt: RunningAttempt | undefined;
  /** The routines that wait on its behalf. */
  routines: StartedRoutine[] | undefined;
  /** Set by `end`. */
  settled: Settled | undefined;
  /** What its last attempt pulled, once that has ended. */
  #pulled: readonly InstanceId[] | undefined;
  /** Set by `readRemains` if none of them reach the next attempt or check, which is then not stale. */
  #startsAfresh = false;

  constructor(
    readonly record: RunRecord,
    public task: TaskPlan,
    readonly mapIndex: MapIndex,
    readonly row: InstanceRow,
  ) {
    this.key = instanceKey(row.task_id, row.map_key);
    this.progress = row.progress === null ? {} : (JSON.parse(row.progress) as Progress);
  }

  /** The number of the attempt that it would start. A sensor's next check keeps its number. */
  get nextAttempt(): number {
    return this.row.attempt + (this.progress.sensing ? 0 : 1);
  }

  /** A stale instance does this before it begins again. */
  *readRemains(): Routine {
    const remains = yield* ask("remains", this.record.id, { taskId: this.task.id, mapIndex: this.mapIndex });
    this.#startsAfresh = remains === null || (remains === "pushed" && !this.progress.sensing);
  }

  begin(
    state: "running" | "waiting",
    queuedAt: number,
    pool: string | null,
    slots: number | null,
    queue: string | null,
  ): void {
    const { row } = this;
    if (!this.progress.sensing) {
      this.archive();
      row.attempt++;
      row.queued_at = queuedAt;
      row.started_at = this.record.facts.now;
      row.notes = null;
    }
    row.state = state;
    row.pool = pool;
    row.slots = slots;
    row.build = this.record.row.build;
    row.queue = queue;
    row.ended_at = row.error = row.reason = null;
    if (this.#startsAfresh) row.stale = null;
    this.#startsAfresh = false;
    this.#announce();
  }

  /** Goes on waiting, as a new attempt. */
  renumber(): void {
    this.archive();
    this.row.attempt++;
    this.row.build = this.record.row.build;
  }

  /** Moves the row's attempt, if it started, to the history, and drops the XComs that it pushed. */
  archive(): void {
    const { row, record } = this;
    if (row.started_at === null) return;
    const state = row.state === "up_for_retry" || row.state === "queued" ? "failed" : row.state;
    record.output.put("attempts", { ...row, state });
    record.output.remove("xcomsOfInstance", row);
  }

  note(notes: Notes): void {
    if (this.attempt?.abandonedAt !== undefined) return;
    this.row.notes = JSON.stringify(notes);
    this.record.saveInstance(this.row);
  }

  /** Sets the state and the reason of an instance that waits, without an event. */
  show(state: "queued" | "waiting", reason?: Reason): void {
    const text = reason ? JSON.stringify(reason) : null;
    if (state === this.row.state && text === this.row.reason) return;
    this.row.state = state;
    this.row.reason = text;
    this.record.saveInstance(this.row);
  }

  /** Tells an attempt that ran beside a command what that has replaced or made stale, since it may have pulled from there. */
  outlive(spans: readonly Span[]): void {
    if (this.attempt) {
      this.progress.replaced = outline([...(this.progress.replaced ?? []), ...spans]);
      this.row.progress = JSON.stringify(this.progress);
    } else if (this.#hasPulledFrom(spans)) this.makeStale();
    else return;
    this.record.saveInstance(this.row);
  }

  #hasPulledFrom(spans: readonly Span[]): boolean {
    if (!this.#pulled || spans.length === 0) return false;
    const byTask = new Map<string, Span[]>();
    for (const span of spans) if (!byTask.get(span.taskId)?.push(span)) byTask.set(span.taskId, [span]);
    return this.#pulled.some(({ taskId, mapIndex }) => byTask.get(taskId)?.some((span) => touches(span, mapIndex)));
  }

  /** The caller saves the row, or the instance's end does. */
  makeStale(): void {
    this.row.stale = 1;
    this.record.sawStale = true;
  }

  /** Aborts the running attempt. */
  abandon(): void {
    const { attempt, record } = this;
    if (!attempt || attempt.abandonedAt !== undefined) return;
    attempt.abandonedAt = record.facts.now;
    record.output.afterCommit({ type: "abort", job: attempt.job, index: attempt.index });
  }

  /** Records how an attempt ended. The instance has then ended, is `queued` again, or rests until `progress.wakeAt`. */
  conclude({ outcome, startedAt, endedAt, notes, usage }: AttemptResult): void {
    const { row, progress, record } = this;
    const { abandonedAt, decided } = this.attempt ?? {};
    this.attempt = undefined;
    const { replaced } = progress;
    if (replaced) {
      delete progress.replaced;
      row.progress = JSON.stringify(progress);
    }
    if (outcome.type !== "unstarted") {
      if (!progress.sensing && startedAt > 0) row.started_at = startedAt;
      const lastCheck = progress.sensing && startedAt > 0 ? endedAt - startedAt : undefined;
      if (notes ?? usage ?? progress.sensing) {
        const noted = notes ?? (row.notes && (JSON.parse(row.notes) as Notes));
        row.notes = JSON.stringify(noted ? { ...noted, usage, lastCheck } : { usage, lastCheck });
      }
    } else if (!progress.sensing) {
      row.attempt--;
      row.started_at = null;
    }
    if (abandonedAt !== undefined && !(outcome.type === "success" && endedAt < abandonedAt)) {
      this.#comparePulls(replaced);
      return this.end(decided ?? { state: "cancelled", reason: record.stopReason });
    }
    if (outcome.type === "unstarted") return this.show("queued");

    const lost = { type: "interrupted", message: "The attempt was stopped with its scheduler." } as const;
    const times = { startedAt: row.started_at!, now: record.facts.now };
    const step = nextStep(outcome.type === "aborted" ? lost : outcome, this.task.manifest.options, progress, times);
    if (step.state !== "success" && step.state !== "skipped") this.#comparePulls(replaced);
    else if (notes?.pulled) this.#savePulls(notes.pulled, replaced);
    if ("progress" in step) return this.#rest(step, endedAt);
    const mayRetry = step.state === "failed" && !("final" in outcome && outcome.final) && record.row.stopping === null;
    const rest = mayRetry && record.spentRetries.restAfter(this.task, this.mapIndex, step.error!, times.now);
    if (rest) this.#rest(rest, endedAt);
    else this.end(step, endedAt);
  }

  get #notes(): Notes {
    return this.row.notes === null ? {} : (JSON.parse(this.row.notes) as Notes);
  }

  /** For an attempt or check that has no result. `Host.storePulls` has stored the pulls that its remains may rest on. */
  #comparePulls(replaced: readonly Span[] = []): void {
    this.#pulled = this.#notes.pulled;
    if (this.#hasPulledFrom(replaced)) this.makeStale();
  }

  #savePulls(pulled: readonly InstanceId[], replaced: readonly Span[] = []): void {
    const { run_id, task_id, map_key } = this.row;
    this.#pulled = pulled;
    for (const { taskId, mapIndex } of pulled)
      this.record.output.put("pulls", { run_id, task_id, map_key, source_id: taskId, source_key: mapKey(mapIndex) });
    if (this.#hasPulledFrom(replaced)) this.makeStale();
  }

  /** Ends it by a mark. Pushed values that are stale stay so with a failure, for its cleanup. Any other mark drops them. */
  mark(ending: Ending): void {
    const { row, record } = this;
    if (row.stale && ending.state !== "failed") {
      record.output.remove("xcomsOfInstance", row);
      row.stale = null;
    }
    this.end(ending);
  }

  /** Writes the ending and its events. It does not tell the graph. */
  end(ending: Ending, endedAt: number = this.record.facts.now): void {
    const { state, value, stops, reason, error } = ending;
    const { row, record, task, mapIndex } = this;
    // This comes first, since it may throw, and the row may already be waiting for the next commit.
    row.error = error ? JSON.stringify(error) : null;
    this.settled = { taskId: task.id, mapIndex, state, value, stops, reason, error };
    row.state = state;
    row.ended_at = endedAt;
    row.value = value ?? null;
    row.progress = stops ? JSON.stringify({ stops } satisfies Progress) : null;
    row.reason = reason ? JSON.stringify(reason) : null;
    this.#announce(error, reason);

    record.heldUpdates?.ended(row);
    if (state !== "success" || !task.manifest.options.outlets) return;
    if (retriedGroupOf(record.plan, task)) (record.heldUpdates ??= new HeldUpdates(record)).hold(row);
    else this.updateOutlets(endedAt);
  }

  /** Writes the updates of a success, and their events. */
  updateOutlets(at: number): void {
    const { row, record } = this;
    const reason = JSON.parse(row.reason ?? "null") as Reason | null;
    const { run_id, task_id, map_key } = row;
    const { logical_date, interval_start } = record.row;
    const notes = reason?.type === "marked" ? {} : this.#notes;
    for (const uri of this.task.manifest.options.outlets ?? []) {
      record.output.put("assetEvents", {
        uri,
        dag_id: record.row.dag_id,
        run_id,
        task_id,
        map_key,
        created_at: at,
        logical_date,
        interval_start,
        metadata: notes.attached?.find(({ asset }) => asset === uri)?.metadata ?? null,
      });
      record.emit(forListeners(record.config, "onAssetUpdated", { asset: uri, ...this.#happening() }));
    }
  }

  #rest({ state, progress, reason, error }: Rest, endedAt: number): void {
    const { row } = this;
    this.progress = progress;
    row.state = state;
    row.progress = JSON.stringify(this.progress);
    row.reason = JSON.stringify(reason);
    row.error = error ? JSON.stringify(error) : null;
    row.ended_at = state === "up_for_retry" ? endedAt : null;
    this.#announce(error);
  }

  /** Saves the row's new state and tells of it. Whatever waited in the old state is over. */
  #announce(error?: ErrorInfo, reason?: Reason): void {
    const { record, task } = this;
    this.routines?.forEach((routine) => routine.stop());
    this.routines = undefined;
    record.saveInstance(this.row);
    if (!isHeard(record.config, task)) return;
    const wasRepeated = this.row.attempt > 1 || Boolean(this.progress.sensing);
    record.emit(
      taskNotices(record.config, task, { ...(error && { error }), ...this.#happening() }, reason, wasRepeated),
    );
  }

  #happening(): Happening {
    const { attempt, state, started_at: startedAt } = this.row;
    const happening = { taskId: this.task.id, mapIndex: this.mapIndex, attempt, state };
    return this.record.config.listeners && startedAt !== null ? { ...happening, startedAt } : happening;
  }
}
