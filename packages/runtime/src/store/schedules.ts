/** The stored side of schedules: pauses, and each DAG's place in its schedule. */
import { urisOf } from "@taskflow/sdk/assets";
import type { AssetSchedule, DagManifest, Manifest } from "@taskflow/sdk/manifest";
import type { Database, Queries, Table } from "./database.js";

export interface ScheduleRow {
  dag_id: string;
  paused: 0 | 1;
  /** The schedule that a timetable last saw, as JSON; null while the DAG has none. */
  definition: string | null;
  /** When a timetable first saw that definition. */
  deployed_at: number | null;
  /** The later of `deployed_at` and the last unpause. Without `catchup`, no earlier tick gets a run. */
  active_since: number | null;
  /** The last tick that got a run or was counted as missed. It may lag, since a tick that is fired twice still makes one run. */
  last_tick: number | null;
  /** The last asset event that is accounted for. */
  asset_cursor: number | null;
  /** Whether the run for the events up to `asset_cursor` may not exist yet. */
  asset_owed: 0 | 1;
  /** Why the last run could not be started. */
  error: string | null;
}

/** How many of a DAG's ticks have got no run in all, and the first and last of the latest gap. */
export interface MissedRow {
  missed_ticks: number;
  missed_from: number | null;
  missed_to: number | null;
}

export interface Tick {
  logicalDate: number;
  /** The tick before it, even if that is before `startDate`. */
  intervalStart: number;
}

/** Ticks in a row that got no run. */
export interface MissedTicks {
  count: number;
  from: number;
  to: number;
}

const SCHEDULES: Table<ScheduleRow> = {
  name: "schedules",
  key: ["dag_id"],
  columns: [
    "dag_id",
    "paused",
    "definition",
    "deployed_at",
    "active_since",
    "last_tick",
    "asset_cursor",
    "asset_owed",
    "error",
  ],
};

/** Pauses or unpauses a DAG's schedule. Runs that have started go on, and it can still be triggered. */
export async function setPaused(db: Database, dagId: string, paused: boolean): Promise<void> {
  await db.transaction(async (tx) => {
    if (paused) {
      const sql = "INSERT INTO schedules (dag_id, paused) VALUES (?, 1) ON CONFLICT (dag_id) DO UPDATE SET paused = 1";
      await tx.run(sql, [dagId]);
    } else {
      // With no row, `newDags: "paused"` would still count the DAG as new.
      await tx.run("INSERT INTO schedules (dag_id) VALUES (?) ON CONFLICT (dag_id) DO NOTHING", [dagId]);
      const sql = "UPDATE schedules SET paused = 0, active_since = ? WHERE dag_id = ? AND paused = 1";
      await tx.run(sql, [Date.now(), dagId]);
    }
    await announce(tx);
  });
}

/** What other processes can change for a timetable: the current build, `announce`'s counter and the last asset event. */
export interface Versions {
  build: string | null;
  version: string;
  event: number | null;
}

export async function readVersions(db: Queries): Promise<Versions> {
  return (await db.get<Versions>(`SELECT
    (SELECT value FROM settings WHERE name = 'current_build') AS build,
    (SELECT value FROM settings WHERE name = 'schedules_version') AS version,
    (SELECT max(id) FROM asset_events) AS event`))!;
}

/** Tells every timetable that pauses or backfills have changed. */
export async function announce(tx: Queries): Promise<void> {
  await tx.run("UPDATE settings SET value = CAST(CAST(value AS INTEGER) + 1 AS TEXT) WHERE name = 'schedules_version'");
}

export async function readSchedules(db: Queries, where = ""): Promise<Map<string, ScheduleRow & MissedRow>> {
  const rows = await db.all<ScheduleRow & MissedRow>(`SELECT * FROM schedules ${where}`);
  return new Map(rows.map((row) => [row.dag_id, row]));
}

/** The last asset event before a build, after which its new asset schedules count. Undefined unless the build is current. */
export async function firstCursor(db: Queries, hash: string): Promise<number | undefined> {
  const sql = `SELECT (SELECT coalesce(max(id), 0) FROM asset_events e WHERE e.created_at < b.created_at) AS seen
    FROM builds b JOIN settings s ON s.name = 'current_build' AND s.value = b.hash WHERE b.hash = ?`;
  return (await db.get<{ seen: number }>(sql, [hash]))?.seen;
}

/** The assets of the DAGs that run `perDate`. */
export async function perDateUris(db: Queries): Promise<string[]> {
  const rows = await readSchedules(db, `WHERE definition LIKE '%"perDate":true%'`);
  return urisOf([...rows.values()].map((row) => (JSON.parse(row.definition!) as [AssetSchedule])[0].assets));
}

