import { decode } from "@taskflow/sdk/codec";
import type { ConfigManifest, Expr, TaskManifest } from "@taskflow/sdk/manifest";
import { poolsOf } from "@taskflow/sdk/pools";
import { DEFAULT_POOL, DEFAULT_POOL_SLOTS } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic } from "../diagnostics/diagnostic.js";
import type { ExtractedDag } from "../evaluator/types.js";
import { paramNames } from "@taskflow/sdk/schema-shape";
import type { Places } from "./places.js";
import { checkTriggerLoops } from "./trigger-loops.js";

/** What the checks of a whole project look at. */
export interface CheckContext {
  dags: readonly ExtractedDag[];
  config: ConfigManifest;
  places: Places;
  /** Why a DAG of the project may be missing from `dags`: only some files were chosen, or it has an error. */
  missing: "none" | "chosen files" | "errors";
}

/** The mistakes that show only beside the config or the other DAGs, or once policies have had their say. */
export function* checkManifests(context: CheckContext): Generator<Diagnostic> {
  const byId = new Map(context.dags.map((dag) => [dag.manifest.id, dag]));
  yield* checkTriggerLoops(byId, context.places);
  for (const dag of context.dags) {
    yield* checkScheduledParams(dag, context.places);
    const unknownPools = new Set<string>();
    for (const task of dag.manifest.tasks) {
      for (const use of "code" in task ? poolsOf(task.options) : [])
        yield* checkPool(dag, task, use, context, unknownPools);
      if ("code" in task && task.role && task.options.cache) yield cachedResource(dag, task, context.places);
      if ("dagId" in task && !("connection" in task)) yield* checkTarget(dag, task, byId, context);
    }
  }
}

const quoted = (names: readonly string[]): string => names.map((name) => `"${name}"`).join(", ");

function* checkScheduledParams(dag: ExtractedDag, places: Places): Generator<Diagnostic> {
  const { id, schedule, params } = dag.manifest;
  const { required } = paramNames(schedule && params);
  if (required.length === 0) return;
  yield diagnose(BUILD_CODES.scheduledParams, {
    message: `The DAG "${id}" has a schedule, but nothing can give a scheduled run the required ${required.length > 1 ? "parameters" : "parameter"} ${quoted(required)}.`,
    span: places.dag(dag, "schedule"),
    trail: [{ message: "The params are declared here.", span: places.dag(dag, "params") }],
    fix: "Add .default(...) or .optional() in the schema, or remove the schedule.",
  });
}

function cachedResource(dag: ExtractedDag, task: TaskManifest, places: Places): Diagnostic {
  return diagnose(BUILD_CODES.cachedResource, {
    message: `The ${task.role} "${task.id}" has \`cache\`, but it must run every time to ${task.role === "setup" ? "make" : "free"} its resource.`,
    span: places.option(dag, task, "cache"),
    fix: "Remove the option. If it comes from `defaults`, give this task `cache: false`.",
  });
}

function* checkPool(
  dag: ExtractedDag,
  task: TaskManifest,
  [pool, poolSlots]: [string, number],
  { config, places }: CheckContext,
  unknownPools: Set<string>,
): Generator<Diagnostic> {
  const several = task.options.pools && "pools";
  const declared = config.pools && Object.hasOwn(config.pools, pool) ? config.pools[pool] : undefined;
  const slots = declared?.slots ?? (pool === DEFAULT_POOL ? DEFAULT_POOL_SLOTS : undefined);
  if (slots === undefined && !unknownPools.has(pool)) {
    unknownPools.add(pool);
    const hint = suggest(pool, [...new Set([...Object.keys(config.pools ?? {}), DEFAULT_POOL])]);
    yield diagnose(BUILD_CODES.unknownPool, {
      message: `The task "${task.id}" uses the pool "${pool}", which the config does not declare. ${hint}`,
      span: places.option(dag, task, several ?? "pool"),
      fix: "Add it to `pools` in the config, or make it with `taskflow pools set` before the DAG runs.",
    });
  }
  // A pool with no slots is closed for now, and its tasks wait.
  if (slots && poolSlots > slots) {
    yield diagnose(BUILD_CODES.poolTooSmall, {
      message: `The task "${task.id}" has ${several ? `pools: { ${pool}: ${poolSlots} }` : `poolSlots: ${poolSlots}`}, but the pool "${pool}" has only ${slots}, so it could never start.`,
      span: places.option(dag, task, several ?? "poolSlots"),
      fix: `Lower ${several ? "that number" : "poolSlots"}, or give the pool more slots under \`pools\` in the config.`,
    });
  }
}

function* checkTarget(
  dag: ExtractedDag,
  task: Extract<TaskManifest, { dagId: string }>,
  byId: ReadonlyMap<string, ExtractedDag>,
  { places, missing }: CheckContext,
): Generator<Diagnostic> {
  const span = places.call(dag, task.id);
  const wasNamedSo = ({ manifest }: ExtractedDag): unknown =>
    task.kind === "waitFor" && manifest.formerly?.includes(task.dagId);
  const other = (byId.get(task.dagId) ?? [...byId.values()].find(wasNamedSo))?.manifest;
  if (!other) {
    if (missing === "errors") return;
    yield diagnose(missing === "none" ? BUILD_CODES.unknownTarget : BUILD_CODES.targetLeftOut, {
      message: `${task.kind} names the DAG "${task.dagId}", which is not in this build.`,
      span,
      fix: suggest(task.dagId, [...byId.keys()]),
    });
  } else if (task.kind === "waitFor") {
    const isNamed = ({ id, options }: TaskManifest): boolean => [id, ...(options.formerly ?? [])].includes(task.task!);
    if (task.task === undefined || other.tasks.some(isNamed)) return;
    const fix = suggest(
      task.task,
      other.tasks.map(({ id }) => id),
    );
    yield diagnose(BUILD_CODES.unknownTarget, {
      message: `The DAG "${other.id}" has no task "${task.task}".`,
      span,
      fix,
    });
  } else {
    const given = keysOf(task.args[0]);
    if (!given) return;
    const { required, known } = paramNames(other.params);
    for (const name of known ? given.filter((each) => !known.includes(each)) : []) {
      const message = `The DAG "${other.id}" has no parameter "${name}".`;
      yield diagnose(BUILD_CODES.triggerParams, { message, span, fix: suggest(name, known ?? []) });
    }
    const absent = required.filter((name) => !given.includes(name));
    if (absent.length === 0) return;
    yield diagnose(BUILD_CODES.triggerParams, {
      message: `triggerDag leaves out ${quoted(absent)}, which the DAG "${other.id}" requires.`,
      span,
      fix: `Pass { params: { ${absent.join(", ")} } }, or give a default in that DAG's schema.`,
    });
  }
}

/** The keys of an object, unless only a run can tell. */
function keysOf(expr: Expr | undefined): string[] | undefined {
  if (!expr) return [];
  if (expr.kind === "object") return expr.fields.map(([key]) => key);
  return expr.kind === "value" ? Object.keys(decode(expr.value) ?? {}) : undefined;
}
