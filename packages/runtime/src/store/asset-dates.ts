/** The logical dates for which the assets of a DAG with `perDate` have been updated. */
import { nextEvents, saveTriggers } from "./asset-cursor.js";
import { type Database, placeholders, type Queries } from "./database.js";
import type { AssetEventRow } from "./rows.js";

export interface DateRow {
  consumer_id: string;
  logical_date: number;
  /**
   * `open`: an update has yet to be acted on. `failed`: the date lacks an asset whose task has failed since it updated it.
   * `owed`: the date's run may not exist yet. `settled`: nothing is to be done until the next update.
   */
  stage: "open" | "failed" | "owed" | "settled";
  /** The last event that the date's latest run accounts for, or 0 if it has had no run. */
  used_id: number;
  /** The assets that the date had for that run, as JSON. */
  used_uris: string;
  /** The `interval_start` and `latest_until` that the date's latest run gets. */
  interval_start: number | null;
  latest_until: number | null;
}

export type DatedEvent = AssetEventRow & { id: number };

/** How many ids of events one transaction takes in. */
const EVENTS_AT_ONCE = 5000;
export const DATES_AT_ONCE = 100;

/**
 * Opens the dates of the next events after the DAG's `asset_cursor`, and moves that past them. Returns whether there
 * were any, or `undefined` if the DAG is paused.
 */
export async function openDates(db: Database, dagId: string, uris: readonly string[]): Promise<boolean | undefined> {
  const sql = "SELECT asset_cursor AS id FROM schedules WHERE dag_id = ? AND paused = 0 AND asset_cursor IS NOT NULL";
  const cursor = await db.get<{ id: number }>(sql, [dagId]);
  if (!cursor) return undefined;
  const first = Math.min(...(await nextEvents(db, uris, cursor.id)).values());
  if (first === Infinity) return false;
  const events = `FROM asset_events WHERE uri IN (${placeholders(uris)}) AND id >= ? AND id < ?`;
  const values = [...uris, first, first + EVENTS_AT_ONCE];
  await db.transaction(async (tx) => {
    const move = `UPDATE schedules SET asset_cursor = (SELECT max(id) ${events}), asset_owed = 0
      WHERE dag_id = ? AND asset_cursor = ?`;
    if ((await tx.run(move, [...values, dagId, cursor.id])) === 0) return;
    await tx.run(
      `INSERT INTO asset_dates (consumer_id, logical_date, stage)
       SELECT ?, logical_date, 'open' ${events} GROUP BY logical_date
       ON CONFLICT (consumer_id, logical_date) DO UPDATE SET stage = 'open' WHERE asset_dates.stage <> 'owed'`,
      [dagId, ...values],
    );
  });
  return true;
}

/** The next dates that are not settled, oldest first. */
export function unsettledDates(db: Queries, dagId: string, after: number, withFailed: boolean): Promise<DateRow[]> {
  return db.all<DateRow>(
    `SELECT * FROM asset_dates WHERE consumer_id = ? AND stage <> 'settled' AND logical_date > ?
     ${withFailed ? "" : "AND stage <> 'failed'"} ORDER BY logical_date LIMIT ${DATES_AT_ONCE}`,
    [dagId, after],
  );
}

/** The latest update for a date of each of the assets that has one. */
export async function latestEvents(db: Queries, uris: readonly string[], date: number): Promise<DatedEvent[]> {
  const sql = "SELECT * FROM asset_events WHERE uri = ? AND logical_date = ? ORDER BY id DESC LIMIT 1";
  const events: DatedEvent[] = [];
  for (const uri of uris) {
    const event = await db.get<DatedEvent>(sql, [uri, date]);
    if (event) events.push(event);
  }
  return events;
}

/** A date as it was read, and the last of its events that was seen then. */
export interface SeenDate {
  row: DateRow;
  lastId: number;
}

const updatedSince = (uris: readonly string[]): string =>
  `EXISTS (SELECT 1 FROM asset_events WHERE uri IN (${placeholders(uris)}) AND logical_date = ? AND id > ?)`;

/** Changes a date's row, unless it or the date's events have changed since they were seen. */
async function change(
  tx: Queries,
  uris: readonly string[],
  { row, lastId }: SeenDate,
  changes: Partial<DateRow>,
): Promise<boolean> {
  const columns = Object.keys(changes).map((column) => `${column} = ?`);
  const sql = `UPDATE asset_dates SET ${columns.join()}
    WHERE consumer_id = ? AND logical_date = ? AND stage = ? AND used_id = ? AND NOT ${updatedSince(uris)}`;
  const { consumer_id, logical_date, stage, used_id } = row;
  const seen = [consumer_id, logical_date, stage, used_id, ...uris, logical_date, lastId];
  return (await tx.run(sql, [...Object.values(changes), ...seen])) > 0;
}

/** Puts aside dates that get no run for now. */
export async function setStages(
  db: Database,
  uris: readonly string[],
  dates: readonly (SeenDate & Pick<DateRow, "stage">)[],
): Promise<void> {
  if (dates.length === 0) return;
  await db.transaction(async (tx) => {
    await Promise.all(dates.map((date) => change(tx, uris, date, { stage: date.stage })));
  });
}

/**
 * Notes that a date is owed the run with the key `runKey`, and returns its row, unless the date has changed since it was
 * seen. The run's triggers are, for each of `events`, the last update by each instance of the run that made it.
 */
export function oweDate(
  db: Database,
  uris: readonly string[],
  seen: SeenDate,
  run: { key: string; events: readonly DatedEvent[]; latestUntil: number | null },
): Promise<DateRow | undefined> {
  const changes = {
    stage: "owed",
    used_id: seen.lastId,
    used_uris: JSON.stringify(run.events.map(({ uri }) => uri)),
    interval_start: Math.min(...run.events.map((event) => event.interval_start)),
    latest_until: run.latestUntil,
  } as const;
  const lastOfEach = `id IN (
    SELECT max(id) FROM asset_events WHERE uri = ? AND logical_date = ? AND run_id = ? GROUP BY task_id, map_key)`;
  return db.transaction(async (tx) => {
    if (!(await change(tx, uris, seen, changes))) return undefined;
    for (const { uri, logical_date, run_id } of run.events)
      await saveTriggers(tx, seen.row.consumer_id, run.key, lastOfEach, [uri, logical_date, run_id]);
    return { ...seen.row, ...changes };
  });
}

/** Records that an owed date's run exists. The date opens again if it has been updated in the meantime. */
export function settleDate(db: Database, uris: readonly string[], row: DateRow): Promise<unknown> {
  const sql = `UPDATE asset_dates SET stage = CASE WHEN ${updatedSince(uris)} THEN 'open' ELSE 'settled' END
    WHERE consumer_id = ? AND logical_date = ? AND stage = 'owed' AND used_id = ?`;
  const { consumer_id, logical_date, used_id } = row;
  return db.transaction((tx) => tx.run(sql, [...uris, logical_date, used_id, consumer_id, logical_date, used_id]));
}

/** The logical dates of the DAG's unfinished runs, earliest first. */
export async function unfinishedDates(db: Queries, dagId: string): Promise<number[]> {
  const sql = "SELECT DISTINCT logical_date FROM runs WHERE dag_id = ? AND ended_at IS NULL ORDER BY logical_date";
  return (await db.all<{ logical_date: number }>(sql, [dagId])).map((run) => run.logical_date);
}
