import type { AssetCondition } from "@taskflow/sdk/assets";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { advanceAssetCursor, owedEvent, settleAssetCursor } from "../store/asset-cursor.js";
import { hasRoom } from "../store/schedules.js";
import { keyOf, type Source, type Starter } from "./source.js";

export const assetRunKey = (cursor: number): string => keyOf("asset", cursor);

/**
 * Starts a run each time that the updates since the last one meet a DAG's condition. The cursor is stored before the run is created,
 * and is the run's idempotency key, so a crash between the two neither loses nor doubles the run.
 */
export function assetSource(
  { db, scheduler }: Starter,
  build: string,
  dag: DagManifest,
  assets: AssetCondition,
): Source {
  const dagId = dag.id;
  return async (now) => {
    if ((await owedEvent(db, dagId, assets)) === undefined) return Infinity;
    if (!(await hasRoom(db, dag, "asset"))) return "room";
    const cursor = await advanceAssetCursor(db, dagId, assets, assetRunKey);
    if (cursor === undefined) return Infinity;
    await scheduler.trigger({ dagId, build, kind: "asset", idempotencyKey: assetRunKey(cursor) });
    await settleAssetCursor(db, dagId, cursor);
    return now;
  };
}
