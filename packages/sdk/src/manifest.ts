/**
 * The manifest: all that the runtime knows about a project without running its code.
 *
 * A build folder holds `manifest.json` and the files that `Manifest.files` lists. The same sources give the same bytes
 * from any folder. Durations are milliseconds and dates are ISO strings. An absent option has its default.
 * This module loads zod, so code on a start-up path imports only its types.
 */
import { z } from "zod";
import type { AssetCondition } from "./assets.js";
import { ROLES } from "./roles.js";
import { CALLBACK_NAMES, LISTENER_METHODS, TRIGGER_RULES } from "./states.js";

const Id = z.string().min(1);
const Count = z.int().positive();
const Milliseconds = z.number().nonnegative();
const JsonSchema = z.record(z.string(), z.unknown());

/** A place in a source file. The path is relative to the project, with forward slashes; lines and columns count from 1. */
export const SourcePosition = z.object({ file: z.string(), line: Count, column: Count, endLine: Count.optional() });
export type SourcePosition = z.infer<typeof SourcePosition>;

/** How a value is computed when the DAG runs. */
export type Expr =
  /** A constant, in the XCom encoding. */
  | { kind: "value"; value: string }
  /** A task's result: an array for each of that task's levels of mapping that the reader is not inside. */
  | { kind: "result"; task: string }
  /** The run's parsed params. */
  | { kind: "params" }
  /** The current item of the mapped task or group with this id. */
  | { kind: "item"; of: string }
  /** `of?.[key]`. */
  | { kind: "field"; of: Expr; key: string }
  | { kind: "array"; items: Expr[] }
  | { kind: "object"; fields: [string, Expr][] }
  /** `{ ...fixed, ...item }`: what `.partial(fixed).expand(objects)` passes. */
  | { kind: "merge"; fixed: Expr; item: Expr }
  /** A mapped group's result: `each`, once for every item of the group. */
  | { kind: "collect"; group: string; each: Expr }
  /** Tuples, up to the shortest list or, with `fill`, the longest. */
  | { kind: "zip"; lists: Expr[]; fill?: Expr | undefined }
  | { kind: "concat"; lists: Expr[] }
  | { kind: "entries"; of: Expr }
  /** One object per combination, the last key varying fastest. */
  | { kind: "product"; lists: [string, Expr][] }
  /** The value of the arm whose key is the result of the `match` node `task`. */
  | { kind: "match"; task: string; arms: [string, Expr][] };

export const Expr: z.ZodType<Expr> = z.lazy(() => {
  const named = z.array(z.tuple([z.string(), Expr]));
  return z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("value"), value: z.string() }),
    z.object({ kind: z.literal("result"), task: Id }),
    z.object({ kind: z.literal("params") }),
    z.object({ kind: z.literal("item"), of: Id }),
    z.object({ kind: z.literal("field"), of: Expr, key: z.string() }),
    z.object({ kind: z.literal("array"), items: z.array(Expr) }),
    z.object({ kind: z.literal("object"), fields: named }),
    z.object({ kind: z.literal("merge"), fixed: Expr, item: Expr }),
    z.object({ kind: z.literal("collect"), group: Id, each: Expr }),
    z.object({ kind: z.literal("zip"), lists: z.array(Expr), fill: Expr.optional() }),
    z.object({ kind: z.literal("concat"), lists: z.array(Expr) }),
    z.object({ kind: z.literal("entries"), of: Expr }),
    z.object({ kind: z.literal("product"), lists: named }),
    z.object({ kind: z.literal("match"), task: Id, arms: named }),
  ]);
});

