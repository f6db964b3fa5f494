/** Takes over runs that have no live owner, and frees what dead owners held. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Transaction } from "../store/database.js";
import type { InstanceRow, OutboxRow, RunRow } from "../store/rows.js";
import { concludeAttempt } from "./attempts.js";
import type { Engine } from "./engine.js";
import { LiveRun } from "./live-run.js";
import { saveRun } from "./progress.js";
import { Remains } from "./remains.js";
import { instanceOf, loadInstances, restore } from "./restore.js";

const ORPHANED = "owner IS NOT NULL AND owner NOT IN (SELECT id FROM owners)";
/** How many runs one step adopts, so that the scheduler's other work goes on meanwhile. */
const ADOPTED_PER_STEP = 100;

export async function storedRun({ store }: Engine, runId: string): Promise<RunRow> {
  const row = await store.db.get<RunRow>("SELECT * FROM runs WHERE run_id = ?", [runId]);
  if (!row) throw new TaskflowError("not_found", `There is no run "${runId}". \`taskflow runs list\` shows the ids.`);
  return row;
}

/** Undoes a claim whose commit may or may not have happened. */
export function disown({ loop, owner }: Engine, runId: string, previous: string | null = null): void {
  loop.writes.run("UPDATE runs SET owner = ? WHERE run_id = ? AND owner = ?", [previous, runId, owner.id]);
}

/**
 * For an exclusive step: becomes the owner of a run that is still as `seen`, and concludes the attempts that were
 * running. The caller restores it. Gives `undefined` if another scheduler was quicker.
 */
export async function takeOver(
  engine: Engine,
  seen: RunRow,
  remains: Remains,
): Promise<{ run: LiveRun; rows: Map<string, InstanceRow> } | undefined> {
  const { db, builds } = engine.store;
  const { run_id: runId, owner: previous } = seen;
  const [plan, { config }] = await Promise.all([builds.plan(seen.build, seen.dag_id), builds.manifest(seen.build)]);
  let rows: Map<string, InstanceRow>, pending: OutboxRow[], last: { seq: number | null } | undefined;
  try {
    if (!(await db.transaction((tx) => claim(tx, engine.owner.id, seen, remains), { quiet: true }))) return undefined;
    rows = await loadInstances(db, runId);
    pending = await db.all("SELECT * FROM outbox WHERE run_id = ? AND state = 'pending' ORDER BY seq", [runId]);
    last = await db.get("SELECT max(seq) AS seq FROM outbox WHERE run_id = ?", [runId]);
  } catch (error) {
    disown(engine, runId, previous);
    throw error;
  }

  const run = new LiveRun({ ...seen, owner: engine.owner.id }, plan, config);
  // Its last owner had made room for it, and died before starting it.
  if (seen.state === "running" && seen.started_at === null) {
    run.row.state = "queued";
    saveRun(engine, run);
  }
  run.seq = last?.seq ?? 0;
  engine.runs.set(runId, run);
  for (const event of pending) engine.outbox.send(run, event);
  const message = "The attempt was interrupted: its scheduler or host died. `taskflow resume` runs it again.";
  const interrupted = { outcome: { type: "interrupted", message }, startedAt: 0, endedAt: engine.clock.now() } as const;
  for (const row of rows.values()) {
    const instance = row.state === "running" ? instanceOf(run, row) : undefined;
    if (instance) concludeAttempt(engine, instance, remains.find(row)?.result ?? interrupted);
  }
  if (previous !== null) engine.loop.writes.afterCommit(() => engine.background(forgetIfUnused(engine, previous)));
  return { run, rows };
}

async function claim(tx: Transaction, owner: string, seen: RunRow, remains: Remains): Promise<boolean> {
  const sql = "UPDATE runs SET owner = ? WHERE run_id = ? AND coalesce(owner, '') = ? AND changed_at = ?";
  if ((await tx.run(sql, [owner, seen.run_id, seen.owner ?? "", seen.changed_at])) === 0) return false;
  // These were left for the last owner. Whoever still waits for one sends it again.
  tx.send("DELETE FROM commands WHERE run_id = ? AND reply IS NULL", [seen.run_id]);
  await remains.replayRelay(tx, seen.run_id);
  return true;
}

async function forgetIfUnused({ store, executor }: Engine, owner: string): Promise<void> {
  if (!(await store.db.get("SELECT 1 FROM runs WHERE owner = ? LIMIT 1", [owner]))) await executor.forget(owner);
}

/** Fences dead owners off, and frees their slots once their processes are gone. */
export async function reapDeadOwners(engine: Engine): Promise<void> {
  const { db } = engine.store;
  await engine.owner.fenceDead();
  for (const { owner } of await db.all<{ owner: string }>(`SELECT DISTINCT owner FROM claims WHERE ${ORPHANED}`)) {
    await engine.executor.recover(owner);
    await db.run("DELETE FROM claims WHERE owner = ?", [owner]);
  }
}

async function adopt(engine: Engine, seen: RunRow, remains: Remains): Promise<void> {
  const taken = await takeOver(engine, seen, remains);
  if (!taken) return;
  const { row } = taken.run;
  if (row.state === "queued" && row.started_at === null && row.stopping === null) engine.admission.request(taken.run);
  else restore(engine, taken.run, taken.rows);
}

/** Adopts one run, if it has not ended and nobody looks after it. */
export async function adoptIfOrphaned(engine: Engine, runId: string): Promise<void> {
  const sql = `SELECT * FROM runs WHERE run_id = ? AND ended_at IS NULL AND (owner IS NULL OR ${ORPHANED})`;
  const seen = await engine.store.db.get<RunRow>(sql, [runId]);
  if (!seen) return;
  const remains = await Remains.of(engine, seen.owner);
  await engine.loop.exclusive(() => adopt(engine, seen, remains));
}

/** Adopts every run that nobody looks after. One whose build cannot be read is reported once, and left. */
export async function adoptOrphans(engine: Engine, unreadable: Set<string>): Promise<void> {
  const orphans = await engine.store.db.all<RunRow>(
    `SELECT * FROM runs WHERE ${ORPHANED} UNION ALL SELECT * FROM runs WHERE owner IS NULL AND ended_at IS NULL`,
  );
  const remains = new Map<string | null, Remains>();
  for (const { owner } of orphans) if (!remains.has(owner)) remains.set(owner, await Remains.of(engine, owner));

  const adoptOrReport = async (seen: RunRow): Promise<void> => {
    try {
      await adopt(engine, seen, remains.get(seen.owner)!);
    } catch (error) {
      if (!(error instanceof TaskflowError)) throw error;
      unreadable.add(seen.run_id);
      engine.background(Promise.reject(new Error(`Cannot adopt the run ${seen.run_id}: ${error.message}`)));
    }
  };
  const left = orphans.filter((seen) => !unreadable.has(seen.run_id));
  while (left.length > 0 && !engine.dispatcher.paused) {
    const some = left.splice(0, ADOPTED_PER_STEP);
    await engine.loop.exclusive(async () => {
      for (const seen of some) await adoptOrReport(seen);
    });
  }
}
