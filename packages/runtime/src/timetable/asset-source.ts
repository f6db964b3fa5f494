import type { DagManifest } from "@taskflow/sdk/manifest";
import type { Queries } from "../store/database.js";
import { keyOf, type Source, type Starter, type Wait } from "./source.js";
import { hasRoom, type ScheduleRow } from "./state.js";

type Place = Pick<ScheduleRow, "asset_cursor" | "asset_owed">;

/**
 * Starts a run each time that all of a DAG's assets have been updated. The events of a run are claimed before it is
 * created, under a key that the claim decides, so a crash between the two neither loses nor doubles it.
 */
export class AssetSource implements Source {
  readonly dagId: string;

  constructor(
    private readonly context: Starter & { build: string },
    private readonly dag: DagManifest,
    private readonly uris: readonly string[],
  ) {
    this.dagId = dag.id;
  }

  async step(now: number): Promise<Wait> {
    const { db, build } = this.context;
    const { dagId } = this;
    if ((await this.owed(db)) === undefined) return "asset";
    if (!(await hasRoom(db, this.dag, "asset"))) return "room";
    const cursor = await db.transaction(async (tx) => {
      const owed = await this.owed(tx);
      if (owed !== undefined) {
        await tx.run("UPDATE schedules SET asset_cursor = ?, asset_owed = 1 WHERE dag_id = ?", [owed, dagId]);
      }
      return owed;
    });
    if (cursor === undefined) return "asset";
    await this.context.scheduler.trigger({ dagId, build, kind: "asset", idempotencyKey: keyOf("asset", cursor) });
    await db.run("UPDATE schedules SET asset_owed = 0 WHERE dag_id = ? AND asset_cursor = ?", [dagId, cursor]);
    return now;
  }

  /** The last event that the next run accounts for, if a run is owed. */
  private async owed(db: Queries): Promise<number | undefined> {
    const sql = "SELECT asset_cursor, asset_owed FROM schedules WHERE dag_id = ? AND paused = 0";
    const place = await db.get<Place>(sql, [this.dagId]);
    if (!place || place.asset_cursor === null) return undefined;
    if (place.asset_owed) return place.asset_cursor;

    let last = { id: 0, run_id: "" };
    for (const uri of this.uris) {
      const next = "SELECT id, run_id FROM asset_events WHERE uri = ? AND id > ? ORDER BY id LIMIT 1";
      const event = await db.get<typeof last>(next, [uri, place.asset_cursor]);
      if (!event) return undefined;
      if (event.id > last.id) last = event;
    }
    // The updates that the same run has made since, such as those of a mapped task's other items, come along.
    const ours = `FROM asset_events WHERE uri IN (${this.uris.map(() => "?").join()})`;
    const other = await db.get<{ id: number | null }>(`SELECT min(id) AS id ${ours} AND id > ? AND run_id <> ?`, [
      ...this.uris,
      last.id,
      last.run_id,
    ]);
    if (other?.id != null) {
      const before = await db.get<{ id: number }>(`SELECT max(id) AS id ${ours} AND id < ?`, [...this.uris, other.id]);
      return before!.id;
    }
    const own = await db.get<{ id: number }>(`SELECT max(id) AS id ${ours} AND run_id = ?`, [
      ...this.uris,
      last.run_id,
    ]);
    return own!.id;
  }
}
