/** Repairs of random DAGs, against a fresh run. `REPAIR_SEEDS=0-4999` plays another range. */
import { setImmediate as turn } from "node:timers/promises";
import { parseMapKey } from "@taskflow/runtime/graph/map-key";
import { type DagPlan, planDag, reach, type TaskPlan } from "@taskflow/runtime/graph/plan";
import { sourcesOf } from "@taskflow/runtime/graph/reads";
import { resolveInputs } from "@taskflow/runtime/graph/test-support";
import type { InstanceId } from "@taskflow/runtime/graph/types";
import type { Command, CommandResult } from "@taskflow/runtime/machine/types";
import type { Outcome } from "@taskflow/runtime/runners/types";
import { encode } from "@taskflow/sdk/codec";
import type { DagManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { TRIGGER_RULES } from "@taskflow/sdk/states";
import { expect, it } from "vitest";
import { byInstance, seeded } from "../conformance/support/drive.js";
import { type Behaviour, type Ended, runModel } from "../conformance/support/model.js";
import { randomBehaviour, randomDag } from "../conformance/support/random-dag.js";
import { node } from "./support/manifests.js";
import { clear } from "./support/repairs.js";
import { Stage } from "./support/stage.js";

const [FIRST, LAST] = (process.env.REPAIR_SEEDS ?? "0-24").split("-").map(Number) as [number, number];
const SEEDS = Array.from({ length: LAST - FIRST + 1 }, (_, index) => FIRST + index);
const MOST_RESUMES = 6;

interface Kept extends Ended {
  isStale: boolean;
  /** Whether it ran, or ended as a node without code does. */
  hasRun: boolean;
  isTroubled: boolean;
}

const nameOf = ({ taskId, mapIndex }: InstanceId) => `${taskId} ${mapIndex.join()}`;
const chooses = ({ kind }: TaskManifest) => ["branch", "shortCircuit", "match"].includes(kind);

/** What the tasks do. Each result tells which version of the task made it, and from which arguments. */
class Code {
  readonly changes: { at: InstanceId; onlyValues: boolean }[] = [];
  isMended = false;

  constructor(
    private readonly seed: number,
    private readonly plan: DagPlan,
  ) {}

  readonly behave: Behaviour = (task, mapIndex, args) => {
    const changes = this.changes.filter(
      ({ at }) => at.taskId === task.id && at.mapIndex.every((index, depth) => index === mapIndex[depth]),
    );
    const version = `${this.seed} ${changes.filter(({ onlyValues }) => !onlyValues).length}`;
    const under = (trouble: number) => randomBehaviour(version, this.plan.dag, trouble)(task, mapIndex, args);
    let { state, value } = under(this.seed % 3 === 0 ? 0.15 : 0);
    if (state === "failed" && this.isMended) ({ state, value } = under(0));
    if (chooses(task) || task.id.includes("key")) return { state, value };
    const stamp = (text: unknown) => `${String(text)} ${seeded(JSON.stringify([changes.length, args]))()}`;
    return { state, value: Array.isArray(value) ? value.map(stamp) : stamp(value) };
  };
}

/** Adds tasks that follow others without reading them, so that only a trigger rule can make them stale. */
function withJoins(dag: DagManifest, pick: <T>(choices: readonly T[]) => T): DagManifest {
  const tasks = [...dag.tasks];
  for (let count = 0; count < 6; count++) {
    const upstream = [...new Set([pick(tasks).id, pick(tasks).id].slice(pick([0, 1])))];
    tasks.push(node(`join${count}`, { upstream, options: { triggerRule: pick(TRIGGER_RULES) } }));
  }
  return { ...dag, tasks };
}

function outcomeOf({ kind }: TaskManifest, { state, value }: ReturnType<Behaviour>): Outcome {
  if (state === "failed") return { type: "failed", error: { name: "Error", message: "No." } };
  if (state === "skipped") return { type: "skipped", message: "" };
  return { type: "success", value: encode(value), stops: (kind === "shortCircuit" && !value) || undefined };
}

/** A run that has ended once. `send` gives its instances when it has ended again. */
async function startRun(plan: DagPlan, code: Code) {
  const stage = await Stage.open([plan.dag]);
  const given = new Map<string, unknown[]>();
  stage.onStart = (attempt) => {
    const { manifest } = plan.task(attempt.taskId);
    const args = resolveInputs(manifest.args, attempt.inputs, {}, () => undefined);
    given.set(nameOf(attempt), args);
    attempt.end(outcomeOf(manifest, code.behave(manifest, attempt.mapIndex, args)));
  };
  const { scheduler } = await stage.start();
  const { runId } = await scheduler.trigger({ dagId: plan.dag.id });
  const ended = async (result?: CommandResult) => {
    let run = await stage.run(runId);
    for (; run.ended_at === null || run.owner !== null; run = await stage.run(runId)) {
      stage.clock.advanceTo(0);
      await turn();
    }
    const instances = (await stage.instances(runId)).map((row): Kept => {
      const id = { taskId: row.task_id, mapIndex: parseMapKey(row.map_key) };
      const isTroubled = row.state === "failed" || Boolean(row.reason?.includes("skipped_itself"));
      const hasRun = isTroubled || row.state === "success";
      const args = given.get(nameOf(id));
      return { ...id, state: row.state as Kept["state"], args, isStale: Boolean(row.stale), hasRun, isTroubled };
    });
    return { state: run.state, instances, announced: result?.stale?.affected ?? [] };
  };
  return { first: await ended(), send: (command: Command) => scheduler.command(runId, command).then(ended) };
}

/**
 * The tasks that may differ from a fresh run. A repair keeps what has run, when only a failure or a `skip()` before it
 * has come or gone. What a stale instance chose, or had skipped, holds until that instance runs again. So does a
 * skip after a setup or teardown that was repeated for another task's sake, and did not succeed again.
 */
function excused(plan: DagPlan, kept: Kept[], fresh: Record<string, Ended>, troubled: Set<TaskPlan>): Set<TaskPlan> {
  const tasksOf = (test: (each: Kept) => boolean) => kept.filter(test).map(({ taskId }) => plan.task(taskId));
  const differs = (each: Kept) => each.state !== fresh[nameOf(each)]?.state;
  const stale = tasksOf(({ isStale }) => isStale);
  const unrepeated = tasksOf(({ state }) => state !== "success").filter(({ manifest }) => manifest.role);
  const [afterTrouble, afterOld] = [reach(troubled, "downstream"), reach([...stale, ...unrepeated], "downstream")];
  const roots = [
    ...tasksOf((each) => each.hasRun && differs(each)).filter((task) => afterTrouble.has(task)),
    ...tasksOf((each) => !each.hasRun && differs(each)).filter((task) => afterOld.has(task)),
  ];
  const choices = stale.filter(({ manifest }) => chooses(manifest));
  return new Set([...roots, ...reach([...roots, ...choices], "downstream")]);
}

/** The stale instances that are not among `announced`, and whose tasks read nothing that is stale. */
function overruled(plan: DagPlan, kept: Kept[], announced: InstanceId[]): string[] {
  const stale = kept.filter(({ isStale }) => isStale);
  const explained = new Set(announced.map(({ taskId }) => taskId));
  return stale
    .filter((each) => ![each, ...sourcesOf(plan, each)].some(({ taskId }) => explained.has(taskId)))
    .map(nameOf);
}

it.for(SEEDS)("seed %i", async (seed) => {
  const random = seeded(`repairs ${seed}`);
  const pick = <T>(choices: readonly T[]) => choices[Math.floor(random() * choices.length)]!;
  const plan = planDag(withJoins(randomDag(`repairs ${seed}`, 2 + (seed % 4)), pick));
  const code = new Code(seed, plan);
  const { first, send } = await startRun(plan, code);
  let run = first;
  const troubled = new Set<TaskPlan>();

  /** Checks the successes that are not stale or, with `isSettled`, every instance. */
  const compare = (isSettled: boolean) => {
    const { instances } = runModel(plan.dag, {}, code.behave);
    const fresh = byInstance(instances, (each) => each);
    const failed = instances.filter(({ state }) => state === "failed");
    for (const { taskId } of [...failed, ...run.instances.filter(({ isTroubled }) => isTroubled)])
      troubled.add(plan.task(taskId));
    const free = excused(plan, run.instances, fresh, troubled);
    const isBound = ({ taskId }: Ended) => !free.has(plan.task(taskId));
    const green = run.instances.filter(({ state, isStale }) => state === "success" && !isStale);
    const found = byInstance(green.filter(isBound), ({ state, args }) => ({ state, args }));
    const wanted = instances.filter(
      (each) => isBound(each) && (isSettled ? each.state === "success" : nameOf(each) in found),
    );
    // A map that does not run has one instance or one for each item, which means the same.
    const ends = (all: Ended[]) => new Set(all.filter(isBound).map(({ taskId, state }) => `${taskId} ${state}`));
    expect(found).toEqual(byInstance(wanted, ({ state, args }) => ({ state, args })));
    if (isSettled) expect(ends(run.instances)).toEqual(ends(instances));
  };
  compare(true);

  const coded = plan.tasks.filter(({ manifest }) => "code" in manifest);
  const deciding = coded.filter(({ id, manifest }) => chooses(manifest) || id.includes("key"));
  for (let round = 0; round < 2 && coded.length > 0; round++) {
    const onlyValues = round === 0 && seed % 4 === 0;
    const pickId = () => pick(deciding.length > 0 && random() < 0.6 ? deciding : coded).id;
    const taskId = pickId();
    const ran = run.instances.filter((each) => each.taskId === taskId && each.hasRun);
    const mapIndex = ran.length > 0 && random() < 0.3 ? pick(ran).mapIndex : [];
    const also = mapIndex.length === 0 && random() < 0.5 ? [pickId(), pickId()] : [];
    for (const id of new Set([taskId, ...also])) code.changes.push({ at: { taskId: id, mapIndex }, onlyValues });
    run = await send(clear(taskId, { mapIndex, ...(also.length > 0 && { also }) }));
    compare(false);
    // With the same choices, only what the clear itself announced is stale, and what has read that since.
    if (onlyValues) expect(overruled(plan, run.instances, run.announced)).toEqual([]);
  }

  code.isMended = true;
  for (let count = 0; count < MOST_RESUMES; count++) {
    run = await send({ type: "resume" });
    compare(false);
    if (!run.instances.some(({ isStale }) => isStale)) break;
  }
  if (run.state !== "success") return;
  expect(run.instances.filter(({ isStale }) => isStale).map(nameOf)).toEqual([]);
  compare(true);
});
