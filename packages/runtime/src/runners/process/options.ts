import { durationFromEnvironment, LONGEST_TIMEOUT } from "@taskflow/sdk/duration";
import type { BlobStore } from "../../blobs/types.js";
import type { Builds } from "../../builds/builds.js";
import type { LogStore } from "../../logs/types.js";
import type { Launched } from "./launch.js";
import type { Host } from "../types.js";

export const DEFAULT_PARALLELISM = 32;

/** What `--inspect-brk` asks for. */
export interface Inspection {
  /** 0 for any that is free. */
  port: number;
  /** Hears the address at which a process waits for a debugger. */
  onWaiting(url: string): void;
}

export interface ProcessRunnerOptions {
  /** With it, tasks run in one process, which stops for a debugger at the first. No attempt times out. */
  inspection?: Inspection | undefined;
  /** As in `Surroundings`. */
  isTrial?: boolean | undefined;
  /** Tasks start in `root`. Journals are kept below `home`. */
  project: { root: string; home: string; database?: string | undefined };
  builds: Pick<Builds, "folder">;
  logs: LogStore;
  blobs: BlobStore;
  host: Host;
  /** The most processes that run tasks at once. It is read at each use, so it may be a getter. Default: 32. */
  readonly parallelism?: number | undefined;
  /** A process from `launch(project.root)`, which can start while the store opens. It becomes the first worker. */
  spare?: Launched | undefined;
  /** How long a process may be idle before it exits, in milliseconds. Default: 60,000. */
  idleTimeout?: number | undefined;
  /** How long an attempt has between the abort of its signal and the kill, in milliseconds. Default: `TASKFLOW_KILL_GRACE`, or 2,000. */
  killGrace?: number | undefined;
  /** How long a callback, policy or params schema may take, in milliseconds. Default: `TASKFLOW_CALLBACK_TIMEOUT`, or 30,000. */
  callTimeout?: number | undefined;
  /** How much of the start of an attempt's output is kept, in bytes. Default: 128 MiB. */
  logLimit?: number | undefined;
}

/** The options with their defaults. */
export type Settings = Omit<ProcessRunnerOptions, "spare"> &
  Record<"parallelism" | "idleTimeout" | "killGrace" | "callTimeout" | "logLimit", number>;

export function withDefaults(options: ProcessRunnerOptions): Settings {
  return {
    ...options,
    get parallelism() {
      return options.inspection ? 1 : (options.parallelism ?? DEFAULT_PARALLELISM);
    },
    idleTimeout: options.idleTimeout ?? 60_000,
    killGrace: options.killGrace ?? durationFromEnvironment("TASKFLOW_KILL_GRACE") ?? 2000,
    callTimeout:
      (options.inspection ? LONGEST_TIMEOUT : options.callTimeout) ??
      durationFromEnvironment("TASKFLOW_CALLBACK_TIMEOUT") ??
      30_000,
    logLimit: options.logLimit ?? 128 << 20,
  };
}
