import { Asset, AssetEvent, AssetTrigger, AssetWait, Json, Lineage, pageOf } from "@taskflow/runtime/api";
import { z } from "zod";
import { date, idempotencyKey, listOf, paging, type Route } from "./route.js";

const ZONE = "Without an offset, it is in the time zone of the DAGs that are scheduled on the asset.";
const reading = { method: "get", permission: "viewer", scoped: true } as const;

export const assetRoutes = {
  listAssets: { ...reading, path: "/assets", summary: "List assets", response: listOf(Asset) },
  listAssetEvents: {
    ...reading,
    path: "/asset-events",
    summary: "List updates of assets, newest first, with the runs that they started",
    query: z.object({
      uri: z.string().optional(),
      runId: z.string().optional().describe("The run that made them."),
      ...paging,
    }),
    response: pageOf(AssetEvent),
  },
  updateAsset: {
    method: "post",
    path: "/asset-events",
    summary: "Record an update of an asset, for the DAGs that are scheduled on it",
    permission: "operator",
    scoped: true,
    body: z.strictObject({
      uri: z.string(),
      logicalDate: date.optional().describe(`The date that was updated. ${ZONE} Default: now.`),
      intervalStart: date.optional().describe("The start of its data interval. Default: the logical date."),
      metadata: Json.optional().describe("What the runs that it starts find in `context().triggers`."),
      idempotencyKey: idempotencyKey.describe("A repeat with the same key makes no second update of the asset."),
    }),
    response: z.object({ event: AssetEvent, created: z.boolean() }),
    status: 201,
  },
  getLineage: {
    ...reading,
    path: "/lineage",
    summary: "Get the graph of DAGs and assets",
    query: z.object({ uri: z.string().optional().describe("Only what leads to this asset or from it.") }),
    response: Lineage,
  },
  listAssetWaits: {
    ...reading,
    path: "/dags/{dagId}/asset-waits",
    summary: "Say what a DAG that is scheduled on assets still waits for",
    query: z.object(paging),
    response: pageOf(AssetWait),
  },
  listTriggers: {
    ...reading,
    path: "/runs/{runId}/triggers",
    summary: "List the updates of assets that started a run",
    query: z.object(paging),
    response: pageOf(AssetTrigger),
  },
} as const satisfies Record<string, Route>;
