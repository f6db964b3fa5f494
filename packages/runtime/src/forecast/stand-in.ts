/**
 * The form of a DAG that a forecast plays. It keeps all that the machine decides by. A list or a key that history cannot
 * supply becomes a constant, and what would need user code or another server is left out or becomes an approval.
 */
import { decode, encode } from "@taskflow/sdk/codec";
import { partsOf } from "@taskflow/sdk/graph/values";
import type { DagManifest, Expr, GroupManifest, TaskManifest } from "@taskflow/sdk/manifest";
import type { DagPlan } from "../graph/plan.js";
import { listOf, readsOf } from "../graph/reads.js";

/** What `standIn` needs of a DAG's history. */
interface KnownPast {
  lengths: ReadonlyMap<string, number>;
  hasResults(taskId: string): boolean;
  /** A match's key, in the XCom encoding. */
  keyOf(taskId: string): string | undefined;
  params: Record<string, unknown>;
}

const constant = (value: unknown): Expr => ({ kind: "value", value: encode(value) });

/** The arguments that the machine itself looks into. */
function decidingArgs({ kind, args, options }: TaskManifest): Expr[] {
  return kind === "match" || options.maxActiveBy ? args.slice(0, 1) : [];
}

/** The ids of the tasks whose results the machine looks into. */
export function decidingTasks({ dag }: DagPlan): Set<string> {
  const choosers = dag.tasks.filter(({ kind }) => kind === "branch" || kind === "match").map(({ id }) => id);
  const lists = [...dag.groups, ...dag.tasks].flatMap(({ map }) => map ?? []);
  return new Set([...choosers, ...readsOf([...lists, ...dag.tasks.flatMap(decidingArgs)]).tasks]);
}

/** The params of a forecast's runs: the schema's defaults and those of a recorded run. A schedule gives only defaults. */
export function paramsOf({ params, schedule }: DagManifest, recorded: string | undefined): Record<string, unknown> {
  const fields = Object.entries((params?.properties ?? {}) as Record<string, { default?: unknown }>);
  const defaults = Object.fromEntries(
    fields.flatMap(([name, field]) => (field.default === undefined ? [] : [[name, field.default]])),
  );
  const given = params && recorded !== undefined ? (decode(recorded) as object) : {};
  return schedule ? { ...given, ...defaults } : { ...defaults, ...given };
}

export function standIn(plan: DagPlan, known: KnownPast): DagManifest {
  const isKnown = (expr: Expr): boolean => {
    if (expr.kind === "field" && expr.of.kind === "params") return expr.key in known.params;
    if (expr.kind === "item") return isKnown(listOf(plan, expr.of)!);
    if (expr.kind !== "result") return partsOf(expr).every(isKnown);
    const { manifest } = plan.task(expr.task);
    return manifest.kind === "match" || ("code" in manifest && known.hasResults(expr.task));
  };
  const withList = <Node extends GroupManifest | TaskManifest>(node: Node): Node =>
    !node.map || isKnown(node.map) ? node : { ...node, map: constant(Array(known.lengths.get(node.id) ?? 1).fill(0)) };

  const tasks = plan.dag.tasks.map((real): TaskManifest => {
    const { email: _email, ...options } = real.options;
    const task = { ...withList(real), options, args: decidingArgs(real), callbacks: undefined };
    if (task.kind === "approval" || "connection" in task) return { ...task, kind: "approval", form: undefined };
    if (task.args.every(isKnown)) return task;
    if (task.kind !== "match") return { ...task, args: [], options: { ...options, maxActiveBy: undefined } };
    return { ...task, args: [{ kind: "value", value: known.keyOf(task.id) ?? encode(task.arms[0]![0]) }] };
  });
  return { ...plan.dag, tasks, groups: plan.dag.groups.map(withList), callbacks: undefined, result: undefined };
}
