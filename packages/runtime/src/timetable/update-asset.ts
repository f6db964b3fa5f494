/** Updates an asset for a writer outside Taskflow. */
import { encodeMetadata } from "@taskflow/sdk/asset-metadata";
import { invalidField, TaskflowError } from "@taskflow/sdk/errors";
import { parseDate } from "@taskflow/sdk/parse-date";
import { suggest } from "@taskflow/sdk/suggest";
import { newId } from "../ids.js";
import { hasListener } from "../machine/run/notices.js";
import { listAssetEvents, readAssets } from "../queries/assets.js";
import { currentBuild } from "../queries/current.js";
import type { Scope } from "../queries/scope.js";
import type { AssetEvent } from "../queries/shapes/assets.js";
import type { Store } from "../store.js";
import { saveUpdate } from "../store/asset-updates.js";

export interface UpdateRequest {
  uri: string;
  logicalDate?: string | undefined;
  intervalStart?: string | undefined;
  metadata?: unknown;
  idempotencyKey?: string | undefined;
}

/** A date with no offset is in the time zone of the DAGs that are scheduled on the asset. */
function readTime(field: string, text: string, zones: readonly string[]): number {
  const [time, ...others] = new Set(
    (zones.length > 0 ? zones : ["UTC"]).map((zone) => parseDate(text, zone)?.getTime()),
  );
  if (time === undefined)
    throw invalidField(field, `"${text}" is not a date. Write it as 2026-01-31 or 2026-01-31T06:00:00Z.`);
  if (others.length > 0)
    throw invalidField(
      field,
      `The DAGs on this asset are in the time zones ${zones.join(" and ")}. Give "${text}" a time and an offset.`,
    );
  return time;
}

/** `scope` holds the DAGs that the caller may start, and must hold all that the update can start. */
export async function updateAsset(
  store: Store,
  { uri, logicalDate, intervalStart, metadata, idempotencyKey = newId() }: UpdateRequest,
  scope: Scope = {},
): Promise<{ event: AssetEvent; created: boolean }> {
  const build = await currentBuild(store);
  const known = readAssets(build, scope);
  if (!known.has(uri))
    throw new TaskflowError("not_found", `No DAG names the asset "${uri}". ${suggest(uri, [...known.keys()])}`.trim());
  const { consumers } = readAssets(build).get(uri)!;
  if (consumers.length > known.get(uri)!.consumers.length)
    throw new TaskflowError("forbidden", `This needs the role operator for every DAG that is scheduled on "${uri}".`);

  const zones = [...new Set(build.dags.filter(({ id }) => consumers.includes(id)).map((dag) => dag.timezone ?? "UTC"))];
  const now = Date.now();
  const end = logicalDate === undefined ? now : readTime("logicalDate", logicalDate, zones);
  const start = intervalStart === undefined ? end : readTime("intervalStart", intervalStart, zones);
  if (start > end)
    throw invalidField("intervalStart", "The interval cannot start after the logical date, which is its end.");
  if (
    logicalDate === undefined &&
    build.dags.some(({ id, schedule = {} }) => "perDate" in schedule && consumers.includes(id))
  )
    throw invalidField(
      "logicalDate",
      `A DAG runs on "${uri}" once for each logical date. Give the date that was updated.`,
    );
  const update = {
    uri,
    logical_date: end,
    interval_start: start,
    metadata: metadata === undefined ? null : encodeMetadata(uri, metadata),
    created_at: now,
  };
  const { id, created } = await saveUpdate(
    store.db,
    idempotencyKey,
    update,
    hasListener(build.config, "onAssetUpdated"),
  );
  return { event: (await listAssetEvents(store, { id, ...scope })).items[0]!, created };
}
