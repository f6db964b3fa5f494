/** All that goes into the machine and comes out of it. Times are epoch milliseconds. */
import type { ConfigManifest, Manifest } from "@taskflow/sdk/manifest";
import type { Rate } from "@taskflow/sdk/pools";
import type { TaskState } from "@taskflow/sdk/states";
import type { DagPlan } from "../graph/plan.js";
import type { InstanceId } from "../graph/types.js";
import type { AttemptResult, Job, JobPlace, Notes } from "../runners/types.js";
import type { ClaimRow, InstanceRow, RunRow, StartRow, Written } from "../store/rows.js";
import type { Operations, Questions } from "./ports.js";

/** The build on which a clear or a resume goes on. Default: the current one. */
export interface BuildChoice {
  /** The run keeps its own. Default: false, or for a resume `keepsBuild`. */
  original?: boolean | undefined;
  /** The hash of a build to use in place of the current one. */
  build?: string | undefined;
}

export interface Previewed {
  /** Changes nothing, and gives the result or the refusal that the command would. */
  preview?: boolean | undefined;
}

/** A task's instances at or below an index. */
export interface Selection extends InstanceId {
  /** Only those of them that are in this state. */
  onlyState?: TaskState | undefined;
  /** Only those of them whose label has this text, in any case. */
  label?: string | undefined;
}

export interface InRerun {
  /** The rerun that sends the command. The command does nothing unless the run still waits for its turn there. */
  rerunId?: string | undefined;
}

/** A change to a run that a person, or another run, asked for. */
export type Command =
  | { type: "cancel" }
  /** Makes stale what read the instances that a repair of another run has made stale. */
  | { type: "spread" }
  /** Delivers again the events that were given up, or the one with this id. `total` counts them. */
  | { type: "resend"; eventId?: string | undefined }
  /** Clears whatever did not succeed or took an old result from another run, and whatever read it. In a run that succeeded, it clears what is stale. */
  | ({ type: "resume" } & InRerun & BuildChoice & Previewed)
  /** `also` names further tasks, which are cleared whole in the same edit. */
  | ({ type: "clear"; downstream: boolean; also?: string[] | undefined } & InRerun &
      Selection &
      BuildChoice &
      Previewed)
  /** `result` is for a success. */
  | ({ type: "mark"; state: "success" | "failed" | "skipped"; result?: unknown; by: string } & Selection & Previewed)
  /** Answers a waiting `approval`. `values` must fit its form, and `attempt` be the one that asks. */
  | ({ type: "approve"; approved: boolean; values?: unknown; attempt?: number | undefined; by: string } & InstanceId);

export interface Listed {
  total: number;
  /** The first 1,000. */
  affected: InstanceId[];
}

/** The instances that changed or, in a preview, would change. A cancel and an approval give only `Listed`. */
export interface CommandResult extends Listed {
  /** How many of them a mark ends, or keep their mark in a resume and lose stale pushed values. The others go back to pending. */
  marked?: number;
  /** The instances that keep a result which was computed from one that is being replaced. */
  stale?: Listed;
  /** The build on which the run goes on. */
  build?: string;
  /** The build that the run leaves, if it moves. */
  previousBuild?: string;
  /** What differs between the two, in sentences. */
  changes?: string[];
}

/** A DAG as one build has it. */
export interface BuiltDag {
  plan: DagPlan;
  config: ConfigManifest;
}

/** A run to create. If `row.owner` is null, it is left for a server. */
export interface NewRun extends BuiltDag {
  row: RunRow;
  bypassesCache?: boolean | undefined;
}

export interface Created {
  runId: string;
  /** False if the idempotency key had been used. */
  created: boolean;
}

/** What an event that has a `request` number is answered with. `undefined` means that another scheduler has the run. */
export interface Replies {
  create: Created[];
  command: CommandResult | undefined;
  adopt: CommandResult | undefined;
}

export type Reply = { value: unknown } | { error: unknown };

export type ChangedRun = Pick<RunRow, "run_id" | "dag_id" | "logical_date" | "changed_at">;

