/** Assets, their updates and the runs that those started. */
import { conditionOf, urisOf } from "@taskflow/sdk/assets";
import { decode, encode } from "@taskflow/sdk/codec";
import type { Manifest } from "@taskflow/sdk/manifest";
import { parseMapKey } from "../graph/map-key.js";
import type { Hide } from "../secrets/hide.js";
import type { Store } from "../store.js";
import { OF_RUN } from "../store/asset-cursor.js";
import type { DatedEvent } from "../store/asset-dates.js";
import { NO_PRODUCER, type TriggerRow } from "../store/rows.js";
import { findRun } from "./runs.js";
import { inScope, type Scope } from "./scope.js";
import type { Asset, AssetEvent, AssetTrigger, Lineage } from "./shapes/assets.js";
import type { Page } from "./shapes/common.js";
import { allOf, type Condition, cursorKey, isoTime, onePast, type Paging, toPage } from "./sql.js";
import { MOST_LISTED_REPEATS, tryToJson } from "./values.js";

/** The producing run's `params`, whose secrets are hidden in the metadata. */
type WithParams<Row> = Row & { id: number; params: string | null };
const paramsOf = (table: string): string => `(SELECT params FROM runs WHERE runs.run_id = ${table}.run_id) AS params`;

/** The assets that the DAGs of a scope name, by URI. */
export function readAssets(build: Manifest | undefined, { dagIds }: Scope = {}): Map<string, Asset> {
  const assets = new Map<string, Asset>();
  const asset = (uri: string): Asset =>
    assets.get(uri) ?? assets.set(uri, { uri, producers: [], readers: [], consumers: [], lastEvent: null }).get(uri)!;
  for (const dag of build?.dags ?? []) {
    if (dagIds?.has(dag.id) === false) continue;
    for (const uri of urisOf(conditionOf(dag))) asset(uri).consumers.push(dag.id);
    for (const { id: taskId, options } of dag.tasks) {
      for (const uri of options.outlets ?? []) asset(uri).producers.push({ dagId: dag.id, taskId });
      for (const uri of options.inlets ?? []) asset(uri).readers.push({ dagId: dag.id, taskId });
    }
  }
  return assets;
}

/** The updates that the scope's DAGs made, and those made through the API to an asset that they name. */
async function visibleUpdates(store: Store, scope: Scope): Promise<Condition> {
  const [byDag, ...dagIds] = inScope(scope);
  if (!scope.dagIds) return [byDag];
  const [byUri, ...uris] = inScope({ dagIds: new Set(readAssets(await store.builds.current(), scope).keys()) }, "uri");
  return [`(${byDag} OR (dag_id = ? AND ${byUri}))`, ...dagIds, NO_PRODUCER, ...uris];
}

function toTrigger(row: WithParams<TriggerRow>, hide: Hide): AssetTrigger {
  const byTask = row.dag_id !== NO_PRODUCER;
  const metadata = row.metadata === null ? null : hide(decode(row.metadata), row.params ?? encode({}));
  return {
    eventId: row.id,
    uri: row.uri,
    dagId: byTask ? row.dag_id : null,
    runId: byTask ? row.run_id : null,
    taskId: byTask ? row.task_id : null,
    logicalDate: isoTime(row.logical_date),
    dataInterval: { start: isoTime(row.interval_start), end: isoTime(row.logical_date) },
    metadata: tryToJson(metadata, MOST_LISTED_REPEATS) ?? null,
  };
}

export interface AssetEventFilter extends Paging {
  id?: number | undefined;
  uri?: string | undefined;
  /** The run that made them. */
  runId?: string | undefined;
}

