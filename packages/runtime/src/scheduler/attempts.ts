/** The life of one attempt: recorded before it starts, then ended, retried or put back. */
import type { AttemptResult, Notes } from "../runners/types.js";
import type { Listed } from "../queries/instance-list.js";
import type { Table } from "../store/database.js";
import { ATTEMPTS, INSTANCES, type InstanceRow } from "../store/rows.js";
import { upsertSql } from "../store/upsert-sql.js";
import type { Engine } from "./engine.js";
import { emitTaskEvent } from "./events.js";
import { endInstance, saveInstance, stopReason } from "./instances.js";
import type { Entry, Instance } from "./live-run.js";
import { nextStep, type Pause } from "./next-step.js";
import { offerAgain, sleepUntilDue } from "./readiness.js";

/** Only for removal: all that an instance has pushed. */
const XCOMS_OF_INSTANCE: Table<InstanceRow> = { name: "xcoms", key: INSTANCES.key, columns: INSTANCES.key };

interface Beginning {
  state: "running" | "waiting";
  queuedAt: number;
  now: number;
  pool: string | null;
  slots: number | null;
}

/** Moves the row's attempt, if it started, to the history, and drops the XComs that it pushed. */
export function archiveAttempt({ loop: { writes } }: Engine, row: InstanceRow): void {
  if (row.started_at === null) return;
  writes.put(ATTEMPTS, {
    ...row,
    state: row.state === "up_for_retry" || row.state === "queued" ? "failed" : row.state,
  });
  writes.remove(XCOMS_OF_INSTANCE, row);
}

/** `archiveAttempt`, within the database, for the ended rows from `first` to `last`, which are alike. */
export function archiveRange({ loop: { writes } }: Engine, runId: string, first: Listed, last: Listed): void {
  const columns = ATTEMPTS.columns.join(", ");
  const range = "run_id = ? AND task_id = ? AND map_key BETWEEN ? AND ?";
  const params = [runId, first.taskId, first.key, last.key];
  // A commit that is repeated must not archive what it wrote the first time.
  const unchanged = "state = ? AND attempt = ? AND started_at IS NOT NULL";
  writes.run(upsertSql(ATTEMPTS, `SELECT ${columns} FROM instances WHERE ${range} AND ${unchanged}`), [
    ...params,
    first.state,
    first.attempt,
  ]);
  writes.run(`DELETE FROM xcoms WHERE ${range}`, params);
}

export function beginAttempt(engine: Engine, instance: Instance, beginning: Beginning): void {
  const { row } = instance;
  if (!instance.progress.sensing) {
    archiveAttempt(engine, row);
    row.attempt++;
    row.queued_at = beginning.queuedAt;
    row.started_at = beginning.now;
    row.notes = null;
  }
  row.state = beginning.state;
  row.pool = beginning.pool;
  row.slots = beginning.slots;
  row.ended_at = row.error = row.reason = null;
  saveInstance(engine, instance);
  emitTaskEvent(engine, instance);
}

export function noteAttempt(engine: Engine, instance: Instance, notes: Notes): void {
  if (!instance.abort) return;
  instance.row.notes = JSON.stringify(notes);
  saveInstance(engine, instance);
}

/** Records how an attempt ended. `entry` is its place in line, which it keeps if it never started. */
export function concludeAttempt(engine: Engine, instance: Instance, result: AttemptResult, entry?: Entry): void {
  const { row, progress, abandonedAt } = instance;
  const { outcome } = result;
  instance.abort = instance.abandonedAt = undefined;

  if (outcome.type === "unstarted") {
    if (!progress.sensing) {
      row.attempt--;
      row.started_at = null;
    }
  } else {
    if (!progress.sensing && result.startedAt > 0) {
      row.started_at = result.startedAt;
      // The scheduler hears of a follower only after its start.
      row.queued_at = Math.min(row.queued_at ?? Infinity, result.startedAt);
    }
    if (result.notes) row.notes = JSON.stringify(result.notes);
  }

  const finishedInTime = outcome.type === "success" && result.endedAt < (abandonedAt ?? Infinity);
  if (abandonedAt !== undefined && !finishedInTime) {
    return endInstance(engine, instance, instance.decided ?? { state: "cancelled", reason: stopReason(instance.run) });
  }
  if (outcome.type === "unstarted") {
    row.state = "queued";
    saveInstance(engine, instance);
    return offerAgain(engine, instance, entry);
  }

  const lost = { type: "interrupted", message: "The attempt was stopped with its scheduler." } as const;
  const times = { startedAt: row.started_at!, now: engine.clock.now() };
  const step = nextStep(outcome.type === "aborted" ? lost : outcome, instance.task.manifest.options, progress, times);
  if ("progress" in step) pause(engine, instance, step, result.endedAt);
  else endInstance(engine, instance, step, result.endedAt);
}

function pause(engine: Engine, instance: Instance, { state, progress, reason, error }: Pause, endedAt: number): void {
  const { row } = instance;
  instance.release?.();
  instance.progress = progress;
  row.state = state;
  row.progress = JSON.stringify(progress);
  row.reason = JSON.stringify(reason);
  row.error = error ? JSON.stringify(error) : null;
  row.ended_at = state === "up_for_retry" ? endedAt : null;
  saveInstance(engine, instance);
  emitTaskEvent(engine, instance, error);
  sleepUntilDue(engine, instance);
}
