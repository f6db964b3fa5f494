/** What a call of `taskStates()` counts as having read. `stale.test.ts` shows what repairs make of such reads. */
import { mapKey } from "@taskflow/runtime/graph/map-key";
import { openDatabase } from "@taskflow/runtime/store/open";
import type { PullRow } from "@taskflow/runtime/store/rows";
import { runDagOn } from "@taskflow/runtime/testing/run-dag";
import { chain, context, dag, type Flow, task, taskGroup, type XComArg } from "@taskflow/sdk/entries/index";
import { expect, it, onTestFinished } from "vitest";

const look = async () => {
  await context().taskStates();
};

async function play(
  ...[dagClass, options]: Parameters<typeof runDagOn> extends [unknown, ...infer Rest] ? Rest : never
) {
  const db = await openDatabase(":memory:");
  onTestFinished(() => db.close());
  const run = await runDagOn(db, dagClass, options);
  expect([run.state, run.callbackErrors]).toEqual(["success", []]);
  const rows = await db.all<PullRow>("SELECT * FROM pulls WHERE run_id = ?", [run.runId]);
  return { run, reads: rows.map((row) => `${row.task_id}${row.map_key} < ${row.source_id}${row.source_key}`).sort() };
}

it("reads the task's ancestors, within its own item", async () => {
  @dag()
  class Items {
    @task() first() {}
    @task() beside() {}
    @task() last() {}
    @task() load(_item: string) {}
    @task() report() {
      return look();
    }
    @taskGroup() each(this: Flow<Items>, item: XComArg<string>) {
      chain(this.load(item), this.report());
    }
    flow(this: Flow<Items>) {
      this.beside();
      chain(this.first(), this.each.expand(["a", "b"]), this.last());
    }
  }
  const keys = [mapKey([0]), mapKey([1])];
  expect((await play(Items)).reads).toEqual(
    keys.flatMap((key) => [`each.report${key} < each.load${key}`, `each.report${key} < first`]),
  );
});

it("reads nothing from a callback, or from the teardown of a setup", async () => {
  @dag()
  class Around {
    @task.setup() open() {}
    @task({ onExecute: look }) work() {}
    @task.teardown() close() {
      return look();
    }
    @task({ onExecute: look }) report() {
      return look();
    }
    flow(this: Flow<Around>) {
      const [open, close] = [this.open(), this.close()];
      chain(open, this.work(), close, this.report());
      chain(open, close);
    }
  }
  expect((await play(Around)).reads).toEqual(["report < close", "report < open", "report < work"]);
});

it("reads the same on a hit of the cache", async () => {
  @dag()
  class Cached {
    @task() load() {}
    @task({ cache: "1h" }) report() {
      return look();
    }
    flow(this: Flow<Cached>) {
      chain(this.load(), this.report());
    }
  }
  const { run, reads } = await play(Cached, { cacheFrom: (await play(Cached)).run });
  expect([run.task("report").cached, reads]).toEqual([true, ["report < load"]]);
});
