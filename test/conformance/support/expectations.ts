/** Judges a run of a recorded case: by the model throughout, and by Airflow wherever no stated difference reaches. */
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { MapIndex } from "@taskflow/sdk/states";
import { expect } from "vitest";
import { act, type Case, type CaseTask, type Source } from "./case.js";
import { byInstance } from "./drive.js";
import { type Behaviour, type Ended, runModel } from "./model.js";

export interface Observed extends Ended {
  /** How often the body started. */
  tries: number;
  /** Absent where the run has no callbacks. */
  callbacks?: string[];
}

/** Tries a task's body until it ends for good. */
export function tryOut(given: Case, taskId: string, mapIndex: MapIndex, args: unknown[]) {
  const task = given.tasks.find(({ id }) => id === taskId)!;
  for (let tries = 1; ; tries++) {
    const next = act(task, args[0], mapIndex, tries);
    const value = next.does === "return" ? next.value : undefined;
    const lost = task.kind === "branch" && task.follow?.some((id) => !given.tasks.some((each) => each.id === id));
    if (next.does === "skip") return { state: "skipped" as const, tries };
    if (next.does === "return" && !lost) return { state: "success" as const, value, tries };
    if (next.does === "fail" || tries > (task.retries ?? 0)) return { state: "failed" as const, tries };
  }
}

export const behaviourOf =
  (given: Case): Behaviour =>
  (task, mapIndex, args) =>
    tryOut(given, task.id, mapIndex, args);

export function expectConformance(given: Case, dag: DagManifest, run: { state: string; instances: Observed[] }): void {
  const { expected } = given;
  const differences = findDifferences(given);
  const model = runModel(dag, {}, behaviourOf(given));
  const comparable = ({ taskId, state, args }: Ended) => [
    state,
    differences.racing.has(taskId) ? undefined : args?.[0],
  ];
  expect(byInstance(run.instances, comparable)).toEqual(byInstance(model.instances, comparable));

  // Any failure fails a run, where Airflow looks only at the leaves.
  const failed = run.instances.some(({ state }) => state === "failed" || state === "upstream_failed");
  expect(run.state).toBe(failed ? "failed" : "success");
  if (differences.states.size === 0 && expected.run === "failed") expect(run.state).toBe("failed");

  for (const { id } of given.tasks) {
    if (differences.states.has(id)) continue;
    const ours = run.instances.filter(({ taskId }) => taskId === id).sort((a, b) => a.mapIndex[0]! - b.mapIndex[0]!);
    const perIndex = Array.isArray(expected.tasks[id]);
    const check = (what: string, recorded: unknown, pick: (instance: Observed) => unknown): void => {
      // Airflow records one value for a task that it decided before its group expanded.
      const wanted = perIndex ? (recorded as unknown[]) : ours.map(() => recorded);
      expect(ours.map(pick), `${what} of ${id}`).toEqual(wanted.map(failureWins));
    };
    expect(ours.length, `instances of ${id}`).toBeGreaterThan(0);
    check("state", expected.tasks[id], ({ state }) => state);
    check("tries", expected.tries[id], ({ tries }) => tries);
    if (expected.callbacks && ours[0]!.callbacks)
      check("callbacks", expected.callbacks[id], ({ callbacks }) => callbacks);
    if (expected.values?.[id] !== undefined && !differences.values.has(id)) {
      check("arguments", expected.values[id], ({ args }) => withNulls(args?.[0]));
    }
  }
}

function failureWins(recorded: unknown): unknown {
  const states = (recorded as { one_of?: string[] } | null)?.one_of;
  return states ? states.find((state) => state === "upstream_failed") : recorded;
}

/** An input that was never produced is `undefined` here and `None` there. */
function withNulls(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value, (_key, each: unknown) => each ?? null));
}

/** The tasks whose states, or only whose arguments, a stated difference may change. */
function findDifferences({ tasks, groups, traits, expected }: Case) {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const states = new Set<string>();
  const values = new Set<string>();
  /** May start before its inputs have finished. */
  const racing = new Set<string>();

  const sourcesOf = (task: CaseTask): Source[] => [
    ...Object.values(task.expand ?? {}),
    ...(task.expand_kwargs ? [task.expand_kwargs] : []),
    ...Object.values(groups?.find(({ id }) => id === task.group)?.expand ?? {}),
  ];
  const idsOf = (source: Source): string[] =>
    "from" in source ? [source.from] : "zip" in source ? source.zip : "concat" in source ? source.concat : [];
  const isMapped = (id: string) => sourcesOf(byId.get(id)!).length > 0;
  const hasGaps = (id: string) =>
    isMapped(id) &&
    Boolean(traits?.some((trait) => trait === "gaps_closed" || trait === "missing_marker")) &&
    (byId.get(id)!.null_on !== undefined || [expected.tasks[id]].flat().some((state) => state !== "success"));
  const returnsNoList = (id: string) => {
    const { returns } = byId.get(id)!;
    return !isMapped(id) && "returns" in byId.get(id)! && (typeof returns !== "object" || returns === null);
  };
  const isEmpty = (source: Source): boolean => {
    const empty = (value: unknown) => typeof value === "object" && value !== null && Object.keys(value).length === 0;
    if ("literal" in source) return empty(source.literal);
    const empties = idsOf(source).map((id) => !isMapped(id) && empty(byId.get(id)!.returns));
    return "zip" in source && !("fill" in source) ? empties.some(Boolean) : empties.every(Boolean);
  };

  // Airflow fails the producer of a non-list, where we fail the mapped task.
  for (const id of tasks.flatMap(sourcesOf).flatMap(idsOf)) if (returnsNoList(id)) states.add(id);
  for (const task of tasks) {
    const lists = sourcesOf(task).flatMap(idsOf);
    const reads = [...lists, ...Object.values(task.inputs ?? {})];
    if (sourcesOf(task).some(isEmpty) || lists.some(hasGaps) || task.upstream.some((id) => states.has(id)))
      states.add(task.id);
    if (reads.some((id) => values.has(id) || hasGaps(id))) values.add(task.id);
    const early = ["one_success", "one_failed", "one_done", "always"].includes(task.trigger_rule ?? "");
    if ((early && reads.length > 0) || reads.some((id) => racing.has(id))) racing.add(task.id);
  }
  return { states, values, racing };
}
