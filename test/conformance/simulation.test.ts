import { resetForClear, resetForResume, type Resets } from "@taskflow/runtime/graph/clearing";
import { planDag, sharedDepth } from "@taskflow/runtime/graph/plan";
import { among, instancesOf } from "@taskflow/runtime/graph/test-support";
import { expect, test } from "vitest";
import { byInstance, drive, type History, seeded } from "./support/drive.js";
import { type Ended, runModel, type RunOutcome } from "./support/model.js";
import { randomBehaviour, randomDag } from "./support/random-dag.js";

const GRAPHS = Number(process.env.TASKFLOW_SIMULATED_GRAPHS ?? 300);

function* graphs(count: number) {
  for (let number = 0; number < count; number++) {
    const seed = `seed ${number}`;
    const dag = randomDag(seed);
    yield {
      seed,
      dag,
      behave: randomBehaviour(seed, dag, [0, 0.05, 0.2][number % 3]!),
      random: seeded(`${seed} order`),
    };
  }
}

const summary = ({ state, instances, result }: RunOutcome) => ({
  state,
  result,
  instances: byInstance(instances, ({ state, args }) => ({ state, args })),
});

function forget({ ended }: History, reset: Ended[] | Resets): void {
  const instances = Array.isArray(reset) ? reset : instancesOf(reset);
  for (const key of Object.keys(byInstance(instances, () => true))) ended.delete(key);
}

test("random graphs end as the model says, in any order and across restarts", async () => {
  for (const { seed, dag, behave, random } of graphs(GRAPHS)) {
    const expected = summary(runModel(dag, {}, behave));
    for (const crashes of [0, 0.2])
      expect(summary(await drive(dag, behave, random, { crashes })), seed).toEqual(expected);
  }
});

test("a cancel at any point ends the run, and the teardown of every setup that succeeded runs", async () => {
  for (const { seed, dag, behave, random } of graphs(GRAPHS)) {
    const { instances } = await drive(dag, behave, random, { crashes: 0.1, cancelAt: Math.floor(random() * 12) });
    const plan = planDag(dag);
    for (const setup of instances.filter(
      ({ taskId, state }) => state === "success" && plan.task(taskId).manifest.role === "setup",
    )) {
      for (const teardown of plan
        .task(setup.taskId)
        .downstream.filter(({ manifest }) => manifest.role === "teardown")) {
        const shared = setup.mapIndex.slice(0, sharedDepth(plan.task(setup.taskId), teardown)).join();
        const ran = instances.some(
          ({ taskId, mapIndex, args }) => taskId === teardown.id && args && mapIndex.join().startsWith(shared),
        );
        if (teardown.depth === setup.mapIndex.length) expect(ran, `${seed}: ${teardown.id}`).toBe(true);
      }
    }
  }
});

test("clearing any task, with or without what follows, leads to the same run again", async () => {
  for (const { seed, dag, behave, random } of graphs(GRAPHS)) {
    const first = await drive(dag, behave, random);
    const target = first.instances[Math.floor(random() * first.instances.length)];
    if (!target) continue;
    const { history } = first;
    forget(
      history,
      resetForClear(planDag(dag), among(history.ended.values()), [{ ...target, count: 1 }], random() < 0.5),
    );
    expect(summary(await drive(dag, behave, random, { history, crashes: 0.1 })), seed).toEqual(summary(first));
  }
});

test("a resume whose tasks no longer fail leaves nothing failed or cancelled", async () => {
  for (const { seed, dag, random } of graphs(GRAPHS)) {
    const healthy = randomBehaviour(seed, dag, 0);
    if (runModel(dag, {}, healthy).instances.some(({ state }) => state === "failed")) continue;
    const flaky: typeof healthy = (...instance) => (random() < 0.1 ? { state: "failed" } : healthy(...instance));
    const { history } = await drive(dag, flaky, random, { cancelAt: Math.floor(random() * 40) });
    forget(history, resetForResume(planDag(dag), among(history.ended.values())));
    const { instances } = await drive(dag, healthy, random, { history });
    expect(
      instances.filter(({ state }) => state === "cancelled" || state === "failed"),
      seed,
    ).toEqual([]);
  }
});

test("a clear that changes what a task does leaves no skip or upstream failure out of date", async () => {
  for (const { seed, dag, behave, random } of graphs(GRAPHS)) {
    const { history, instances } = await drive(dag, behave, random);
    const ran = instances.filter(({ args }) => args);
    const target = ran.find(({ state }) => state !== "success") ?? ran[Math.floor(random() * ran.length)];
    if (!target) continue;
    const other = randomBehaviour(`${seed} again`, dag, 0.05);
    // A setup or teardown that only runs again for another task is taken to end as it did before.
    const changed: typeof behave = (task, ...rest) =>
      (task.role && task.id !== target.taskId ? behave : other)(task, ...rest);
    forget(history, resetForClear(planDag(dag), among(history.ended.values()), [{ ...target, count: 1 }], false));
    const cleared = await drive(dag, changed, random, { history });

    forget(
      history,
      cleared.instances.filter(({ args, state }) => !args && state !== "success"),
    );
    expect(summary(await drive(dag, changed, random, { history })), seed).toEqual(summary(cleared));
  }
});
