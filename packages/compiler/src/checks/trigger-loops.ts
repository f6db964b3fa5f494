import { conditionOf } from "@taskflow/sdk/assets";
import { lineageOf, triggerLoops } from "@taskflow/sdk/lineage";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type Note } from "../diagnostics/diagnostic.js";
import type { ExtractedDag } from "../evaluator/types.js";
import type { Places } from "./places.js";

const MOST_LOOPS = 10;
const MOST_STEPS = 12;

/** Refuses DAGs that would start one another without end, through assets. */
export function* checkTriggerLoops(byId: ReadonlyMap<string, ExtractedDag>, places: Places): Generator<Diagnostic> {
  const manifests = [...byId.values()].map(({ manifest }) => manifest);
  if (!manifests.some(conditionOf)) return;
  const graph = lineageOf(manifests);
  const nameOf = (id: string): string => graph.node(id).name;

  function stepOf(from: string, to: string): Note {
    const { kind, taskId = "" } = graph.edge(from, to);
    const dag = byId.get(nameOf(kind === "schedule" ? to : from))!;
    if (kind === "schedule")
      return { message: `An update of "${nameOf(from)}" starts "${nameOf(to)}".`, span: places.dag(dag, "schedule") };
    const subject = `The task "${taskId}" of "${nameOf(from)}"`;
    if (kind === "triggerDag") return { message: `${subject} starts "${nameOf(to)}".`, span: places.call(dag, taskId) };
    const task = dag.manifest.tasks.find(({ id }) => id === taskId)!;
    return { message: `${subject} updates "${nameOf(to)}".`, span: places.option(dag, task, "outlets") };
  }

  let count = 0;
  for (const loop of triggerLoops(graph)) {
    const [first, ...trail] = loop.slice(0, MOST_STEPS).map((id, at) => stepOf(id, loop[(at + 1) % loop.length]!));
    const names = [...loop, loop[0]!].map(nameOf);
    if (names.length > MOST_STEPS) names.splice(MOST_STEPS / 2, names.length - MOST_STEPS, "…");
    yield diagnose(BUILD_CODES.triggerLoop, {
      message: `These assets and DAGs start one another in a loop: ${names.join(" -> ")}.`,
      span: first!.span,
      trail,
      fix: `Remove one of those steps. If "${names[1]}" only reads "${names[0]}", name it in a task's \`inlets\` in place of the schedule.`,
    });
    if (++count === MOST_LOOPS) return;
  }
}
