/** Which other processes are at work on a store. */
import { findRun, isServed, liveOwnerIds, type RunRow, type Store } from "@taskflow/runtime/api";
import type { Api } from "./api.js";
import { note } from "./output.js";

/** Whether a process is working on a run or its callbacks, or a server will. */
export async function isAttended(store: Store, run: RunRow): Promise<boolean> {
  if (run.owner !== null && (await liveOwnerIds(store.db, store.project.home)).includes(run.owner)) return true;
  return run.ended_at === null && isServed(store);
}

/** Says so if a run has work to do and no process that would do it. */
export async function noteIfUnattended({ store }: Api, runId: string, original: boolean = false): Promise<void> {
  if (!store) return;
  const run = await findRun(store.db, runId);
  if (run.ended_at !== null || (await isAttended(store, run))) return;
  note(
    `No process is working on the run. Start taskflow serve, or go on with it here: taskflow resume ${runId}${original ? " --original" : ""}`,
  );
}