/** A task's options after defaults, overrides and policies. `TaskOptions` documents each. */
export const TaskSettings = z
  .object({
    doc: z.string(),
    retries: z.int().nonnegative(),
    retryDelay: Milliseconds,
    /** The factor between one delay and the next. */
    retryBackoff: z.number().min(1),
    maxRetryDelay: Milliseconds,
    timeout: Milliseconds,
    sla: Milliseconds,
    pool: Id,
    poolSlots: Count,
    pools: z.record(Id, Count),
    priority: z.number(),
    queue: Id,
    maxActive: Count,
    maxActiveBy: z.object({ field: Id, limit: Count }),
    triggerRule: z.enum(TRIGGER_RULES),
    dependsOnPast: z.boolean(),
    /** Whole ids, with their groups' prefixes. */
    formerly: z.array(Id),
    allowFailure: z.boolean(),
    pushXCom: z.boolean(),
    params: z.record(z.string(), z.unknown()),
    inlets: z.array(Id),
    outlets: z.array(Id),
    /** 0 turns it off. */
    cache: Milliseconds,
    memory: Count,
    isolation: z.enum(["process", "shared"]),
    email: z.array(Id),
    emailOnFailure: z.boolean(),
    emailOnRetry: z.boolean(),
    emailOnSlaMiss: z.boolean(),
  })
  .partial();
export type TaskSettings = z.infer<typeof TaskSettings>;

/** A method of one of `DagManifest.classes`. */
export const MethodRef = z.object({ class: z.int().nonnegative(), method: Id });
export type MethodRef = z.infer<typeof MethodRef>;

/** Whose decorator holds a task's callback: its own, the DAG's `defaults`, or a `@taskGroup`'s `defaults`. */
export const CallbackSource = z.union([z.enum(["task", "dag"]), MethodRef]);
export type CallbackSource = z.infer<typeof CallbackSource>;

/** An option that a cluster policy changed. */
export const PolicyChange = z.object({ option: Id, from: z.unknown().optional(), to: z.unknown().optional() });
export type PolicyChange = z.infer<typeof PolicyChange>;

/** All that a task with `cache` depends on in its build. */
export const Fingerprint = z.object({
  /** A hash of the code and the files that it can reach. */
  code: z.string(),
  /** The same for the config, which counts only if an attempt reads it. */
  config: z.string().optional(),
  /** The packages that this code imports, by the names that the bundle uses. */
  packages: z.array(Id),
  /** What the code could keep in a module from one attempt to the next: what it read of the environment, or anything. */
  keeps: z.enum(["environment", "anything"]).optional(),
  /** Whether another task, or a file that it does not load, can reach a place in which it keeps something. It then gets processes of its own. */
  sharesState: z.literal(true).optional(),
  /** Whether it can start a thread. */
  threads: z.literal(true).optional(),
  /** Whether it can ask where its files are, as by `import.meta.dirname`. */
  usesRoot: z.literal(true).optional(),
});
export type Fingerprint = z.infer<typeof Fingerprint>;

const node = {
  /** With its groups' prefixes. Tasks and groups share one namespace. */
  id: Id,
  /** The innermost group. */
  group: Id.optional(),
  role: z.enum(["setup", "teardown"]).optional(),
  args: z.array(Expr),
  /** The list that this task is mapped over; `args` reads it with `{ kind: "item", of: id }`. */
  map: Expr.optional(),
  /** Every direct upstream, of data or of order, with edges to and from groups resolved. */
  upstream: z.array(Id),
  options: TaskSettings,
  /** Several sources come strongest first: a build cannot always know whether one's value will be `undefined`. */
  callbacks: z.partialRecord(z.enum(CALLBACK_NAMES), z.union([CallbackSource, z.array(CallbackSource)])).optional(),
  /** The method, or for a node with no code the call that made it. */
  source: SourcePosition.optional(),
  policy: z.array(PolicyChange).optional(),
  fingerprint: Fingerprint.optional(),
};

export const TaskManifest = z.discriminatedUnion("kind", [
  z.object({ ...node, kind: z.literal("task"), code: MethodRef }),
  z.object({ ...node, kind: z.literal("branch"), code: MethodRef }),
  z.object({ ...node, kind: z.literal("shortCircuit"), code: MethodRef, ignoreTriggerRules: z.boolean() }),
  z.object({ ...node, kind: z.literal("empty") }),
  /** Its result is `String(args[0])`. `arms` lists every task that each arm made, nested ones included. */
  z.object({ ...node, kind: z.literal("match"), arms: z.array(z.tuple([z.string(), z.array(Id)])) }),
  /** `args[0]`, if present, gives the other run's params. */
  z.object({ ...node, kind: z.literal("triggerDag"), dagId: Id, wait: z.boolean() }),
  /** Waits for the run whose logical date is `offset` before this one's, for at most `options.timeout`. */
  z.object({
    ...node,
    kind: z.literal("waitFor"),
    dagId: Id,
    /** Set if the DAG is on another server. */
    connection: Id.optional(),
    task: Id.optional(),
    offset: z.number().optional(),
    /** `offset` was written as whole days, which are counted on the DAG's calendar. */
    inDays: z.literal(true).optional(),
    failWithIt: z.literal(true).optional(),
  }),
  /** `args[0]` is the prompt. Waits for at most `options.timeout`. */
  z.object({
    ...node,
    kind: z.literal("approval"),
    form: JsonSchema.optional(),
    approvers: z.array(z.string()).optional(),
  }),
]);
export type TaskManifest = z.infer<typeof TaskManifest>;