/** Gives a function that lists updates. The scope's condition and the secrets are read once for all its calls. */
async function eventLister(
  store: Store,
  scope: Scope,
): Promise<(filter: AssetEventFilter) => Promise<Page<AssetEvent>>> {
  const [visible, hide] = [await visibleUpdates(store, scope), await store.secrets.hider()];
  return async (filter) => {
    const where = allOf(
      ["id = ?", filter.id],
      ["uri = ?", filter.uri],
      ["run_id = ?", filter.runId],
      ["id < ?", cursorKey(filter, "number")[0]],
      visible,
    );
    // The inner query sorts a large run's events by their index alone.
    const rows = await store.db.all<WithParams<DatedEvent>>(
      `SELECT *, ${paramsOf("asset_events")} FROM asset_events
       WHERE id IN (SELECT id FROM asset_events WHERE ${where.sql} ORDER BY id DESC LIMIT ?) ORDER BY id DESC`,
      [...where.params, onePast(filter)],
    );
    const page = await toPage(rows, filter, ["id"], (row) => row);
    const items: AssetEvent[] = [];
    for (const row of page.items) {
      const started = await store.db.all<AssetEvent["started"][number]>(
        `SELECT DISTINCT runs.dag_id AS "dagId", runs.run_id AS "runId", state
         FROM asset_triggers t JOIN runs ON runs.dag_id = consumer_id AND idempotency_key = run_key
         WHERE t.run_id = ? AND task_id = ? AND last_event_id >= ? AND event_id <= ? AND uri = ? ORDER BY 2`,
        [row.run_id, row.task_id, row.id, row.id, row.uri],
      );
      items.push({
        ...toTrigger(row, hide),
        mapIndex: parseMapKey(row.map_key),
        createdAt: isoTime(row.created_at),
        started: started.filter(({ dagId }) => scope.dagIds?.has(dagId) ?? true),
      });
    }
    return { ...page, items };
  };
}

/** Updates of assets, newest first. */
export async function listAssetEvents(store: Store, filter: AssetEventFilter & Scope = {}): Promise<Page<AssetEvent>> {
  return (await eventLister(store, filter))(filter);
}

/** The assets that the current build names, by URI. */
export async function listAssets(store: Store, scope: Scope = {}): Promise<Asset[]> {
  const assets = readAssets(await store.builds.current(), scope);
  const list = await eventLister(store, scope);
  for (const asset of assets.values()) asset.lastEvent = (await list({ uri: asset.uri, limit: 1 })).items[0] ?? null;
  return [...assets.keys()].sort().map((uri) => assets.get(uri)!);
}

/** The updates that started a run, oldest first. */
export async function listTriggers(
  store: Store,
  runId: string,
  filter: Paging & Scope = {},
): Promise<Page<AssetTrigger>> {
  await findRun(store.db, runId);
  const after = cursorKey(filter, "number")[0];
  const where = allOf([OF_RUN, runId], ["event_id > ?", after], await visibleUpdates(store, filter));
  const rows = await store.db.all<WithParams<TriggerRow>>(
    `SELECT *, event_id AS id, ${paramsOf("asset_triggers")} FROM asset_triggers WHERE ${where.sql} ORDER BY event_id LIMIT ?`,
    [...where.params, onePast(filter)],
  );
  const hide = await store.secrets.hider();
  return toPage(rows, filter, ["id"], (row) => toTrigger(row, hide));
}

/** The lineage graph of the current build or, with `uri`, the part of it that leads to that asset or from it. */
export async function getLineage(
  store: Store,
  { uri, dagIds }: Scope & { uri?: string | undefined },
): Promise<Lineage> {
  const { lineageOf, around } = await import("@taskflow/sdk/lineage");
  const whole = lineageOf(((await store.builds.current())?.dags ?? []).filter(({ id }) => dagIds?.has(id) ?? true));
  const graph = uri === undefined ? whole : around(whole, uri);
  return {
    nodes: graph.nodes().map((id) => ({ id, ...graph.node(id) })),
    edges: graph.edges().map((edge) => ({ from: edge.v, to: edge.w, kind: graph.edge(edge).kind })),
  };
}
