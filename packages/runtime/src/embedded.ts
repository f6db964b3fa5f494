import path from "node:path";
import type { ErrorInfo } from "@taskflow/sdk/errors";
import { refuseWindows } from "@taskflow/sdk/platform";
import type { RunState } from "@taskflow/sdk/states";
import { addBuild } from "./builds/deploys.js";
import { launch } from "./runners/process/launch.js";
import { findProject } from "./project.js";
import { readValues } from "./queries/values.js";
import { withoutSealed } from "./secrets/params.js";
import { startScheduler } from "./shell/start.js";
import { openStore } from "./store.js";
import { triggerRun } from "./timetable/trigger.js";

/** The options of `openRuntime`. */
export interface RuntimeOptions {
  /** A folder of the project. Default: the working directory. */
  cwd?: string;
  /** A manifest that `taskflow build` wrote, or its folder. Default: the project's last build. */
  manifest?: string;
  /** A `postgres://` URL. The config file is not read for it. Default: `TASKFLOW_DATABASE_URL`, or else SQLite. */
  database?: string;
  /** A `redis://` or `postgres://` URL. Default: `TASKFLOW_BROKER_URL`, or else local processes. */
  broker?: string;
}

/** A run that has ended. */
export interface EndedRun<Result = unknown> {
  runId: string;
  dagId: string;
  state: RunState;
  /** What `flow` returned, if the run succeeded. */
  result: Result | undefined;
  /** Why the run failed. */
  error: ErrorInfo | undefined;
}

/** Executes runs inside your own program, as `taskflow run` does. */
export interface Runtime {
  /** Creates a run and resolves once its end is on disk, in whatever state. Rejects if the params or the DAG's id are wrong. */
  run<Result = unknown>(
    dagId: string,
    params?: unknown,
    options?: { idempotencyKey?: string },
  ): Promise<EndedRun<Result>>;
  /** Waits for the runs and their callbacks, then ends the task processes and closes the store. */
  close(): Promise<void>;
}

/** Opens a project's store and keeps warm task processes for a build. It fires no schedules. */
export async function openRuntime({ cwd, manifest, database, broker }: RuntimeOptions = {}): Promise<Runtime> {
  refuseWindows();
  const found = findProject(cwd, cwd === undefined ? manifest : undefined);
  const project = { ...found, database: database ?? found.database, broker: broker ?? found.broker };
  const spare = launch(project.root);
  const store = await openStore(project);
  try {
    const { hash: build, dags } = await addBuild(store, manifest ?? path.join(project.home, "build"));
    const scheduler = await startScheduler(store, { kind: "run", build, spare });
    const byId = new Map(dags.map((dag) => [dag.id, dag]));
    return {
      async run<Result>(dagId: string, params?: unknown, { idempotencyKey }: { idempotencyKey?: string } = {}) {
        // The scheduler refuses an unknown id, with a suggestion.
        const dag = byId.get(dagId) ?? { id: dagId };
        const { runId } = await triggerRun(scheduler, dag, { params, build, idempotencyKey });
        const row = await scheduler.finished(runId);
        const result = withoutSealed(await readValues(store, row.build, row.result)) as Result | undefined;
        return {
          runId,
          dagId,
          state: row.state,
          result,
          error: row.error === null ? undefined : (JSON.parse(row.error) as ErrorInfo),
        };
      },
      async close() {
        await scheduler.stop({ drain: true });
        await store.close();
      },
    };
  } catch (error) {
    spare.child.kill();
    await store.close();
    throw error;
  }
}
