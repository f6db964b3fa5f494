/** What the command line, the server and the timetable ask of a scheduler. */
import type { MapIndex } from "@taskflow/sdk/states";
import type { Builds } from "../builds/builds.js";
import type { InstanceId } from "../graph/types.js";
import type { Database } from "../store/database.js";
import type { InstanceRow, RunKind, RunRow } from "../store/rows.js";

export interface RunRequest {
  dagId: string;
  /** As the user gave them: the DAG's schema parses them before the run is created. Default: `{}`. */
  params?: unknown;
  /** The build's hash. Default: the current build. */
  build?: string | undefined;
  /** Default: `manual`. */
  kind?: RunKind | undefined;
  /** Epoch milliseconds. Default: now. */
  logicalDate?: number | undefined;
  /** Default: `logicalDate`. */
  intervalStart?: number | undefined;
  /** Default: true. */
  isLatest?: boolean | undefined;
  /** A second request with the same DAG and key gives the first run. */
  idempotencyKey?: string | undefined;
  backfillId?: string | undefined;
}

/** The instances of a task at or below `mapIndex`: all of them for `[]`. */
export interface Selection {
  taskId: string;
  mapIndex: MapIndex;
}

/** A change to a run that a person asked for. */
export type Command =
  | { type: "cancel" }
  /** Clears whatever did not succeed. With `build`, the run moves to that build. */
  | { type: "resume"; build?: string | undefined }
  | ({ type: "clear"; downstream: boolean; preview: boolean } & Selection)
  | ({ type: "mark"; state: "success" | "failed" | "skipped"; by: string } & Selection)
  /** Answers a waiting `approval`. `values` must fit its form. */
  | ({ type: "approve"; approved: boolean; values?: unknown; by: string } & Selection);

export interface CommandResult {
  /** The instances that changed or, in a preview, would change. */
  affected: InstanceId[];
}

/** The rows that one transaction wrote. They are live objects: read them at once. */
export interface Committed {
  runs: readonly RunRow[];
  instances: readonly InstanceRow[];
}

/**
 * `run` executes the runs that it creates or resumes. `serve` also adopts every run that has no live owner. `edit`
 * creates runs and applies commands for others to execute, and itself runs only what a cancel leaves to do.
 */
export type SchedulerKind = "run" | "serve" | "edit";

/** What a scheduler needs of a `Store`. Without `project`, the database is in memory and no other process can see it. */
export interface SchedulerStore {
  db: Database;
  builds: Pick<Builds, "current" | "manifest" | "plan">;
  project?: { home: string };
}