export type Event =
  /** Creates all of the runs, in order, or none. */
  | { type: "create"; request: number; runs: NewRun[] }
  | { type: "command"; request: number; runId: string; command: Command }
  | { type: "adopt"; request: number; runId: string }
  | { type: "ended"; job: number; index: number; result: AttemptResult }
  | { type: "noted"; job: number; index: number; notes: Notes }
  | { type: "answer"; question: number; reply: Reply }
  /** The pools and the other owners' claims and starts, as the store has last read them. */
  | { type: "claims"; pools: Map<string, number>; rates: Map<string, Rate>; claims: ClaimRow[]; starts: StartRow[] }
  | ({ type: "settings" } & Settings)
  /** Another process has written to the store. `runs` are those that it changed, or undefined if any may have. */
  | { type: "elsewhere"; runs: readonly ChangedRun[] | undefined }
  /** The outbox has events of updates from outside that no scheduler delivers. */
  | { type: "updates" }
  /** It is time to store what may lag: why instances wait, and each run's `changed_at`. */
  | { type: "lag" }
  /** A timer may be due, or a lane or another owner's claim free. */
  | { type: "wake" }
  /** From now on no run or attempt starts. */
  | { type: "drain" }
  /** From now on no delivery is tried again, and none that waits for its turn begins. */
  | { type: "leave" }
  /** Another server is there to take the runs of this one, which drains. */
  | { type: "successor" };

/** A call of one of the methods of `Port`. */
export type Call<Port> = { name: keyof Port; args: unknown[] };

/** What the shell does once the commit before it is on disk. */
export type Effect =
  | { type: "start"; job: Job }
  /** Follow an attempt that an earlier owner left running, as the only one of this job. */
  | { type: "adopt"; job: number; where: JobPlace }
  | { type: "abort"; job: number; index: number }
  | ({ type: "ask"; question: number } & Call<Questions>)
  | { type: "reply"; request: number; reply: Reply }
  | { type: "warn"; message: string };

export type Write = { [Table in keyof Written]: { table: Table; row: Written[Table]; remove: boolean } }[keyof Written];

/** The rows that one commit wrote. They are live objects: read them at once. */
export interface Committed {
  runs: readonly RunRow[];
  instances: readonly InstanceRow[];
  /** The rows of all other tables, in order: of two for one key, the later counts. */
  writes: readonly Write[];
  /** The `ended_at` of each run that had ended when this scheduler took it, as for a command or a delivery. */
  earlierEnds?: Pick<WeakMap<RunRow, number>, "get"> | undefined;
}

/** All that one commit writes. Writing it twice is harmless, so a commit whose fate is unknown is repeated. */
export interface Batch extends Committed {
  /** These run after the rows are written. */
  operations: readonly (Call<Operations> & { runId: string })[];
}

export interface Ready extends Batch {
  /** The jobs whose attempts the batch records as running. They start only by an `Effect`. */
  reserved: readonly Job[];
  /** The ids of the jobs whose last results the batch holds. */
  concluded: readonly number[];
}

export type CommitOutcome =
  /** `results` are those of the batch's operations. */
  | { type: "ok"; results: readonly unknown[] }
  /** The commit may or may not have happened. */
  | { type: "unavailable"; error: unknown }
  /** It was decided on claims that have changed since. Nothing was written. */
  | { type: "outdated" }
  /** The store will never take this run's part of the batch. Nothing was written. */
  | { type: "refused"; runId: string; error: unknown };

/** What the machine knows of the world beyond its runs. */
export interface Facts {
  readonly now: number;
  /** The sizes of the pools, by name. */
  readonly pools: ReadonlyMap<string, number>;
  /** The rates of the pools that have one. The first commit reads them. */
  readonly rates?: ReadonlyMap<string, Rate>;
  /** The build that new runs use. */
  readonly current: Manifest | undefined;
  /** The present id of each DAG id that a rename, or the rollback of one, has replaced. */
  readonly formerDags: ReadonlyMap<string, string>;
  /** The web app's address. */
  readonly baseUrl: string;
}

/** The facts that a deploy or a server's start changes. */
export type Settings = Pick<Facts, "baseUrl" | "current" | "formerDags">;

export interface MachineOptions {
  owner: string;
  /** Whether it starts runs. Without, it applies commands, and runs only the teardowns of a run that it cancels. */
  executes: boolean;
  /** Whether it adopts every run that has no owner. It then counts those runs against `maxActiveRuns`. */
  adopts: boolean;
  /** How many instances of one run a turn reads, decides or rewrites. */
  slice: number;
  /** How many characters of results one run's graph keeps in memory. */
  keptCharacters: number;
  /** Whether runs go on past their DAG's `timeout`, as they must while a debugger holds a task. */
  suspendsTimeouts?: boolean;
}
