import {
  Approval,
  Delivery,
  Instance,
  InstanceDetail,
  Json,
  LogMatch,
  LogRange,
  Note,
  pageOf,
  Run,
  RunKind,
  RunLink,
  RunsChanged,
  RunState,
  RunTask,
  SlaMiss,
  TaskState,
  TaskSummary,
  Timeline,
  Why,
  XCom,
} from "@taskflow/runtime/api";
import { z } from "zod";
import { date, Done, expecting, flag, format, listOf, map, paging, type Route, whole } from "./route.js";
import { Affected, Value } from "./shapes.js";

const taskId = z.string().optional();
const attempt = whole.min(1).optional().describe("Default: the latest.");
const mapIndex = z.array(z.int().nonnegative()).readonly().optional().describe("Default: every instance.");
const range = {
  start: whole.optional().describe("Read on from this offset."),
  end: whole.optional().describe("Without `start`: read up to this offset."),
  bytes: whole.min(1).max(4_194_304).optional().describe("Default: 262144."),
};
const period = {
  from: date.optional().describe("The earliest logical date. Without an offset it is in the zone of `dagId`, or UTC."),
  to: date.optional().describe("The latest logical date. Without a time it means all of that day."),
};
const runFilter = {
  dagId: z.string().optional(),
  state: RunState.optional(),
  kind: RunKind.optional(),
  backfillId: z.string().optional(),
  ...period,
};
const preview = z.boolean().optional().describe("Change nothing.");
const latest = z.boolean().optional().describe("Move the run to the current build.");
const runBatch = {
  runIds: z.array(z.string()).optional().describe("Default: all that pass the filter."),
  ...runFilter,
  preview,
};
const RunAndTasks = Run.extend({ tasks: z.array(RunTask).optional() });