export const GroupManifest = z.object({
  id: Id,
  parent: Id.optional(),
  /** The list that this group is mapped over. The tasks that it reads are upstream of the group's first tasks. */
  map: Expr.optional(),
  retries: Count.optional(),
  maxActive: Count.optional(),
  source: SourcePosition.optional(),
});
export type GroupManifest = z.infer<typeof GroupManifest>;

const Condition: z.ZodType<AssetCondition> = z
  .lazy(() => {
    const terms = z.array(z.union([Id, Condition])).min(1);
    return z.union([terms, z.object({ any: terms })]);
  })
  .meta({ id: "AssetCondition" });

export const AssetSchedule = z.object({ assets: Condition, perDate: z.literal(true).optional() });
export type AssetSchedule = z.infer<typeof AssetSchedule>;

/** An expression, a preset such as `@daily` or `@once`, or several expressions. */
const Crons = z.union([Id, z.array(Id).min(2)]);
/** The days that have no tick, as `YYYY-MM-DD` or, for every year, `MM-DD`. */
const Except = z.array(Id).optional();

const TimeSchedule = z.union([
  z.object({ cron: Crons, except: Except }),
  z.object({ every: z.number().positive(), except: Except }),
]);

export const ScheduleManifest = z.union([z.intersection(TimeSchedule, AssetSchedule), AssetSchedule, TimeSchedule]);
export type ScheduleManifest = z.infer<typeof ScheduleManifest>;

/** Where a worker finds a class: load `Bundle.modules[module]`, then follow `path` from its exports. */
export const ClassRef = z.object({ module: Id, path: z.array(z.string()).min(1) });
export type ClassRef = z.infer<typeof ClassRef>;

export const DagManifest = z.object({
  id: Id,
  description: z.string().optional(),
  doc: z.string().optional(),
  tags: z.array(z.string()).optional(),
  owner: z.string().optional(),
  schedule: ScheduleManifest.optional(),
  timezone: Id.optional(),
  startDate: z.string().optional(),
  endDate: z.string().optional(),
  catchup: z.boolean().optional(),
  /** Present if the DAG has a params schema. It serves forms and conversions; the real schema parses, in a worker. */
  params: JsonSchema.optional(),
  formerly: z.array(Id).optional(),
  maxActiveRuns: Count.optional(),
  maxActiveTasks: Count.optional(),
  timeout: Milliseconds.optional(),
  sla: Milliseconds.optional(),
  callbacks: z.array(z.enum(CALLBACK_NAMES)).optional(),
  /** The DAG's class, then each class that it `use`s. */
  classes: z.array(ClassRef),
  /** Each after all its upstreams. */
  tasks: z.array(TaskManifest),
  /** Each after its parent. */
  groups: z.array(GroupManifest),
  /** What `flow` returned. */
  result: Expr.optional(),
  /** What the methods' types say. Absent if there is nothing to say, and in a build of 0.1.0. */
  types: z
    .object({
      /** Each task whose result another reads, with a hash of that result's type. */
      results: z.array(z.tuple([Id, z.string()])),
      /** Each task and a reader of it whose parameter allows `undefined` in place of that result. */
      optional: z.array(z.tuple([Id, Id])),
      /** Each task, a reader of it, and what that reader's parameter needs the result to be: a `Shape` as JSON. */
      taken: z.array(z.tuple([Id, Id, z.string()])).optional(),
    })
    .optional(),
  source: SourcePosition.optional(),
  policy: z.array(PolicyChange).optional(),
});
export type DagManifest = z.infer<typeof DagManifest>;

