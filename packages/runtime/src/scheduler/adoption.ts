/** Takes over runs that have no live owner, and frees what dead owners held. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Transaction } from "../store/database.js";
import type { InstanceRow, OutboxRow, RunRow } from "../store/rows.js";
import { concludeAttempt } from "./attempts.js";
import type { Engine } from "./engine.js";
import { LiveRun } from "./live-run.js";
import { saveRun } from "./progress.js";
import { Remains } from "./remains.js";
import { instanceOf, restore } from "./restore.js";
import { StoredInstances } from "./stored-instances.js";

const ORPHANED = "owner IS NOT NULL AND owner NOT IN (SELECT id FROM owners)";
/** How many runs one step adopts, so that the scheduler's other work goes on meanwhile. */
const ADOPTED_PER_STEP = 100;
/** A step takes no more runs once this many milliseconds went into reading them, so large ones come one at a time. */
const READING_PER_STEP = 100;

/**
 * A run that no live owner can change, with its rows. They are read outside the exclusive step, so that a large run
 * holds up no other, and still hold if the run is claimed as it was `seen`.
 */
export interface Orphan {
  seen: RunRow;
  remains: Remains;
  stored: StoredInstances;
}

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
export async function takeOver(engine: Engine, { seen, remains, stored }: Orphan): Promise<LiveRun | undefined> {
  const { db, builds } = engine.store;
  const { run_id: runId, owner: previous } = seen;
  const [plan, { config }] = await Promise.all([builds.plan(seen.build, seen.dag_id), builds.manifest(seen.build)]);
  let pending: OutboxRow[], last: { seq: number | null } | undefined;
  try {
    const replayed = await db.transaction((tx) => claim(tx, engine.owner.id, seen, remains), { quiet: true });
    if (!replayed) return undefined;
    for (const row of replayed) stored.put(row);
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
  for (const row of stored.rows.values()) {
    const instance = row.state === "running" ? instanceOf(run, row) : undefined;
    if (!instance) continue;
    concludeAttempt(engine, instance, remains.find(row)?.result ?? interrupted);
    stored.put(row);
  }
  if (previous !== null) engine.loop.writes.afterCommit(() => engine.background(forgetIfUnused(engine, previous)));
  return run;
}

/** Gives the rows that it wrote, or `undefined` if the run is no longer as `seen`. */
async function claim(
  tx: Transaction,
  owner: string,
  seen: RunRow,
  remains: Remains,
): Promise<InstanceRow[] | undefined> {
  // Even a claim that is undone may have written rows, so it too outdates what others have read.
  const sql = `UPDATE runs SET owner = ?, changed_at = changed_at + 1
    WHERE run_id = ? AND coalesce(owner, '') = ? AND changed_at = ?`;
  if ((await tx.run(sql, [owner, seen.run_id, seen.owner ?? "", seen.changed_at])) === 0) return undefined;
  // These were left for the last owner. Whoever still waits for one sends it again.
  tx.send("DELETE FROM commands WHERE run_id = ? AND reply IS NULL", [seen.run_id]);
  return remains.replayRelay(tx, seen.run_id);
}

async function forgetIfUnused({ store, executor }: Engine, owner: string): Promise<void> {
  if (!(await store.db.get("SELECT 1 FROM runs WHERE owner = ? LIMIT 1", [owner]))) await executor.forget(owner);
}

/** Fences dead owners off, and frees their slots once their processes are gone. */
export async function reapDeadOwners(engine: Engine): Promise<void> {
  const { db } = engine.store;
  await engine.owner.fenceDead();
  for (const { owner } of await db.all<{ owner: string }>(`SELECT DISTINCT owner FROM claims WHERE ${ORPHANED}`)) {
    const remains = await Remains.of(engine, owner);
    await db.transaction(async (tx) => {
      // Whoever only looks at such a run, or previews a clear, then sees all that it did.
      const touch = "UPDATE runs SET changed_at = changed_at + 1 WHERE run_id = ? AND owner = ?";
      for (const runId of remains.relayed)
        if (await tx.run(touch, [runId, owner])) await remains.replayRelay(tx, runId);
      await tx.run("DELETE FROM claims WHERE owner = ?", [owner]);
    });
  }
}

async function adopt(engine: Engine, orphan: Orphan): Promise<void> {
  const run = await takeOver(engine, orphan);
  if (!run) return;
  const { state, started_at: startedAt, stopping } = run.row;
  if (state === "queued" && startedAt === null && stopping === null && orphan.stored.list.empty)
    engine.admission.request(run);
  else await restore(engine, run, orphan.stored);
}

/** Adopts one run, if it has not ended and nobody looks after it. */
export async function adoptIfOrphaned(engine: Engine, runId: string): Promise<void> {
  const sql = `SELECT * FROM runs WHERE run_id = ? AND ended_at IS NULL AND (owner IS NULL OR ${ORPHANED})`;
  const seen = await engine.store.db.get<RunRow>(sql, [runId]);
  if (!seen) return;
  const remains = await Remains.of(engine, seen.owner);
  const stored = await StoredInstances.read(engine.store, seen);
  await engine.loop.exclusive(() => adopt(engine, { seen, remains, stored }));
}

/** Adopts every run that nobody looks after. One whose build cannot be read is reported once, and left. */
export async function adoptOrphans(engine: Engine, unreadable: Set<string>): Promise<void> {
  const orphans = await engine.store.db.all<RunRow>(
    `SELECT * FROM runs WHERE ${ORPHANED} UNION ALL SELECT * FROM runs WHERE owner IS NULL AND ended_at IS NULL`,
  );
  const remains = new Map<string | null, Remains>();
  for (const { owner } of orphans) if (!remains.has(owner)) remains.set(owner, await Remains.of(engine, owner));

  const readOrReport = async (seen: RunRow): Promise<Orphan[]> => {
    try {
      return [{ seen, remains: remains.get(seen.owner)!, stored: await StoredInstances.read(engine.store, seen) }];
    } catch (error) {
      if (!(error instanceof TaskflowError)) throw error;
      unreadable.add(seen.run_id);
      engine.background(Promise.reject(new Error(`Cannot adopt the run ${seen.run_id}: ${error.message}`)));
      return [];
    }
  };
  const left = orphans.filter((seen) => !unreadable.has(seen.run_id)).reverse();
  while (left.length > 0 && !engine.dispatcher.paused) {
    const some: Orphan[] = [];
    for (
      const until = performance.now() + READING_PER_STEP;
      left.length > 0 && some.length < ADOPTED_PER_STEP && performance.now() < until;
    ) {
      some.push(...(await readOrReport(left.pop()!)));
    }
    await engine.loop.exclusive(async () => {
      for (const orphan of some) await adopt(engine, orphan);
    });
  }
}
