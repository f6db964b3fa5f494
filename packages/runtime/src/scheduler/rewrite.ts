/** Changes a run's rows as an `Edit` says. */
import type { Listed } from "../queries/instance-list.js";
import { dropState } from "../store/instance-state.js";
import { INSTANCES } from "../store/rows.js";
import { archiveAttempt, archiveRange } from "./attempts.js";
import type { Edit } from "./edits.js";
import type { Engine } from "./engine.js";
import { recordEnding } from "./instances.js";
import { blankRow, instanceKey, type LiveRun } from "./live-run.js";
import type { Ending } from "./next-step.js";
import { instanceOf } from "./restore.js";
import { inSlices } from "./slices.js";
import type { StoredInstances } from "./stored-instances.js";

/** The rows that it ends must have been loaded. */
export async function rewrite(
  engine: Engine,
  run: LiveRun,
  stored: StoredInstances,
  change: Edit,
  ending: Ending | undefined,
): Promise<void> {
  const { writes } = engine.loop;
  for (const drop of await dropState(engine.store.db, run, change.reset, stored.rows.values())) writes.run(...drop);
  const ranges: { first: Listed; last: Listed }[] = [];
  await inSlices(change.reset, (instance) => {
    const { taskId, key, attempt } = instance;
    const id = instanceKey(taskId, key);
    const whole = stored.rows.get(id);
    const range = ranges.at(-1);
    if (whole) archiveAttempt(engine, whole);
    else if (range && continues(range.last, instance)) range.last = instance;
    else if (attempt > 0) ranges.push({ first: instance, last: instance });

    const blank = Object.assign(blankRow(run.id, taskId, key), { attempt });
    const row = whole ? Object.assign(whole, blank) : blank;
    stored.list.reset(instance);
    if (attempt > 0) {
      stored.rows.set(id, row);
      writes.instances.add(row);
    } else {
      stored.rows.delete(id);
      writes.remove(INSTANCES, row);
    }
  });
  for (const { first, last } of ranges) archiveRange(engine, run.id, first, last);
  await inSlices(change.ended, (instance) => {
    const id = instanceKey(instance.taskId, instance.key);
    const row = stored.rows.get(id) ?? blankRow(run.id, instance.taskId, instance.key);
    stored.rows.set(id, row);
    stored.list.reset(instance);
    // Marking a success as one keeps its result, and marking a failure keeps what went wrong.
    const kept =
      row.state === ending!.state
        ? { value: row.value ?? undefined, error: JSON.parse(row.error ?? "null") as Ending["error"] }
        : {};
    recordEnding(engine, instanceOf(run, row)!, { ...kept, ...ending! });
  });
}

function continues(last: Listed, next: Listed): boolean {
  const adjacent = next.taskId === last.taskId && next.position === last.position + 1;
  return adjacent && next.state === last.state && next.attempt === last.attempt;
}
