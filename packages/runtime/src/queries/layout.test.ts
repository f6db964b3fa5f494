import type { DagManifest } from "@taskflow/sdk/manifest";
import { TASK_STATES, type TaskState } from "@taskflow/sdk/states";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { describeOnBothDatabases } from "../../../../test/support/databases.js";
import { mapKey } from "../graph/map-key.js";
import { planDag } from "../graph/plan.js";
import { openDatabase } from "../store/open.js";
import { ATTEMPTS, type AttemptRow, type ExpansionRow, TABLES } from "../store/rows.js";
import { InstanceReader } from "./instances.js";
import { RunLayout, listRunInstances } from "./layout.js";
import { summariseTasks } from "./summaries.js";

/** What the store holds for one scope: an instance with or without a row, or an expansion, perhaps overruled by a row. */
type Tree = { row: TaskState | undefined; items?: Tree[] };

function trees(depth: number): fc.Arbitrary<Tree> {
  if (depth === 0) return fc.record({ row: fc.option(fc.constantFrom(...TASK_STATES), { nil: undefined, freq: 2 }) });
  const row = fc.constantFrom<TaskState | undefined>(undefined, undefined, undefined, "pending", "upstream_failed");
  const items = fc.array(trees(depth - 1), { maxLength: 13, size: "max" });
  return fc.oneof({ weight: 1, arbitrary: fc.record({ row }) }, { weight: 4, arbitrary: fc.record({ row, items }) });
}

function planOf(depth: number) {
  const map = { kind: "params" } as const;
  const task = { id: "task", kind: "empty" as const, args: [], upstream: [], options: {} };
  const dag: DagManifest = {
    id: "dag",
    classes: [],
    groups: [{ id: "group", ...(depth === 2 && { map }) }],
    tasks: [{ ...task, group: "group", ...(depth > 0 && { map }) }],
  };
  return planDag(dag);
}

/** The rows of a tree, and the instances that they stand for. */
function flatten(tree: Tree, levels: readonly string[], runId: string, unreserved: TaskState) {
  const rows: AttemptRow[] = [];
  const expansions: ExpansionRow[] = [];
  const expected: { mapIndex: number[]; state: TaskState }[] = [];
  const blank = Object.fromEntries(ATTEMPTS.columns.map((column) => [column, null])) as unknown as AttemptRow;
  const visit = ({ row, items }: Tree, mapIndex: number[]) => {
    const key = { run_id: runId, map_key: mapKey(mapIndex) };
    if (row) rows.push({ ...blank, ...key, task_id: "task", state: row, attempt: 0 });
    if (items) expansions.push({ ...key, id: levels[mapIndex.length]!, length: items.length });
    if (items && row !== "upstream_failed") items.forEach((item, index) => visit(item, [...mapIndex, index]));
    else expected.push({ mapIndex, state: !row || row === "pending" ? unreserved : row });
  };
  visit(tree, []);
  return { rows, expansions, expected };
}

describeOnBothDatabases("a run's instances", (newStore) => {
  it("are the same whether listed, counted, paged, filtered or read one by one", async () => {
    const db = await openDatabase((await newStore()).TASKFLOW_DATABASE_URL ?? ":memory:");
    onTestFinished(() => db.close());
    let runs = 0;
    const scenario = fc.constantFrom(0, 1, 2, 2).chain((depth) => fc.tuple(fc.constant(depth), trees(depth)));
    const filters = fc.record(
      {
        state: fc.constantFrom<TaskState>("pending", "queued", "failed"),
        mapIndex: fc.array(fc.nat(11), { maxLength: 1 }),
        offset: fc.nat(12),
        limit: fc.integer({ min: 1, max: 9 }),
      },
      { requiredKeys: ["limit"] },
    );

    const property = fc.asyncProperty(scenario, fc.boolean(), filters, async ([depth, tree], waits, filter) => {
      const runId = `run${runs++}`;
      const plan = planOf(depth);
      const task = plan.task("task");
      const { rows, expansions, expected } = flatten(
        tree,
        task.levels,
        runId,
        waits && depth < 2 ? "queued" : "pending",
      );
      await db.upsert({ ...ATTEMPTS, name: "instances", key: ["run_id", "task_id", "map_key"] }, rows);
      await db.upsert(TABLES.expansions, expansions);
      if (waits)
        await db.upsert(TABLES.waits, [{ run_id: runId, task_id: "task", reason: '{"type":"max_active","limit":1}' }]);

      expect(await listRunInstances(db, plan, runId)).toMatchObject(expected);
      const counts: Record<string, number> = {};
      for (const { state } of expected) counts[state] = (counts[state] ?? 0) + 1;
      expect((await summariseTasks(db, plan, runId))[0]!.counts).toEqual(counts);

      const reader = new InstanceReader(db, await RunLayout.of(db, runId));
      for (const each of expected.slice(-3))
        expect((await reader.get(task, each.mapIndex)).instance).toMatchObject(each);
      const paged = [];
      for (let page = await reader.list(task, filter); ;) {
        paged.push(...page.items);
        if (page.next === null) break;
        page = await reader.list(task, { ...filter, offset: 0, cursor: page.next });
      }
      const chosen = expected
        .filter(({ state }) => state === (filter.state ?? state))
        .filter(({ mapIndex }) => (filter.mapIndex ?? []).every((index, level) => index === mapIndex[level]));
      expect(paged).toMatchObject(chosen.slice(filter.offset));
    });
    await fc.assert(property, { seed: 6, numRuns: 150 });
  });
});
