import { z } from "zod";
import {
  ErrorInfo,
  InstanceRef,
  Json,
  MapIndex,
  Reason,
  RunState,
  StateCounts,
  TaskState,
  Time,
  Unbuilt,
} from "./common.js";

/** What started a run. */
export const RunKind = z.enum(["manual", "scheduled", "backfill", "asset", "triggered"]);

export const Run = z
  .object({
    runId: z.string(),
    dagId: z.string(),
    state: RunState,
    result: Json.describe("What `flow` returned, or null."),
    resultOmitted: z.literal(true).optional().describe("The result is kept elsewhere: ask for it by itself."),
    startedAt: Time.nullable(),
    endedAt: Time.nullable(),
    createdAt: Time,
    kind: RunKind,
    logicalDate: Time,
    dataInterval: z.object({ start: Time, end: Time }),
    params: Json,
    givenParams: Json.optional().describe("The params as they were entered, if the schema changed them."),
    error: ErrorInfo.nullable(),
    stopping: z.enum(["cancelled", "timeout"]).nullable().describe("Why the run is winding down."),
    build: z.string(),
    currentBuild: z.string().optional().describe("The build that new runs use, if that is another."),
    stale: z.literal(true).optional().describe("Some of its results were computed from ones that were replaced."),
    resumeFirst: z
      .array(z.string())
      .optional()
      .describe("Up to five stale runs that it waits for. Until they are resumed, a resume leaves it stale."),
    backfillId: z.string().nullable(),
    repairedBy: z
      .string()
      .optional()
      .describe("The later run of the same logical date that succeeded where this did not."),
    note: z.string().optional().describe("What a person wrote about the run, in Markdown."),
  })
  .meta({ id: "Run" });
/** One execution of a DAG. Times are ISO strings. */
export type Run = z.infer<typeof Run>;

export const RunsChanged = z.object({
  total: z.int(),
  runIds: z.array(z.string()).describe("The runs that were changed or, in a preview, would be."),
  runs: z
    .array(Run.pick({ runId: true, dagId: true, logicalDate: true, state: true }))
    .describe("The first 1,000 of them, in the state that they had."),
  unbuilt: Unbuilt,
  refused: z.array(z.object({ runId: z.string(), message: z.string() })).describe("The runs that were left alone."),
  moves: z
    .array(
      z.object({
        dagId: z.string(),
        runs: z.int(),
        build: z.string(),
        previousBuild: z.string(),
        changes: z.array(z.string()),
      }),
    )
    .describe("How many of the runs move from one build to another, and what differs."),
});
/** What came of a command to several runs. */
export type RunsChanged = z.infer<typeof RunsChanged>;

export const Note = z.object({
  taskId: z.string().nullable().describe("Null for the run's own note."),
  mapIndex: MapIndex,
  text: z.string().describe("Markdown."),
  author: z.string(),
  updatedAt: Time,
});
/** What a person wrote about a run, a task or an instance. */
export type Note = z.infer<typeof Note>;

export const RunTask = z.object({
  id: z.string(),
  mapIndex: MapIndex,
  state: TaskState,
  attempts: z.int(),
  stale: z.literal(true).optional().describe("It read a result that has been replaced since, or a stale one."),
  cached: z.literal(true).optional().describe("Its result is from the cache. Its reason names the `source`."),
});
/** An instance, in brief. */
export type RunTask = z.infer<typeof RunTask>;

export const RunWithTasks = Run.extend({ tasks: z.array(RunTask) });
/** A run with all of its instances. */
export type RunWithTasks = z.infer<typeof RunWithTasks>;

/** One task of a run, with its mapped instances summed up. */
export const TaskSummary = z
  .object({
    id: z.string(),
    state: TaskState.describe("For a mapped task, the state that most needs attention."),
    mapped: z.boolean(),
    allowFailure: z.boolean(),
    total: z.int(),
    counts: StateCounts,
    stale: z.int().optional().describe("How many of its instances are stale, if any."),
    cached: z.int().optional().describe("How many of its instances took their result from the cache, if any."),
    attempts: z.int().describe("The highest attempt number."),
    pool: z.string().nullable(),
    queuedAt: Time.nullable().describe("When the first instance was ready. Until `startedAt` it waited for a slot."),
    startedAt: Time.nullable(),
    lastStartedAt: Time.nullable().describe("When the latest instance started."),
    endedAt: Time.nullable().describe("Null until every instance has ended."),
    stretches: z
      .array(z.object({ startedAt: Time, endedAt: Time.nullable() }))
      .optional()
      .describe("When its instances ran, if there were pauses between them, as before a resume."),
    sharing: z
      .object({ estimate: z.number(), text: z.string() })
      .optional()
      .describe('Once the run has ended: how many milliseconds `isolation: "shared"` would take, if far fewer.'),
    error: ErrorInfo.nullable().describe("That of the first failed instance."),
    wait: Reason.nullable().describe("Why its ready instances have not started."),
  })
  .meta({ id: "TaskSummary" });
export type TaskSummary = z.infer<typeof TaskSummary>;

const times = { queuedAt: Time.nullable(), startedAt: Time.nullable(), endedAt: Time.nullable() };

export const Instance = RunTask.extend({
  ...times,
  label: z.string().nullable(),
  error: ErrorInfo.nullable(),
  reason: Reason.nullable(),
}).meta({ id: "Instance" });
/** A task within a run, at one map index. */
export type Instance = z.infer<typeof Instance>;

