import { ATTENTIONS } from "@taskflow/sdk/dag-list";
import { ScheduleManifest } from "@taskflow/sdk/manifest";
import { z } from "zod";
import { HeldBy, Json, JsonSchema, RunState, Time } from "./common.js";

const PolicyChange = z.object({ option: z.string(), from: Json.optional(), to: Json.optional() });

export const Source = z.object({
  file: z.string(),
  line: z.int().describe("The line of the file at which `code` starts."),
  code: z.string(),
});
/** The source text of a DAG or a task. */
export type Source = z.infer<typeof Source>;

export const Attention = z.enum(ATTENTIONS);
/** Why a DAG needs a person. */
export type Attention = z.infer<typeof Attention>;

export const LastRun = z.enum([...RunState.options, "none"]);
/** The state of a DAG's newest run, if it has one. */
export type LastRun = z.infer<typeof LastRun>;

export const Dag = z
  .object({
    dagId: z.string(),
    description: z.string().nullable(),
    tags: z.array(z.string()),
    owner: z.string().nullable(),
    schedule: ScheduleManifest.nullable(),
    scheduleText: z.string().nullable().describe("The schedule in words."),
    scheduleError: z.string().nullable().describe("Why the schedule could not start its last run."),
    missedTicks: z
      .object({ count: z.number().int(), from: Time, to: Time })
      .nullable()
      .describe("How many ticks have got no run in all, and the first and last of the latest gap."),
    timezone: z.string(),
    paused: z.boolean(),
    nextRun: Time.nullable(),
    attention: z.array(Attention).describe("Why it needs a person, most urgent first."),
    taskCount: z.int(),
    recentRuns: z
      .array(
        z.object({
          runId: z.string(),
          state: RunState,
          logicalDate: Time,
          startedAt: Time.nullable(),
          endedAt: Time.nullable(),
          repairedBy: z.string().optional(),
          stale: z.literal(true).optional(),
        }),
      )
      .describe("Up to 14, latest logical date first."),
  })
  .meta({ id: "Dag" });
/** A DAG of the current build, with its schedule and latest runs. */
export type Dag = z.infer<typeof Dag>;

export const DagCounts = z.object({
  total: z.int(),
  paused: z.int(),
  lastRun: z.partialRecord(LastRun, z.int()),
  attention: z.partialRecord(Attention, z.int()),
});
/** How many DAGs each filter of the list would leave. */
export type DagCounts = z.infer<typeof DagCounts>;

export const DagDetail = Dag.extend({
  doc: z.string().nullable().describe("Markdown."),
  build: z.string(),
  params: JsonSchema.nullable().describe("The params schema, as JSON Schema."),
  options: z.record(z.string(), Json).describe("The other options that are set, such as `catchup` and `sla`."),
  policy: z.array(PolicyChange),
  source: Source.nullable(),
});
/** A DAG with its params, options and source. */
export type DagDetail = z.infer<typeof DagDetail>;

export const GraphTask = z.object({
  id: z.string(),
  group: z.string().nullable(),
  kind: z.enum(["task", "branch", "shortCircuit", "empty", "match", "triggerDag", "waitFor", "approval"]),
  role: z.enum(["setup", "teardown"]).nullable(),
  mapped: z.boolean().describe("Whether the task itself is mapped."),
  depth: z.int().describe("Its levels of mapping, those of its groups included."),
  reads: z.array(z.string()).describe("The tasks whose results it reads. Its other edges only give order."),
});
/** A task as a node of its DAG's graph. */
export type GraphTask = z.infer<typeof GraphTask>;

export const Graph = z.object({
  dagId: z.string(),
  build: z.string(),
  tasks: z.array(GraphTask).describe("Each after its upstreams."),
  groups: z.array(z.object({ id: z.string(), parent: z.string().nullable(), mapped: z.boolean() })),
  edges: z.array(z.tuple([z.string(), z.string()])),
});
/** A DAG's tasks, groups and edges in one build. */
export type Graph = z.infer<typeof Graph>;

export const TaskDefinition = GraphTask.extend({
  doc: z.string().nullable().describe("Markdown."),
  upstream: z.array(z.string()),
  downstream: z.array(z.string()),
  options: z.record(z.string(), Json).describe("The options that are set, after defaults and policies."),
  callbacks: z.array(z.string()),
  policy: z.array(PolicyChange),
  otherDag: z.string().nullable().describe("The DAG of a `triggerDag` or `waitFor`."),
  connection: z.string().optional().describe("The connection to the server that has `otherDag`, unless this one does."),
  form: JsonSchema.nullable().describe("The form of an `approval`, as JSON Schema."),
  source: Source.nullable(),
});
/** A task with its neighbours, options and source. */
export type TaskDefinition = z.infer<typeof TaskDefinition>;

export const Calendar = z.object({
  year: z.int(),
  timezone: z.string(),
  years: z.array(z.int()).describe("From the year of the DAG's earliest run to that of its latest."),
  days: z
    .array(
      z.object({
        date: z.iso.date(),
        counts: z.partialRecord(RunState, z.int()),
        repaired: z.int().optional().describe("The failures that a later run repaired, which `counts` leaves out."),
      }),
    )
    .describe("The days that have runs, by logical date in the DAG's time zone."),
});
/** A DAG's runs in one year, counted by day. */
export type Calendar = z.infer<typeof Calendar>;

const series = z.array(z.number().nullable());

export const TaskTrend = z.object({
  id: z.string(),
  durations: series.describe("How long a successful attempt took; for a mapped task, the mean."),
  waits: series.describe("How long it waited for a slot; for a mapped task, the mean."),
  retries: series.describe("Its attempts after the first; for a mapped task, the sum."),
});
/** A task's figures, each with one entry per run. An entry is null if the run gave no figure. */
export type TaskTrend = z.infer<typeof TaskTrend>;

export const Trends = z.object({
  runs: z.array(z.object({ runId: z.string(), state: RunState, logicalDate: Time })).describe("Oldest first."),
  tasks: z.array(TaskTrend),
});
/** How a DAG's tasks fared in its latest runs that have ended. */
export type Trends = z.infer<typeof Trends>;

export const Tick = z.object({ logicalDate: Time, dataInterval: z.object({ start: Time, end: Time }) });
/** One time at which a schedule fires. */
export type Tick = z.infer<typeof Tick>;

export const Backfill = z
  .object({
    backfillId: z.string(),
    dagId: z.string(),
    from: Time,
    to: Time,
    concurrency: z.int(),
    createdAt: Time,
    total: z.int(),
    counts: z
      .partialRecord(RunState, z.int())
      .describe("Its dates, by state. One with no run yet is `queued`, or `cancelled` if it will get none."),
    done: z.boolean().describe("Whether every date has ended."),
    heldBy: HeldBy,
    error: z.string().nullable().describe("Why it gave up starting runs."),
  })
  .meta({ id: "Backfill" });
/** A backfill with its progress. */
export type Backfill = z.infer<typeof Backfill>;
