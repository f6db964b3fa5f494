/** When a mapped task was at work. Its first start and last end may lie days apart, with a resume between them. */
import type { Queries } from "../store/database.js";
import type { TaskSummary } from "./shapes/runs.js";
import { isoTime } from "./sql.js";

/** The instances are grouped into this many slices of time. A pause shorter than a slice may go unseen. */
const SLICES = 500;
/** Grouping takes a sort. A larger task is spared it unless a second attempt hints at a pause. */
const MOST_ALWAYS_GROUPED = 20_000;

/** The stretches of time in which at least one instance ran, or `undefined` if there was no pause between them. */
export async function readStretches(db: Queries, runId: string, task: TaskSummary): Promise<TaskSummary["stretches"]> {
  const { id, total, attempts, startedAt, lastStartedAt } = task;
  if (!startedAt || startedAt === lastStartedAt || (total > MOST_ALWAYS_GROUPED && attempts <= 1)) return undefined;
  const slice = (Date.parse(lastStartedAt!) - Date.parse(startedAt)) / SLICES;
  const now = Date.now();
  const rows = await db.all<{ start: number; finish: number }>(
    `SELECT min(started_at) AS start, max(coalesce(ended_at, ?)) AS finish FROM instances
     WHERE run_id = ? AND task_id = ? AND state <> 'pending' AND started_at IS NOT NULL
     GROUP BY floor(started_at / ?) ORDER BY start`,
    [now, runId, id, slice],
  );
  const stretches: typeof rows = [];
  for (const row of rows) {
    const last = stretches.at(-1);
    if (last && row.start <= last.finish + slice) last.finish = Math.max(last.finish, row.finish);
    else stretches.push(row);
  }
  if (stretches.length < 2) return undefined;
  return stretches.map(({ start, finish }) => ({
    startedAt: isoTime(start),
    endedAt: finish === now ? null : isoTime(finish),
  }));
}
