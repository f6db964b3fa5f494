import { z } from "zod";
import { InstanceRef, Json, JsonSchema, RunState, Time } from "./common.js";

const Schedule = z.union([
  z.object({ cron: z.string() }),
  z.object({ every: z.number() }),
  z.object({ assets: z.array(z.string()) }),
]);

const PolicyChange = z.object({ option: z.string(), from: Json.optional(), to: Json.optional() });

export const Source = z.object({
  file: z.string(),
  line: z.int().describe("The line of the file at which `code` starts."),
  code: z.string(),
});
/** The source text of a DAG or a task. */
export type Source = z.infer<typeof Source>;

export const Dag = z
  .object({
    dagId: z.string(),
    description: z.string().nullable(),
    tags: z.array(z.string()),
    owner: z.string().nullable(),
    schedule: Schedule.nullable(),
    scheduleText: z.string().nullable().describe("The schedule in words."),
    scheduleError: z.string().nullable().describe("Why the schedule could not start its last run."),
    timezone: z.string(),
    paused: z.boolean(),
    nextRun: Time.nullable(),
    taskCount: z.int(),
    recentRuns: z
      .array(
        z.object({
          runId: z.string(),
          state: RunState,
          logicalDate: Time,
          startedAt: Time.nullable(),
          endedAt: Time.nullable(),
        }),
      )
      .describe("Up to 14, newest first."),
  })
  .meta({ id: "Dag" });
/** A DAG of the current build, with its schedule and latest runs. */
export type Dag = z.infer<typeof Dag>;

export const DagDetail = Dag.extend({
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
  upstream: z.array(z.string()),
  downstream: z.array(z.string()),
  options: z.record(z.string(), Json).describe("The options that are set, after defaults and policies."),
  callbacks: z.array(z.string()),
  policy: z.array(PolicyChange),
  otherDag: z.string().nullable().describe("The DAG of a `triggerDag` or `waitFor`."),
  form: JsonSchema.nullable().describe("The form of an `approval`, as JSON Schema."),
  source: Source.nullable(),
});
/** A task with its neighbours, options and source. */
export type TaskDefinition = z.infer<typeof TaskDefinition>;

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
    error: z.string().nullable().describe("Why it gave up starting runs."),
  })
  .meta({ id: "Backfill" });
/** A backfill with its progress. */
export type Backfill = z.infer<typeof Backfill>;

export const AssetEvent = InstanceRef.extend({ uri: z.string(), createdAt: Time });
/** An update of an asset, and the instance that made it. */
export type AssetEvent = z.infer<typeof AssetEvent>;

export const Asset = z.object({
  uri: z.string(),
  producers: z.array(z.object({ dagId: z.string(), taskId: z.string() })),
  consumers: z.array(z.string()).describe("The DAGs that are scheduled on it."),
  lastEvent: AssetEvent.nullable(),
});
/** An asset with the tasks that update it and the DAGs that wait for it. */
export type Asset = z.infer<typeof Asset>;
