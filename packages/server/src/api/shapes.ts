/** The JSON that only the API sends. What the command line prints too is in `@taskflow/runtime/queries/shapes`. */
import { Backfill, Json, MapIndex, RunState, TaskState, Tick, Time, Unbuilt } from "@taskflow/runtime/api";
import { ROLES } from "@taskflow/sdk/roles";
import { z } from "zod";

export const ApiError = z
  .object({
    error: z.object({
      code: z.enum([
        "invalid",
        "unauthorized",
        "forbidden",
        "not_found",
        "conflict",
        "too_large",
        "too_many",
        "failed",
        "unavailable",
      ]),
      message: z.string(),
      issues: z.array(z.object({ field: z.string(), message: z.string() })).readonly(),
    }),
  })
  .meta({ id: "Error" });
/** The body of every refusal. */
export type ApiError = z.infer<typeof ApiError>;

export const Role = z.enum(ROLES);
/** What a token or a person may do. */
export type Role = z.infer<typeof Role>;

export const Status = z.object({
  version: z.string(),
  mode: z.enum(["serve", "dev"]),
  token: z.object({
    name: z.string(),
    role: Role.describe("The highest of its grants."),
    grants: z.array(z.object({ role: Role, tags: z.array(z.string()).readonly().optional() })).readonly(),
    session: z.boolean().describe("Whether it is that of a person who signed in through the provider."),
    expiresAt: Time.nullable(),
  }),
  build: z.string().nullable(),
  buildErrors: z.string().nullable().describe("Under `dev`: why the latest edit did not build, as plain text."),
  draining: z.boolean(),
});
/** The server, and the token that asks. */
export type Status = z.infer<typeof Status>;

/** One value, such as a result or an XCom. */
export const Value = z.object({ value: Json });

const Listed = z.object({
  total: z.int(),
  affected: z.array(z.object({ taskId: z.string(), mapIndex: MapIndex })).describe("The first 1,000."),
});

export const Affected = Listed.extend({
  marked: z
    .int()
    .optional()
    .describe(
      "How many of them a mark ends, or keep their mark in a resume and lose stale pushed values. The others go back to pending.",
    ),
  stale: Listed.optional().describe("The instances that keep a result computed from one that is being replaced."),
  build: z.string().optional().describe("The build on which the run goes on."),
  previousBuild: z.string().optional().describe("The build that the run leaves, if it moves."),
  changes: z.array(z.string()).optional().describe("What differs between the two."),
  unbuilt: Unbuilt,
  bypassedApprovers: z
    .array(z.string())
    .optional()
    .describe("An approval's `approvers`, if a command that opened the store decided it."),
});
/** The instances that a command changed. */
export type Affected = z.infer<typeof Affected>;

export const BackfillStarted = z.object({
  backfill: Backfill.nullable().describe("Null for a dry run, and when there is nothing to run."),
  dates: z.array(Tick.extend({ skipped: z.boolean().describe("The date has a run that stands.") })),
});
/** A new backfill, and the dates of its period. */
export type BackfillStarted = z.infer<typeof BackfillStarted>;

const stored = {
  description: z.string().nullable(),
  overridden: z.boolean().describe("Whether the server's environment hides it."),
  updatedAt: Time,
};

export const Variable = z.object({
  key: z.string(),
  value: z.string().describe("Its text, or `***` for a secret."),
  json: z.boolean().describe("Whether the text is JSON."),
  secret: z.boolean().describe("As it was declared, or else by its key and its content."),
  declared: z.boolean().describe("Whether `secret` was declared."),
  masked: z.boolean().describe("Whether `value` hides anything, such as the password of a URL."),
  ...stored,
});
/** A stored Variable. */
export type Variable = z.infer<typeof Variable>;

export const Connection = z.object({
  id: z.string(),
  type: z.string().describe("The URL's scheme."),
  url: z.string().describe("With `***` for each part that is not known to be harmless."),
  ...stored,
});
/** A stored connection, without its secrets. */
export type Connection = z.infer<typeof Connection>;

export const Worker = z.object({
  id: z.string(),
  name: z.string(),
  host: z.string(),
  pid: z.int(),
  queues: z.array(z.string()),
  concurrency: z.int(),
  running: z.int(),
  draining: z.boolean().describe("It finishes its tasks and takes no more."),
  startedAt: Time,
});
/** A live `taskflow worker`. */
export type Worker = z.infer<typeof Worker>;

export const Token = z.object({
  name: z.string(),
  role: Role,
  tags: z.array(z.string()).nullable().describe("Null for all DAGs."),
  createdAt: Time,
  expiresAt: Time.nullable(),
});
/** A token, without its text. */
export type Token = z.infer<typeof Token>;

export const Deploy = z.object({
  build: z.string(),
  kind: z.enum(["server", "upload", "rollback"]).describe("`server`: a server took it from its own files."),
  by: z.string(),
  at: Time,
});
/** A change of the current build. */
export type Deploy = z.infer<typeof Deploy>;

export const AuditEntry = z.object({
  at: Time,
  token: z.string().describe("Who made it: a token, a person, or the user of a local command."),
  action: z.string().describe("The operation's id, such as `triggerRun`."),
  target: z.string().describe("The path that was called."),
  detail: z.record(z.string(), Json).describe("What was asked for, without values that could be secret."),
});
/** A change that a person or a program made. */
export type AuditEntry = z.infer<typeof AuditEntry>;

/** The `data` of a server-sent event, whose name is its `type`. */
export const ServerEvent = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("ready") }).describe("First, and again if events were dropped: read everything anew."),
    z
      .object({ type: z.literal("run"), runId: z.string(), dagId: z.string(), state: RunState })
      .describe("The run or any of its instances changed."),
    z
      .object({
        type: z.literal("task"),
        runId: z.string(),
        dagId: z.string(),
        taskId: z.string(),
        mapIndex: MapIndex,
        state: TaskState,
        attempt: z.int(),
      })
      .describe("An instance changed. In a burst only some are sent; the `run` event always is."),
    z.object({ type: z.literal("build") }).describe("There is a new build, or `buildErrors` changed."),
    z.object({ type: z.literal("changed"), action: z.string() }).describe("Someone made a change through the API."),
    z
      .object({ type: z.literal("settings") })
      .describe("Some process changed a Variable, a connection, a pool, a token, a pause, a backfill or a note."),
  ])
  .meta({ id: "Event" });
export type ServerEvent = z.infer<typeof ServerEvent>;
