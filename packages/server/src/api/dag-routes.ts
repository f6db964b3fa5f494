import {
  Asset,
  AssetEvent,
  Attention,
  Backfill,
  Calendar,
  Dag,
  DagCounts,
  DagDetail,
  Graph,
  GridRun,
  Json,
  LastRun,
  pageOf,
  RunState,
  TaskDefinition,
  Tick,
  Trends,
} from "@taskflow/runtime/api";
import { DAG_SORTS } from "@taskflow/sdk/dag-list";
import { z } from "zod";
import { date, flag, listOf, paging, type Route, whole } from "./route.js";
import { BackfillStarted } from "./shapes.js";

const build = z.string().optional().describe("A run's `build`. Default: the current one.");

const dagSearch = {
  search: z.string().optional().describe("Part of an id, description, owner or tag."),
  tag: z.string().optional(),
};

export const dagRoutes = {
  listDags: {
    method: "get",
    path: "/dags",
    summary: "List the DAGs of the current build",
    query: z.object({
      ...dagSearch,
      paused: flag.optional(),
      lastRun: LastRun.optional().describe("The state of the newest run."),
      attention: Attention.optional(),
      sort: z.enum(DAG_SORTS).optional().describe("Default: id."),
      ...paging,
    }),
    response: pageOf(Dag),
  },
  countDags: {
    method: "get",
    path: "/dag-counts",
    summary: "Count the DAGs by last run and by what needs attention",
    query: z.object(dagSearch),
    response: DagCounts,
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
  getCalendar: {
    method: "get",
    path: "/dags/{dagId}/calendar",
    summary: "Count a DAG's runs of one year by day",
    query: z.object({ year: whole.min(1000).max(9999).optional().describe("Default: that of the latest run.") }),
    response: Calendar,
  },
  getTrends: {
    method: "get",
    path: "/dags/{dagId}/trends",
    summary: "Get each task's durations, waits and retries in the latest runs",
    query: z.object({ limit: whole.min(1).max(200).optional().describe("How many runs. Default: 50.") }),
    response: Trends,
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
