import {
  Asset,
  AssetEvent,
  Backfill,
  Dag,
  DagDetail,
  Graph,
  GridRun,
  Json,
  pageOf,
  RunState,
  TaskDefinition,
  Tick,
} from "@taskflow/runtime/api";
import { z } from "zod";
import { date, flag, listOf, paging, type Route, whole } from "./route.js";
import { BackfillStarted } from "./shapes.js";

const build = z.string().optional().describe("A run's `build`. Default: the current one.");

export const dagRoutes = {
  listDags: {
    method: "get",
    path: "/dags",
    summary: "List the DAGs of the current build, by id",
    query: z.object({
      search: z.string().optional().describe("Part of an id, description, owner or tag."),
      tag: z.string().optional(),
      paused: flag.optional(),
      ...paging,
    }),
    response: pageOf(Dag),
  },
  listTags: { method: "get", path: "/tags", summary: "List the tags in use", response: listOf(z.string()) },
  getDag: { method: "get", path: "/dags/{dagId}", summary: "Get a DAG", response: DagDetail },
  getGraph: {
    method: "get",
    path: "/dags/{dagId}/graph",
    summary: "Get a DAG's tasks, groups and edges",
    query: z.object({ build }),
    response: Graph,
  },
  getTask: {
    method: "get",
    path: "/dags/{dagId}/tasks/{taskId}",
    summary: "Get a task's options and source code",
    query: z.object({ build }),
    response: TaskDefinition,
  },
  getGrid: {
    method: "get",
    path: "/dags/{dagId}/grid",
    summary: "List a DAG's runs, newest first, with the state of each task",
    query: z.object({
      state: RunState.optional(),
      ...paging,
      limit: whole.min(1).max(100).optional().describe("Default: 25."),
    }),
    response: pageOf(GridRun),
  },
  nextTicks: {
    method: "get",
    path: "/dags/{dagId}/next",
    summary: "List the next ticks of a DAG's schedule",
    query: z.object({
      after: date.optional().describe("Default: now."),
      count: whole.min(1).max(1000).optional().describe("Default: 5."),
    }),
    response: listOf(Tick),
  },
  pauseDag: { method: "post", path: "/dags/{dagId}/pause", summary: "Stop a DAG's schedule", response: DagDetail },
  unpauseDag: {
    method: "post",
    path: "/dags/{dagId}/unpause",
    summary: "Restart a DAG's schedule",
    response: DagDetail,
  },
  startBackfill: {
    method: "post",
    path: "/dags/{dagId}/backfills",
    summary: "Run a DAG for the ticks of a past period",
    body: z.strictObject({
      from: date,
      to: date,
      concurrency: z.int().positive().optional().describe("How many of its runs may be active at once."),
      rerun: z.boolean().optional().describe("Also run the dates that already succeeded."),
      dryRun: z.boolean().optional(),
      params: Json.optional(),
    }),
    response: BackfillStarted,
  },
  listBackfills: {
    method: "get",
    path: "/backfills",
    summary: "List backfills with their progress, newest first",
    query: z.object({ dagId: z.string().optional(), ...paging }),
    response: pageOf(Backfill),
  },
  getBackfill: { method: "get", path: "/backfills/{backfillId}", summary: "Get a backfill", response: Backfill },
  cancelBackfill: {
    method: "post",
    path: "/backfills/{backfillId}/cancel",
    summary: "Cancel a backfill's unfinished runs",
    response: Backfill,
  },
  listAssets: { method: "get", path: "/assets", summary: "List assets", response: listOf(Asset) },
  listAssetEvents: {
    method: "get",
    path: "/asset-events",
    summary: "List updates of assets, newest first",
    query: z.object({ uri: z.string().optional(), ...paging }),
    response: pageOf(AssetEvent),
  },
} as const satisfies Record<string, Route>;
