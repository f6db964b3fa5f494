import type { DagManifest } from "@taskflow/sdk/manifest";
import { STAND_IN, STAND_IN_MARK } from "@taskflow/sdk/stand-in-root";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose, type Diagnostic } from "../diagnostics/diagnostic.js";
import type { CheckContext } from "./manifest-checks.js";

/** Refuses the stand-in for the project's root wherever no task process will put the real one in its place. */
export function checkStandInPaths({ dags, places }: CheckContext): Diagnostic[] {
  return dags
    .filter(({ manifest }) => holdsLastingStandIn(manifest))
    .map(({ manifest, decorator }) =>
      diagnose(EXTRACTION.environment, {
        message: `An id, an option or the result of the DAG "${manifest.id}" depends on the folder that the project is in, which differs between machines.`,
        span: places.of(decorator),
        fix: "Pass a whole path only as a task's argument. Elsewhere use a part of it, as from path.basename() or path.relative().",
      }),
    );
}

function holdsLastingStandIn(dag: DagManifest): boolean {
  if (!JSON.stringify(dag).includes(STAND_IN_MARK)) return false;
  const decodedByTasks = new Set<unknown>([
    dag.params,
    ...dag.groups.map(({ map }) => map),
    ...dag.tasks.flatMap((task) => ("code" in task || task.kind === "triggerDag" ? [task.args, task.map] : [])),
  ]);
  const relocated = (_: string, value: unknown): unknown =>
    value && decodedByTasks.has(value) ? JSON.stringify(value).replaceAll(STAND_IN, "") : value;
  return JSON.stringify(dag, relocated).includes(STAND_IN_MARK);
}
