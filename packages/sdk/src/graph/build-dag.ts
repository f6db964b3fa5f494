/**
 * The graph builder, which holds every graph rule. `runDag` drives it by running wiring natively, and the compiler by
 * interpreting it, so the two cannot disagree about what wiring means.
 */
import type { DagManifest, SourcePosition } from "../manifest.js";
import { dagMetadata, type TaskClass } from "../metadata.js";
import { withWiring } from "./active.js";
import { Builder, type BuildHooks } from "./builder.js";
import { layOver } from "./draft.js";
import { checkGroupLimits } from "./group-limits.js";
import { checkId } from "./ids.js";
import { checkTaskLimits } from "./limits.js";
import { orderTasks } from "./order.js";
import type { Problem, Report } from "./problems.js";
import { checkSecretMatches } from "./secret-params.js";
import { checkDagDecorator } from "./settings.js";
import { UNDEFINED } from "./values.js";
import { createWiring } from "./wiring-calls.js";

export type { BuildHooks };

export interface BuiltDag {
  /** Its `classes` are left for the caller to fill in. It can run only if there are no problems. */
  dag: DagManifest;
  /** The DAG's class, then each class that it `use`s: what `MethodRef.class` counts. */
  classes: TaskClass[];
  problems: Problem[];
  /** By id, where each task and group was called. */
  calls: Map<string, SourcePosition>;
}

/** Calls the class's `flow` and gives its graph, with every problem found. What the wiring itself throws passes through. */
export function buildDag(dagClass: TaskClass, hooks: BuildHooks = {}): BuiltDag {
  const builder = new Builder(hooks);
  const source = hooks.declaration?.(dagClass);
  const report: Report = (finding) => builder.reportAt([source], finding);

  const metadata = dagMetadata(dagClass);
  const id = typeof metadata?.id === "string" ? metadata.id : dagClass.name;
  if (!metadata) report({ code: "invalid-dag", message: `The class ${id} is not a DAG.`, fix: "Add @dag() to it." });
  const wrongId = checkId(id);
  if (wrongId) report(wrongId);
  const { settings, defaults } = checkDagDecorator(metadata?.options, report);
  builder.scope.defaults = layOver(builder.scope.defaults, defaults, "dag");

  const result = runFlow(builder, dagClass, report);
  const dag: DagManifest = {
    id,
    ...settings,
    classes: [],
    tasks: orderTasks(builder),
    groups: builder.groups,
    ...(result && { result }),
    ...(source && { source }),
  };
  checkSecretMatches(dag, builder);
  checkTaskLimits(builder);
  checkGroupLimits(dag, builder);
  return { dag, classes: builder.classes, problems: builder.problems, calls: builder.calls };
}

function runFlow(builder: Builder, dagClass: TaskClass, report: Report): DagManifest["result"] {
  const wiring = createWiring(builder);
  const self = wiring.use(dagClass);
  const { flow } = dagClass.prototype as { flow?: unknown };
  if (typeof flow !== "function") {
    const fix = `Add flow(this: Flow<${dagClass.name}>) { ... }, which calls its tasks.`;
    report({ code: "invalid-dag", message: `The class ${dagClass.name} has no flow method.`, fix });
    return undefined;
  }
  const params = builder.reference({ expr: { kind: "params" }, name: "params" });
  const returned = withWiring(wiring, () => builder.inside(builder.scope, () => flow.call(self, params)));
  const result = builder.expr(returned, "The result of flow");
  builder.read([result]);
  return result.kind === "value" && result.value === UNDEFINED.value ? undefined : result;
}
