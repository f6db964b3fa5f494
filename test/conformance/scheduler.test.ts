import type { Database } from "@taskflow/runtime/store/database";
import { openDatabase } from "@taskflow/runtime/store/open";
import { runDagOn } from "@taskflow/runtime/testing/run-dag";
import type { TaskRun } from "@taskflow/runtime/testing/types";
import type { MapIndex } from "@taskflow/sdk/states";
import { afterAll, beforeAll, test } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { executionCases } from "./support/case.js";
import { manifestOf } from "./support/dynamic.js";
import { expectConformance, type Observed } from "./support/expectations.js";
import { translate } from "./support/translate.js";

/** A map over nothing succeeds without an instance. */
function instancesOf(task: TaskRun): TaskRun[] {
  if (task.items.length > 0) return task.items.flatMap(instancesOf);
  return task.state === "success" && task.attempts === 0 ? [] : [task];
}

describeOnBothDatabases("the scheduler", (newStore) => {
  let db: Database;
  beforeAll(async () => void (db = await openDatabase((await newStore()).TASKFLOW_DATABASE_URL ?? ":memory:")));
  afterAll(() => db.close());

  test.each(executionCases())("%s", async (_title, given) => {
    const seen = new Map<string, Pick<Observed, "tries" | "args"> & { callbacks: string[] }>();
    const of = (taskId: string, mapIndex: MapIndex) => {
      const key = `${taskId} ${mapIndex.join()}`;
      return seen.get(key) ?? seen.set(key, { tries: 0, callbacks: [] }).get(key)!;
    };
    const pipeline = translate(given, {
      started: (taskId, mapIndex, args) =>
        Object.assign(of(taskId, mapIndex), { args: [args], tries: of(taskId, mapIndex).tries + 1 }),
      called: (taskId, mapIndex, name) => of(taskId, mapIndex).callbacks.push(name),
    });
    const run = await runDagOn(db, pipeline);
    const instances = run.tasks
      .flatMap(instancesOf)
      .map(({ id, mapIndex, state }) => ({ taskId: id, mapIndex, state, ...of(id, mapIndex) }));
    expectConformance(given, manifestOf(pipeline), { state: run.state, instances });
  });
});