export const runRoutes = {
  triggerRun: {
    method: "post",
    path: "/dags/{dagId}/runs",
    summary: "Start a run",
    body: z.strictObject({
      params: Json.optional(),
      encodedParams: z.string().optional().describe("In place of `params`: devalue text, for dates, maps and so on."),
      idempotencyKey: z
        .string()
        .min(1)
        .max(200)
        .refine((key) => !/\p{Cc}/u.test(key), "Expected no control characters")
        .optional()
        .describe("A repeat gives the first run again."),
      logicalDate: date.optional().describe("Default: now."),
    }),
    response: RunAndTasks,
    status: 201,
  },
  listRuns: {
    method: "get",
    path: "/runs",
    summary: "List runs, newest first",
    query: z.object({ ...runFilter, ...paging }),
    response: pageOf(Run),
  },
  listDagRuns: {
    method: "get",
    path: "/dags/{dagId}/runs",
    summary: "List a DAG's runs, newest first",
    query: z.object({ state: RunState.optional(), kind: RunKind.optional(), ...period, ...paging }),
    response: pageOf(Run),
  },
  getRun: {
    method: "get",
    path: "/runs/{runId}",
    summary: "Get a run",
    query: z.object({
      tasks: flag.optional().describe("`false` leaves out the instances, and a result that is kept elsewhere."),
      wait: whole.max(60).optional().describe("Wait up to this many seconds for the run to end."),
      format: format.describe("`encoded` gives the whole `result` of a run that has succeeded, as devalue text."),
    }),
    response: RunAndTasks,
  },
  getResult: {
    method: "get",
    path: "/runs/{runId}/result",
    summary: "Get a run's result",
    query: z.object({ format }),
    response: Value,
  },
  cancelRun: { method: "post", path: "/runs/{runId}/cancel", summary: "Cancel a run", response: Run },
  resumeRun: {
    method: "post",
    path: "/runs/{runId}/resume",
    summary: "Run again what did not succeed",
    body: z.strictObject({ latest }),
    response: Run,
  },
  cancelRuns: {
    method: "post",
    path: "/runs/cancel",
    summary: "Cancel the chosen runs that are queued or running",
    body: z.strictObject(runBatch),
    response: RunsChanged,
  },
  resumeRuns: {
    method: "post",
    path: "/runs/resume",
    summary: "Resume the chosen runs that failed or were cancelled",
    body: z.strictObject({ ...runBatch, latest }),
    response: RunsChanged,
  },
  listNotes: { method: "get", path: "/runs/{runId}/notes", summary: "List a run's notes", response: listOf(Note) },
  setNote: {
    method: "put",
    path: "/runs/{runId}/notes",
    summary: "Write the note of a run or, with `taskId`, of a task or an instance",
    body: z.strictObject({
      taskId,
      mapIndex: mapIndex.describe("Default: the task as a whole."),
      text: z.string().describe("Markdown. An empty text removes the note."),
      expected: expecting({ text: z.string() }),
    }),
    response: Done,
  },
  why: {
    method: "get",
    path: "/runs/{runId}/why",
    summary: "Explain a wait, skip or failure",
    query: z.object({ taskId, map }),
    response: Why,
  },
  getTimeline: { method: "get", path: "/runs/{runId}/timeline", summary: "Get a run's timeline", response: Timeline },
  listDeliveries: {
    method: "get",
    path: "/runs/{runId}/deliveries",
    summary: "List what was sent to callbacks, mail and listeners",
    query: z.object({
      taskId: taskId.describe("Empty for the run's own."),
      map,
      state: Delivery.shape.state.optional(),
      ...paging,
    }),
    response: pageOf(Delivery),
  },
  listLinks: {
    method: "get",
    path: "/runs/{runId}/links",
    summary: "List the links from and to other runs; with `taskId`, those from that task",
    query: z.object({ taskId, map, ...paging }),
    response: pageOf(RunLink),
  },
  listRunTasks: {
    method: "get",
    path: "/runs/{runId}/tasks",
    summary: "List a run's tasks, with mapped instances counted",
    response: listOf(TaskSummary),
  },
  listInstances: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/instances",
    summary: "List a task's instances, by map index",
    query: z.object({
      state: TaskState.optional(),
      label: z.string().max(200).optional().describe("Part of the label, in any case."),
      offset: whole.optional().describe("Skip this many."),
      ...paging,
    }),
    response: pageOf(Instance),
  },
  getInstance: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}",
    summary: "Get an instance with its attempts",
    query: z.object({ map }),
    response: InstanceDetail,
  },
  clearTask: {
    method: "post",
    path: "/runs/{runId}/tasks/{taskId}/clear",
    summary: "Run a task again",
    body: z.strictObject({
      mapIndex,
      downstream: z.boolean().optional().describe("Also what follows it. Default: false."),
      preview,
    }),
    response: Affected,
  },
  markTask: {
    method: "post",
    path: "/runs/{runId}/tasks/{taskId}/mark",
    summary: "Set a task's state",
    body: z.strictObject({ mapIndex, state: z.enum(["success", "failed", "skipped"]) }),
    response: Affected,
  },
  approveTask: {
    method: "post",
    path: "/runs/{runId}/tasks/{taskId}/approve",
    summary: "Answer an approval",
    body: z.strictObject({
      mapIndex,
      approved: z.boolean().optional().describe("Default: true."),
      values: Json.optional().describe("Must fit the approval's form."),
    }),
    response: Affected,
  },
  listApprovals: {
    method: "get",
    path: "/approvals",
    summary: "List the approvals that wait for an answer, up to 1,000",
    response: listOf(Approval),
  },
  getRunLog: {
    method: "get",
    path: "/runs/{runId}/log",
    summary: "Read part of what a run's own callbacks and listeners printed; by default the end",
    query: z.object(range),
    response: LogRange,
  },
  getLog: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/log",
    summary: "Read part of an attempt's log; by default its end",
    query: z.object({ map, attempt, ...range }),
    response: LogRange,
  },
  searchLog: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/log/search",
    summary: "Find the first lines of an attempt's log that hold a text, in any case",
    query: z.object({ map, attempt, text: z.string().min(1).max(1000), limit: paging.limit }),
    response: z.object({ items: z.array(LogMatch), live: LogRange.shape.live }),
  },
  followLog: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/log/stream",
    summary: "Follow an attempt's log as `log` events; the last has `live: false`",
    query: z.object({ map, attempt, start: whole.optional().describe("Default: 0.") }),
    response: LogRange,
    stream: "events",
  },
  downloadLog: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/log/text",
    summary: "Get an attempt's whole log as plain text",
    query: z.object({ map, attempt }),
    response: z.string(),
    stream: "text",
  },
  listXComs: {
    method: "get",
    path: "/xcoms",
    summary: "List XCom values with previews, newest run first",
    query: z.object({
      dagId: z.string().optional(),
      runId: z.string().optional(),
      taskId,
      map,
      key: z.string().optional(),
      ...paging,
    }),
    response: pageOf(XCom),
  },
  getXCom: {
    method: "get",
    path: "/runs/{runId}/tasks/{taskId}/xcom",
    summary: "Get an XCom value; for a mapped task without `map`, an array",
    query: z.object({ map, key: z.string().optional().describe("Default: the task's result."), format }),
    response: Value,
  },
  listSlaMisses: {
    method: "get",
    path: "/sla-misses",
    summary: "List missed SLAs, latest first",
    query: z.object({ dagId: z.string().optional(), runId: z.string().optional(), ...paging }),
    response: pageOf(SlaMiss),
  },
} as const satisfies Record<string, Route>;
