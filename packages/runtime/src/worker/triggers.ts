/** The updates of assets that started a run, for `context().triggers`. */
import { decode } from "@taskflow/sdk/codec";
import type { AssetTrigger } from "@taskflow/sdk/scope";
import { NO_PRODUCER, type TriggerRow } from "../store/rows.js";
import type { Surroundings } from "./surroundings.js";

/** The last run's rows, since the attempts of a process mostly belong to one run. */
const kept = new WeakMap<Surroundings, { runId: string; rows: TriggerRow[] }>();

export async function loadTriggers(around: Surroundings, runId: string): Promise<TriggerRow[]> {
  const known = kept.get(around);
  if (known?.runId === runId) return known.rows;
  const rows = await around.host.readTriggers(runId);
  kept.set(around, { runId, rows });
  return rows;
}

export function toTrigger(row: TriggerRow): AssetTrigger {
  const byTask = row.dag_id !== NO_PRODUCER;
  return {
    asset: row.uri,
    dagId: byTask ? row.dag_id : undefined,
    runId: byTask ? row.run_id : undefined,
    taskId: byTask ? row.task_id : undefined,
    logicalDate: new Date(row.logical_date),
    dataInterval: { start: new Date(row.interval_start), end: new Date(row.logical_date) },
    metadata: row.metadata === null ? undefined : decode(row.metadata),
  };
}