export const Attempt = z
  .object({
    attempt: z.int(),
    state: TaskState,
    ...times,
    pool: z.string().nullable(),
    slots: z.int().nullable(),
    pools: z.record(z.string(), z.int()).optional().describe("The slots of each pool, if it held several."),
    build: z.string().nullable().describe("Null for an attempt that release 0.1.0 made."),
    queue: z.string().nullable(),
    worker: z.string().nullable(),
    peakMemory: z.number().nullable().describe("In bytes. Null in a shared process."),
    cpuTime: z.number().nullable().describe("In milliseconds. Null in a shared process."),
    error: ErrorInfo.nullable(),
    callbackError: ErrorInfo.nullable().describe("A failure of `onExecute`."),
    reason: Reason.nullable(),
    links: z.array(z.object({ title: z.string(), url: z.string() })),
    rendered: z.array(z.object({ title: z.string(), text: z.string() })),
  })
  .meta({ id: "Attempt" });
/** One try of an instance. */
export type Attempt = z.infer<typeof Attempt>;

export const InstanceDetail = Instance.extend({
  history: z.array(Attempt).describe("Every attempt, oldest first, the current one included."),
});
/** An instance with its attempts. */
export type InstanceDetail = z.infer<typeof InstanceDetail>;

export const Timeline = z.object({
  tasks: z.array(TaskSummary),
  earlier: z
    .array(z.object({ id: z.string(), attempt: z.int(), state: TaskState, ...times }))
    .describe("The replaced attempts of the tasks that are not mapped."),
  criticalPath: z.array(z.string()).describe("Task ids, first to last: each is the upstream that ended latest."),
});
/** When each task of a run waited and ran. */
export type Timeline = z.infer<typeof Timeline>;

export const GridRun = Run.extend({
  states: z.record(z.string(), TaskState).describe("By task id. A task that the run's build lacks is left out."),
  counts: z.record(z.string(), StateCounts).describe("By task id, for mapped tasks."),
  staleTasks: z.array(z.string()).optional().describe("The ids of the tasks that have a stale instance."),
  formerIds: z
    .record(z.string(), z.string())
    .optional()
    .describe("For each task that was renamed since, its id in this run."),
});
/** A run with one state per task. */
export type GridRun = z.infer<typeof GridRun>;

/** One line of an explanation. A step explains the nearest one before it that has a lower `depth`. */
export const WhyStep = z.object({
  depth: z.int(),
  runId: z.string(),
  taskId: z.string().nullable().describe("Null for a step about a whole run."),
  mapIndex: MapIndex,
  state: TaskState,
  text: z.string(),
});
export type WhyStep = z.infer<typeof WhyStep>;

export const Why = z.object({ runId: z.string(), dagId: z.string(), state: RunState, steps: z.array(WhyStep) });
/** Why a run or a task is in its state. */
export type Why = z.infer<typeof Why>;

export const Delivery = z.object({
  eventId: z.string(),
  type: z.string().describe("The callback option or listener method."),
  receiver: z.enum(["callback", "dag", "email", "listener"]).describe("`dag` is the DAG's own callback."),
  taskId: z.string().nullable(),
  mapIndex: MapIndex,
  state: z.enum(["pending", "delivered", "failed"]).describe("`failed` means given up."),
  tries: z.int(),
  error: ErrorInfo.nullable(),
  giveUpAt: Time.nullable().describe("Until when a pending one that has failed is tried again."),
  createdAt: Time,
});
/** An event on its way to a callback, an address or a listener. */
export type Delivery = z.infer<typeof Delivery>;

export const RunLink = z.object({
  kind: z.enum(["triggered", "awaited"]),
  from: InstanceRef.describe("The `triggerDag` or `waitFor` instance."),
  to: z.object({ dagId: z.string(), runId: z.string(), state: RunState }),
});
/** A run that another has triggered or awaited. */
export type RunLink = z.infer<typeof RunLink>;

export const Approval = InstanceRef.extend({
  logicalDate: Time,
  prompt: z.string(),
  attempt: z.int().describe("The answer names it."),
  since: Time.nullable(),
  approvers: z.array(z.string()).optional().describe("Who may answer. Default: any operator."),
});
/** An approval that waits for a person. */
export type Approval = z.infer<typeof Approval>;

export const Answer = z.object({
  taskId: z.string(),
  mapIndex: MapIndex,
  by: z.string(),
  approved: z.boolean(),
  at: Time,
});
/** Who approved or rejected an approval. */
export type Answer = z.infer<typeof Answer>;

export const XCom = InstanceRef.extend({
  key: z.string().describe("`return_value` for the task's result."),
  preview: z
    .string()
    .nullable()
    .describe("The start of the value's JSON; null for a value that is kept elsewhere and is no text."),
  bytes: z.int().nullable().describe("Its size as stored; null for a value in an `xcomBackend`."),
  truncated: z.boolean(),
  createdAt: Time.nullable(),
}).meta({ id: "XCom" });
/** A stored value, in preview. */
export type XCom = z.infer<typeof XCom>;

/** Part of an attempt's log. Offsets count bytes. */
export const LogRange = z.object({
  attempt: z.int(),
  text: z.string(),
  start: z.int(),
  end: z.int(),
  size: z.int(),
  live: z.boolean().describe("Whether the attempt may still write more."),
});
export type LogRange = z.infer<typeof LogRange>;

export const LogMatch = z.object({ line: z.int(), offset: z.int().describe("Where `text` starts."), text: z.string() });
/** A line of a log that holds the text searched for. `line` counts from 1, and `offset` in bytes. */
export type LogMatch = z.infer<typeof LogMatch>;

export const SlaMiss = z.object({
  dagId: z.string(),
  runId: z.string(),
  taskId: z.string().nullable().describe("Null for the run's own SLA."),
  deadline: Time,
  state: TaskState.describe("The state at the deadline."),
});
/** A run or a task that had not ended by its SLA. */
export type SlaMiss = z.infer<typeof SlaMiss>;