/** Notes which schedules the current build adds, changes or removes. Does nothing if the build is no longer current. */
export function registerSchedules(db: Database, { hash, dags, config }: Manifest, now: number): Promise<void> {
  return db.transaction(async (tx) => {
    const seen = await firstCursor(tx, hash);
    if (seen === undefined) return;
    const rows = await readSchedules(tx);
    const scheduled = new Map(dags.filter((dag) => dag.schedule).map((dag) => [dag.id, dag]));
    const changed: ScheduleRow[] = [];
    for (const id of new Set([...rows.keys(), ...scheduled.keys()])) {
      const dag = scheduled.get(id);
      const row = rows.get(id);
      const definition = dag ? JSON.stringify([dag.schedule, dag.timezone, dag.startDate, dag.endDate]) : null;
      if (definition === row?.definition) continue;
      const onAssets = dag?.schedule !== undefined && "assets" in dag.schedule;
      if (row?.asset_cursor != null) {
        // A date that was found to lack an asset may not lack it under the new schedule, and gets no run for that.
        const which = onAssets && "perDate" in dag.schedule! ? "AND stage = 'settled' AND used_id = 0" : "";
        await tx.run(`DELETE FROM asset_dates WHERE consumer_id = ? ${which}`, [id]);
      }
      changed.push({
        dag_id: id,
        paused: row?.paused ?? (config.newDags === "paused" ? 1 : 0),
        definition,
        deployed_at: now,
        active_since: now,
        last_tick: row?.last_tick ?? null,
        asset_cursor: onAssets ? (row?.asset_cursor ?? seen) : null,
        asset_owed: onAssets ? (row?.asset_owed ?? 0) : 0,
        error: null,
      });
    }
    await tx.upsert(SCHEDULES, changed);
  });
}

export function saveScheduleError(db: Queries, dagId: string, error: string | null): Promise<unknown> {
  return db.run("UPDATE schedules SET error = ? WHERE dag_id = ?", [error, dagId]);
}

export async function readLastTick(db: Queries, dagId: string): Promise<number | null | undefined> {
  return (await db.get<ScheduleRow>("SELECT last_tick FROM schedules WHERE dag_id = ?", [dagId]))?.last_tick;
}

/** The last tick before `time` that has got a run or been counted as missed. It allows for the lag of `last_tick`. */
export async function readSettledTick(db: Queries, dagId: string, time: number): Promise<number> {
  const sql = `SELECT logical_date FROM runs WHERE dag_id = ? AND logical_date < ? AND kind = 'scheduled'
    ORDER BY logical_date DESC LIMIT 1`;
  const run = await db.get<{ logical_date: number }>(sql, [dagId, time]);
  return Math.max(run?.logical_date ?? -Infinity, (await readLastTick(db, dagId)) ?? -Infinity);
}

/** Counts the ticks as missed, and moves `last_tick` past them. Returns false if another server has got further. */
export async function saveMissedTicks(db: Queries, dagId: string, { count, from, to }: MissedTicks): Promise<boolean> {
  const sql = `UPDATE schedules SET missed_ticks = missed_ticks + ?, missed_from = ?, missed_to = ?, last_tick = ?
    WHERE dag_id = ? AND (last_tick IS NULL OR last_tick < ?)`;
  return (await db.run(sql, [count, from, to, to, dagId, from])) > 0;
}

/** Moves each DAG's `last_tick` forward, never back. */
export function saveLastTicks(db: Database, ticks: [dagId: string, tick: number][]): Promise<void> {
  return db.transaction(async (tx) => {
    const sql = "UPDATE schedules SET last_tick = ? WHERE dag_id = ? AND (last_tick IS NULL OR last_tick < ?)";
    for (const [dagId, tick] of ticks) tx.send(sql, [tick, dagId, tick]);
  });
}

/** How many runs one schedule keeps unfinished while it works off a backlog, unless the DAG has `maxActiveRuns`. */
export const BACKLOG_RUNS = 16;

/** Whether a schedule with a backlog may start another run now. */
export async function hasRoom(db: Queries, dag: DagManifest, kind: "scheduled" | "asset"): Promise<boolean> {
  const sql = "SELECT count(*) AS runs FROM runs WHERE dag_id = ? AND ended_at IS NULL AND kind = ?";
  const { runs } = (await db.get<{ runs: number }>(sql, [dag.id, kind]))!;
  return runs < (dag.maxActiveRuns ?? BACKLOG_RUNS);
}
