/** Finds, in a scheduler's commits, each run and attempt that has just ended. */
import { type Committed, type InstanceRow, type OutboxRow, parsed, type RunRow } from "@taskflow/runtime/api";

/** A row whose run or attempt has started and ended. */
export type Ended<Row> = Row & { started_at: number; ended_at: number };

/** Hears about the runs that this process owns. */
export interface Observer {
  runStarted?(run: RunRow & { started_at: number }): void;
  attemptEnded(attempt: Ended<InstanceRow>, run: RunRow): void;
  runEnded(run: RunRow & { ended_at: number }): void;
  /** Hears of an event's first failed try, and of the one after which it is given up. */
  deliveryFailed?(event: OutboxRow): void;
}

/** A listener for `Scheduler.onCommit`. A row may be committed several times in one state; observers hear of it once. */
export function observeCommits(observers: readonly Observer[]): (committed: Committed) => void {
  const running = new Map<string, RunRow>();
  const told = new WeakMap<object, number>();
  const isNew = (row: object, mark: number): boolean => told.get(row) !== mark && Boolean(told.set(row, mark));

  return ({ runs, instances, writes, earlierEnds }) => {
    for (const { table, row } of writes) {
      if (table !== "outbox" || row.error === null || row.give_up_at === null) continue;
      if (isNew(row, row.state === "failed" ? -1 : row.give_up_at))
        for (const observer of observers) observer.deliveryFailed?.(row);
    }
    for (const run of runs) {
      // A run that is only taken and let go again has not ended anew.
      if (earlierEnds?.get(run) === run.ended_at && !running.has(run.run_id)) told.set(run, run.ended_at);
      if (run.started_at === null || running.has(run.run_id) || told.get(run) === run.ended_at) continue;
      running.set(run.run_id, run);
      for (const observer of observers) observer.runStarted?.(run as Ended<RunRow>);
    }
    for (const row of instances) {
      const run = running.get(row.run_id);
      const over = row.started_at !== null && row.ended_at !== null && row.state !== "waiting";
      if (!run || !over || row.attempt === 0 || !isNew(row, row.attempt)) continue;
      // A mark is no attempt, and may come days after the start of the last one.
      if (parsed<{ type: string }>(row.reason)?.type === "marked") continue;
      for (const observer of observers) observer.attemptEnded(row as Ended<InstanceRow>, run);
    }
    for (const run of runs) {
      if (run.ended_at === null || !isNew(run, run.ended_at)) continue;
      running.delete(run.run_id);
      for (const observer of observers) observer.runEnded(run as Ended<RunRow>);
    }
  };
}
