import type { Launched } from "../runners/process/launch.js";
import type { Inspection } from "../runners/process/options.js";
import { createHost } from "../runners/host.js";
import { createProcessRunner } from "../runners/process/runner.js";
import type { Store } from "../store.js";
import { Scheduler } from "./scheduler.js";
import type { SchedulerKind } from "./types.js";

export interface SchedulerOptions {
  kind: SchedulerKind;
  /** The build whose config gives `parallelism`. Default: the current one, as it changes. */
  build?: string | undefined;
  /** A worker process from `launch(project.root)`, started while the store was opening. */
  spare?: Launched | undefined;
  /** Stops the first task for a debugger, and suspends the timeouts of tasks and runs. */
  inspection?: Inspection | undefined;
  /** Hears of trouble that the scheduler works around. Default: `console.error`. */
  warn?: ((message: string) => void) | undefined;
}

/** Starts a scheduler on a project's store. Stop it before closing the store. */
export function startScheduler(
  store: Store,
  { kind, build, spare, inspection, warn }: SchedulerOptions,
): Promise<Scheduler> {
  const { project, builds, logs, blobs } = store;
  const runnerOptions = {
    project,
    builds,
    logs,
    blobs,
    spare,
    inspection,
    host: createHost(store),
    parallelism: undefined as number | undefined,
  };
  return Scheduler.start(store, {
    kind,
    environment: { suspendsTimeouts: inspection !== undefined },
    warn,
    async connect(context) {
      const local = createProcessRunner(runnerOptions, context);
      if (project.database === undefined || inspection) return { runner: local, caller: local };
      const { createClusterRunner } = await import("../runners/remote/runner.js");
      return { runner: await createClusterRunner(store, local, context, warn ?? console.error), caller: local };
    },
    async storeChanged() {
      runnerOptions.parallelism = (await (build ? builds.manifest(build) : builds.current()))?.config.parallelism;
    },
  });
}
