import {
  Attention,
  AwaitedRun,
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
  Rerun,
  RerunPreview,
  RunState,
  TaskDefinition,
  Tick,
  Trends,
  Unbuilt,
} from "@taskflow/runtime/api";
import { DAG_SORTS } from "@taskflow/sdk/dag-list";
import { isZone } from "@taskflow/sdk/zone";
import { z } from "zod";
import { date, flag, idempotencyKey, listOf, paging, type Route, whole } from "./route.js";
import { BackfillStarted } from "./shapes.js";

const build = z.string().optional().describe("A run's `build`. Default: the current one.");

const dagSearch = {
  search: z.string().optional().describe("Part of an id, description, owner or tag."),
  tag: z.string().optional(),
};

const rerunRequest = z.strictObject({
  from: date,
  to: date,
  tasks: z
    .array(z.string().min(1).max(1000))
    .max(1000)
    .optional()
    .describe("Tasks, groups and globs. Default: every task."),
  downstream: z.boolean().optional().describe("Also what follows them."),
  onlyFailed: z.boolean().optional().describe("Only the instances that failed."),
  original: z.boolean().optional().describe("Keep each run's own build."),
  concurrency: z.int().positive().optional().describe("How many of its runs may be active at once."),
});

export const dagRoutes = {
  listDags: {
    method: "get",
    path: "/dags",
    summary: "List the DAGs of the current build",
    permission: "viewer",
    scoped: true,
    query: z.object({
      ...dagSearch,
      formerly: z.string().optional().describe("An id that the DAG had before it was renamed."),
      paused: flag.optional(),
      lastRun: LastRun.optional().describe("The state of the run with the latest logical date."),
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
    permission: "viewer",
    scoped: true,
    query: z.object(dagSearch),
    response: DagCounts,
  },
  listTags: {
    method: "get",
    path: "/tags",
    summary: "List the tags in use",
    permission: "viewer",
    scoped: true,
    response: listOf(z.string()),
  },
  getDag: { method: "get", path: "/dags/{dagId}", summary: "Get a DAG", permission: "viewer", response: DagDetail },
  getGraph: {
    method: "get",
    path: "/dags/{dagId}/graph",
    summary: "Get a DAG's tasks, groups and edges",
    permission: "viewer",
    query: z.object({ build }),
    response: Graph,
  },
  getTask: {
    method: "get",
    path: "/dags/{dagId}/tasks/{taskId}",
    summary: "Get a task's options and source code",
    permission: "viewer",
    query: z.object({ build }),
    response: TaskDefinition,
  },
  getGrid: {
    method: "get",
    path: "/dags/{dagId}/grid",
    summary: "List a DAG's runs, latest logical date first, with the state of each task",
    permission: "viewer",
    query: z.object({
      state: RunState.optional(),
      from: date.optional().describe("The earliest logical date."),
      to: date.optional().describe("The latest logical date. Without a time it means all of that day."),
      ...paging,
      limit: whole.min(1).max(100).optional().describe("Default: 25."),
    }),
    response: pageOf(GridRun),
  },
  getCalendar: {
    method: "get",
    path: "/dags/{dagId}/calendar",
    summary: "Count a DAG's runs of one year by day",
    permission: "viewer",
    query: z.object({ year: whole.min(1000).max(9999).optional().describe("Default: that of the latest run.") }),
    response: Calendar,
  },
  getTrends: {
    method: "get",
    path: "/dags/{dagId}/trends",
    summary: "Get each task's durations, waits and retries in the latest runs",
    permission: "viewer",
    query: z.object({ limit: whole.min(1).max(200).optional().describe("How many runs. Default: 50.") }),
    response: Trends,
  },
  nextTicks: {
    method: "get",
    path: "/dags/{dagId}/next",
    summary: "List the next ticks of a DAG's schedule",
    permission: "viewer",
    query: z.object({
      after: date.optional().describe("Default: now."),
      count: whole.min(1).max(10_000).optional().describe("Default: 5."),
    }),
    response: listOf(Tick),
  },
  getAwaited: {
    method: "get",
    path: "/dags/{dagId}/awaited",
    summary: "Find the run that a waitFor on another server waits for",
    permission: "viewer",
    query: z.object({
      logicalDate: z.iso.datetime({ offset: true }).optional().describe("That of the run that waits. Default: now."),
      offset: z.coerce
        .number<number>()
        .min(0)
        .max(1e13)
        .optional()
        .describe("How much earlier the awaited date is, in milliseconds."),
      inDays: flag.optional().describe("Counts the offset on the calendar."),
      timezone: z
        .string()
        .refine(isZone, "Expected an IANA time zone")
        .optional()
        .describe("That of the DAG that waits."),
      task: z.string().optional().describe("Default: the whole run."),
    }),
    response: AwaitedRun,
  },
  pauseDag: {
    method: "post",
    path: "/dags/{dagId}/pause",
    summary: "Stop a DAG's schedule",
    permission: "operator",
    response: DagDetail,
  },
  unpauseDag: {
    method: "post",
    path: "/dags/{dagId}/unpause",
    summary: "Restart a DAG's schedule",
    permission: "operator",
    response: DagDetail,
  },
  startBackfill: {
    method: "post",
    path: "/dags/{dagId}/backfills",
    summary: "Run a DAG for the ticks of a past period",
    permission: "operator",
    body: z.strictObject({
      from: date,
      to: date,
      concurrency: z.int().positive().optional().describe("How many of its runs may be active at once."),
      rerun: z.boolean().optional().describe("Also run the dates that already succeeded."),
      dryRun: z.boolean().optional(),
      idempotencyKey: idempotencyKey.describe("A repeat gives the first backfill again."),
      params: Json.optional(),
    }),
    response: BackfillStarted,
  },
  listBackfills: {
    method: "get",
    path: "/backfills",
    summary: "List backfills with their progress, newest first",
    permission: "viewer",
    scoped: true,
    query: z.object({ dagId: z.string().optional(), ...paging }),
    response: pageOf(Backfill),
  },
  getBackfill: {
    method: "get",
    path: "/backfills/{backfillId}",
    summary: "Get a backfill",
    permission: "viewer",
    response: Backfill,
  },
  retryBackfill: {
    method: "post",
    path: "/backfills/{backfillId}/retry",
    summary: "Start a backfill of the dates of this one that have not succeeded, with its params",
    permission: "operator",
    response: BackfillStarted,
  },
  cancelBackfill: {
    method: "post",
    path: "/backfills/{backfillId}/cancel",
    summary: "Cancel a backfill's unfinished runs",
    permission: "operator",
    response: Backfill,
  },
  previewRerun: {
    method: "post",
    path: "/dags/{dagId}/reruns/preview",
    summary: "Say what a rerun would do, and change nothing",
    permission: "operator",
    body: rerunRequest,
    response: RerunPreview,
  },
  startRerun: {
    method: "post",
    path: "/dags/{dagId}/reruns",
    summary: "Run tasks again in the runs of a period",
    permission: "operator",
    body: rerunRequest,
    response: z.object({ rerun: Rerun.nullable().describe("Null if no run fits."), unbuilt: Unbuilt }),
  },
  listReruns: {
    method: "get",
    path: "/dags/{dagId}/reruns",
    summary: "List a DAG's reruns with their progress, newest first",
    permission: "viewer",
    query: z.object(paging),
    response: pageOf(Rerun),
  },
  getRerun: {
    method: "get",
    path: "/dags/{dagId}/reruns/{rerunId}",
    summary: "Get a rerun",
    permission: "viewer",
    response: Rerun,
  },
  cancelRerun: {
    method: "post",
    path: "/dags/{dagId}/reruns/{rerunId}/cancel",
    summary: "Cancel a rerun's unfinished runs, and leave those that still wait as they are",
    permission: "operator",
    response: Rerun,
  },
} as const satisfies Record<string, Route>;
