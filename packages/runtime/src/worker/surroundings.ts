import type { Config } from "@taskflow/sdk/config";
import type { TaskClass } from "@taskflow/sdk/metadata";
import type { Notifier } from "@taskflow/sdk/notifier";
import type { BlobStore } from "../blobs/types.js";
import type { DagPlan } from "../graph/plan.js";
import type { Host } from "../runners/types.js";
import type { LogId } from "../logs/types.js";
import type { ReadWatch } from "./cache/watch.js";
import type { WorkScope } from "./scope.js";

/** A DAG with the real classes behind `DagManifest.classes`. */
export interface LoadedDag {
  plan: DagPlan;
  classes: readonly TaskClass[];
}

/** All that attempts and calls need from the process that they run in: a worker, or a test's own. */
export interface Surroundings {
  /** Resolves once the output that is on its way to the running attempt's log is there, if any could be. */
  printed?(): Promise<void> | undefined;
  host: Host;
  /** Without it, every value stays inline. */
  blobs?: Pick<BlobStore, "write" | "read" | "remove">;
  /** Whether `config()` has an `xcomBackend`, so that a project without one need not load its config. */
  hasXComBackend: boolean;
  /** The same for a `secretsBackend`. */
  hasSecretsBackend?: boolean | undefined;
  /** Leaves `TASKFLOW_VAR_*` and `TASKFLOW_CONN_*` unread, so that a test sees only what it was given. */
  ignoresOverrides?: boolean;
  /** Set under `tasks run`, which calls no `onExecute`, uses no `cache` and writes nothing to the `xcomBackend`. */
  isTrial?: boolean | undefined;
  /** Where the build is unpacked, with links to its packages. */
  buildFolder?: string;
  /** Keys the hashes of `cache` in place of the store's key. */
  cacheSecret?: string;
  /** Present once user code has loaded, if any task has `cache`. */
  readonly readWatch?: ReadWatch | undefined;
  /** Comes right before a task's method is called. */
  beforeMethod?: ((method: unknown) => void) | undefined;
  /** How long one callback, policy or schema may take, in milliseconds. */
  callTimeout: number;
  /** Loads no user code. */
  plan(dagId: string): DagPlan;
  /** Once the DAG is loaded, this gives it without a promise. */
  dag(dagId: string): LoadedDag | Promise<LoadedDag>;
  config(): Promise<Config>;
  emailNotifier(to: readonly string[]): Promise<Notifier>;
  readTemplate(file: string): Promise<string>;
  addSecret(secret: string): void;
  mask(text: string): string;
  /** Appends to `scope.log`. The output is not yet masked. */
  write(scope: WorkScope, output: string | Uint8Array): void;
  /** The last lines of a log. */
  logTail(log: LogId): Promise<string>;
  /** Resolves when the next piece of a call may start. */
  turn?(): Promise<void>;
  /** The scheduler's clock, if it is not the system's. */
  clock?: { now(): number };
  /** Hears that a scope has ended. */
  ended?(scope: WorkScope): void;
}
