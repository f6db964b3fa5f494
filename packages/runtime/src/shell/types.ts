/** What a scheduler is made from, and what the command line, the server and the timetable ask of it. */
import type { Builds } from "../builds/builds.js";
import type { Clock, Timers } from "../clock.js";
import type { Questions } from "../machine/ports.js";
import type { MachineOptions } from "../machine/types.js";
import type { Caller, Runner, RunnerContext } from "../runners/types.js";
import type { Secrets } from "../secrets/secrets.js";
import type { LogStore } from "../logs/types.js";
import type { Database } from "../store/database.js";
import type { Owner } from "../store/owners.js";
import type { RunKind } from "../store/rows.js";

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
  /** When `context().isLatest` turns false: the next tick. Default: never. */
  latestUntil?: number | undefined;
  /** A second request with the same DAG and key gives the first run. */
  idempotencyKey?: string | undefined;
  backfillId?: string | undefined;
  /** Whether its tasks with `cache` compute their results again, as after a clear. */
  bypassesCache?: boolean | undefined;
}

/** What each kind of scheduler does. `MachineOptions` explains the two switches. */
export const ROLES = {
  /** `taskflow run`, `resume` and `backfill`. */
  run: { executes: true, adopts: false },
  serve: { executes: true, adopts: true },
  /** The commands that create or change a run for others to execute. */
  edit: { executes: false, adopts: false },
} as const;

export type SchedulerKind = keyof typeof ROLES;

/** What a scheduler needs of a `Store`. Without `project`, the database is in memory and no other process can see it. */
export interface SchedulerStore {
  db: Database;
  builds: Pick<Builds, "current" | "manifest" | "plan" | "file">;
  project?: { home: string };
  logs?: LogStore;
  secrets?: Pick<Secrets, "getConnection" | "resealParams">;
}

/** Everything that makes a scheduler depend on chance or on real time. The simulation replaces it whole. */
export interface Environment extends Pick<MachineOptions, "slice" | "keptCharacters" | "suspendsTimeouts"> {
  /** The time that runs live by. */
  clock: Clock;
  /** The time by which the process polls and tries again. */
  timers: Timers;
  newId(): string;
  /** `onLost` hears that the owner's lease has run out. */
  register(store: SchedulerStore, kind: SchedulerKind, onLost: () => void): Promise<Owner>;
}

export type Answers<Port> = {
  [Name in keyof Port]: Port[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Result>
    : never;
};

export interface ShellOptions {
  kind: SchedulerKind;
  connect(context: RunnerContext): { runner: Runner; caller: Caller } | Promise<{ runner: Runner; caller: Caller }>;
  environment?: Partial<Environment>;
  /** Gives answers that replace some of the real ones, in a world that is made up. */
  answers?(real: Answers<Questions>): Partial<Answers<Questions>>;
  /** Hears of trouble that the scheduler works around, such as a database that is away. Default: `console.error`. */
  warn?: ((message: string) => void) | undefined;
  /** Runs when another process may have changed the store. */
  storeChanged?: (() => Promise<void>) | undefined;
}
