/** Finds instances by a part of their label, in any case. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { parseMapKey } from "../graph/map-key.js";
import { type Span, StoredSpans } from "../graph/spans.js";
import type { InstanceId } from "../graph/types.js";
import type { Notes } from "../runners/types.js";
import type { Queries } from "../store/database.js";
import { ATTEMPTS, type AttemptRow } from "../store/rows.js";
import { allOf, atOrBelow, containing } from "./sql.js";

const ROWS_AT_ONCE = 2000;

/** The rows after the map key `after`. The database finds the text anywhere in the JSON that holds the label. */
export async function* labelledRows(
  db: Queries,
  runId: string,
  { taskId, mapIndex }: InstanceId,
  label: string,
  after?: string | number,
): AsyncGenerator<AttemptRow> {
  for (; ; await nextTurn()) {
    const where = allOf(
      ["run_id = ? AND task_id = ?", runId, taskId],
      ["map_key > ?", after],
      atOrBelow(mapIndex),
      containing("notes", JSON.stringify(label).slice(1, -1)),
    );
    const sql = `SELECT ${ATTEMPTS.columns.join()}, stale FROM instances WHERE ${where.sql} ORDER BY map_key LIMIT ?`;
    const rows = await db.all<AttemptRow>(sql, [...where.params, ROWS_AT_ONCE]);
    yield* rows.filter(({ notes }) => (JSON.parse(notes!) as Notes).label?.toLowerCase().includes(label.toLowerCase()));
    if (rows.length < ROWS_AT_ONCE) return;
    after = rows.at(-1)!.map_key;
  }
}

export async function labelledSpans(db: Queries, runId: string, within: InstanceId, label: string): Promise<Span[]> {
  const spans = new StoredSpans();
  for await (const { map_key } of labelledRows(db, runId, within, label))
    spans.append({ taskId: within.taskId, mapIndex: parseMapKey(map_key) }, "pending", 0);
  return [...spans.all()].map(({ taskId, mapIndex, count }) => ({ taskId, mapIndex, count }));
}