/** The config's `signIn`, with each group's roles as a list of grants. */
export const SignInManifest = z.object({
  issuer: z.string(),
  clientId: z.string(),
  roles: z.record(z.string(), z.array(z.object({ role: z.enum(ROLES), tags: z.array(z.string()).optional() }))),
  scopes: z.array(z.string()).optional(),
  groupsClaim: z.string().optional(),
  nameClaim: z.string().optional(),
  sessionLength: Milliseconds.optional(),
});
export type SignInManifest = z.infer<typeof SignInManifest>;

/** What the scheduler needs of the config file. Code and secrets stay in the bundle, where workers read them. */
export const ConfigManifest = z
  .object({
    pools: z.record(
      Id,
      z.object({
        slots: z.int().nonnegative(),
        description: z.string().optional(),
        rate: z.object({ limit: Count, per: z.number().positive() }).optional(),
      }),
    ),
    /** The values that wiring and tasks see, with `null` for a variable that was not set. */
    buildEnv: z.record(Id, z.string().nullable()),
    newDags: z.enum(["active", "paused"]),
    parallelism: Count,
    baseUrl: z.string(),
    signIn: SignInManifest,
    checkSlas: z.boolean(),
    /** How long an ended run is kept. */
    retention: Milliseconds,
    storage: z.string(),
    /** The methods that at least one listener has. */
    listeners: z.array(z.enum(LISTENER_METHODS)),
    /** Whether the sources run outside jobs, which must be cancelled when their instance ends. */
    outsideJobs: z.boolean(),
    /** Whether the config has `policies.taskInstance`. */
    instancePolicy: z.boolean(),
    /** Whether the config has an `xcomBackend`. */
    xcomBackend: z.boolean(),
    /** Whether the config has a `secretsBackend`. */
    secretsBackend: z.boolean(),
  })
  .partial();
export type ConfigManifest = z.infer<typeof ConfigManifest>;

/** A package that a workspace or a task library imports, and that the project's root cannot, or has another copy of. */
export const NestedPackage = z.object({
  name: Id,
  version: z.string(),
  /** The name by which the bundle imports this copy. */
  importedAs: Id,
  /** The folder of the package that imports it, from the project's root. */
  from: Id,
  /** The name of that package. */
  dependent: Id.optional(),
});
export type NestedPackage = z.infer<typeof NestedPackage>;

export const EntryKind = z.enum(["file", "folder", "link"]);
export type EntryKind = z.infer<typeof EntryKind>;
/** What a path leads to, through any links. */
export const PathKind = z.enum(["file", "folder", "absent"]);
export type PathKind = z.infer<typeof PathKind>;

/** Describes the project's files that lie in the build's `files/`. Paths are from the project's root. */
export const CarriedManifest = z
  .object({
    executable: z.array(Id),
    /** The folders that `include` names whole. */
    folders: z.array(Id),
    /** The entries of each folder that wiring listed. */
    listings: z.record(Id, z.array(z.tuple([Id, EntryKind]))),
    /** What wiring found at each path that it looked at and did not read. */
    kinds: z.record(Id, PathKind),
  })
  .partial();
export type CarriedManifest = z.infer<typeof CarriedManifest>;

export const Manifest = z.object({
  /** The manifest format. */
  version: z.literal(1),
  /** Names the build: a hash of the rest of the manifest and of its files. */
  hash: z.string().regex(/^[0-9a-f]{16,64}$/),
  config: ConfigManifest,
  /** The npm packages that the bundle imports, with their versions at build time. */
  packages: z.record(Id, z.string()),
  nestedPackages: z.array(NestedPackage).optional(),
  /** The packages of which the build holds a copy, so that they need not be installed. */
  copiedPackages: z.array(Id).optional(),
  /** Absent if no file of the project travels with the build. */
  carried: CarriedManifest.optional(),
  /** A hash of what `templates/` and `files/` hold, by which a diff notices an edit there. Absent if they hold nothing. */
  filesHash: z.string().optional(),
  /** Relative to the manifest: `bundle/` (code), `sources/` (the files that positions name), `templates/`, `files/` and `package-copies/`. */
  files: z.array(Id),
  dags: z.array(DagManifest),
});
export type Manifest = z.infer<typeof Manifest>;
