/** Commands on runs whose rows take several pages to read. */
import { readPage } from "@taskflow/runtime/store/instance-pages";
import { mapKey } from "@taskflow/runtime/graph/map-key";
import { blankRow } from "@taskflow/runtime/machine/run/instance";
import { INSTANCES, type InstanceRow } from "@taskflow/runtime/store/rows";
import { encode } from "@taskflow/sdk/codec";
import { expect, it } from "vitest";
import { describeOnBothDatabases } from "../support/databases.js";
import { dagOf, node } from "./support/manifests.js";
import { Stage } from "./support/stage.js";

const ITEMS = 4500;
const LAST = ITEMS - 1;
const items = Array.from({ length: ITEMS }, (_, index) => index);
const resultOf = (task: string) => ({ kind: "result", task });
const DAG = dagOf("d", [
  node("a", { map: { kind: "value", value: encode(items) } }),
  node("b", { map: resultOf("a"), upstream: ["a"] }),
  node("sum", { args: [resultOf("b")], upstream: ["b"] }),
]);
const clear = (taskId: string, mapIndex: number[], preview = false) =>
  ({ type: "clear", taskId, mapIndex, downstream: false, preview }) as const;

describeOnBothDatabases("a large run", (newStore) => {
  /** An ended run, whose rows are successes but for what `differences` gives. */
  async function stored(differences: (taskId: string, index?: number) => Partial<InstanceRow> | false) {
    const stage = await Stage.open([DAG], {}, (await newStore()).TASKFLOW_DATABASE_URL);
    const editor = await stage.start("edit");
    const { runId } = await editor.scheduler.trigger({ dagId: "d" });
    const row = (taskId: string, ...mapIndex: number[]): InstanceRow => ({
      ...blankRow(runId, taskId, mapKey(mapIndex)),
      state: "success",
      attempt: 1,
      started_at: 1,
      value: encode(mapIndex[0]),
      ...differences(taskId, mapIndex[0]),
    });
    await stage.db.upsert(INSTANCES, [...items.flatMap((index) => [row("a", index), row("b", index)]), row("sum")]);
    for (const id of ["a", "b"]) await stage.db.run("INSERT INTO expansions VALUES (?, ?, '', ?)", [runId, id, ITEMS]);
    await stage.db.run("UPDATE runs SET state = 'failed', started_at = 1, ended_at = 2");
    return { stage, editor, runId };
  }

  it("lists every row, and keeps a handle that has tabs and line breaks", async () => {
    const handle = "@xcom:\n\tone\t\n\ntwo\n";
    const { stage, runId } = await stored((_, index) => (index === 1999 || index === 3000) && { value: handle });
    const first = await readPage(stage.db, runId, ["", ""], 2000);
    const second = await readPage(stage.db, runId, first.next!, 2500);
    expect([...first.briefs, ...second.briefs].map(({ value }) => value)).toEqual(
      items.map((index) => (index === 1999 || index === 3000 ? handle : encode(index))),
    );
  });

  it("previews what a clear then does, within an item and beyond it", async () => {
    const never = { state: "upstream_failed", attempt: 0, started_at: null, value: null } as const;
    const { editor, runId } = await stored(
      (taskId, index) => (taskId === "sum" || (taskId === "b" && index! > 4000)) && never,
    );
    for (const [taskId, mapIndex, count] of [
      ["b", [3999], 2],
      ["a", [LAST], 501],
      ["sum", [], 0],
    ] as const) {
      const preview = await editor.scheduler.command(runId, clear(taskId, [...mapIndex], true));
      expect([preview.total, preview.affected.length]).toEqual([count, count]);
      expect(await editor.scheduler.command(runId, clear(taskId, [...mapIndex]))).toEqual(preview);
    }
  });

  it("keeps the attempts of a cleared task once, and drops only its XComs, even if the commit is repeated", async () => {
    const { stage, editor, runId } = await stored(
      (taskId, index) => taskId === "b" && index === 7 && { state: "failed", attempt: 3 },
    );
    for (const taskId of ["a", "b"])
      await stage.db.run("INSERT INTO xcoms VALUES (?, ?, ?, 'key', '[1]', 1)", [runId, taskId, mapKey([LAST])]);
    let commits = 0;
    editor.fault = (step) => {
      // The first takes the run over.
      if (step === "commit" && ++commits === 2) throw new Error("The answer was lost.");
    };
    await editor.scheduler.command(runId, clear("b", []));
    const tally = (table: string) =>
      stage.db.all(
        `SELECT state, attempt, count(*) AS count FROM ${table} WHERE task_id = 'b' GROUP BY state, attempt ORDER BY attempt`,
      );
    expect(await tally("attempts")).toEqual([
      { state: "success", attempt: 1, count: LAST },
      { state: "failed", attempt: 3, count: 1 },
    ]);
    expect(await tally("instances")).toEqual([
      { state: "pending", attempt: 1, count: LAST },
      { state: "pending", attempt: 3, count: 1 },
    ]);
    expect(await stage.db.all("SELECT task_id FROM xcoms")).toEqual([{ task_id: "a" }]);
  });

  it("goes on while its rows are read for a clear, and repeats nothing that ended meanwhile", async () => {
    const { stage, runId } = await stored((taskId, index) => taskId === "a" && index! < 2 && { state: "failed" });
    const server = await stage.start();
    const started: string[] = [];
    stage.onStart = ({ taskId, mapIndex, end }) => {
      started.push(`${taskId} ${mapIndex.join()}`);
      if (taskId !== "a" || mapIndex[0] === LAST) end({ type: "success" });
    };
    await server.scheduler.command(runId, { type: "resume" });
    await stage.until(() => stage.running.length === 2);
    const [first, second] = stage.running;
    server.afterRead = async (sql) => {
      if (!sql.includes("FROM expansions")) return;
      first!.end({ type: "success", value: encode(0) });
      await stage.until(async () => (await stage.instances(runId))[0]!.state === "success");
    };
    await server.scheduler.command(runId, clear("a", [LAST]));
    second!.end({ type: "success", value: encode(1) });
    expect(await stage.ended(runId)).toBe("success");
    expect(started).toEqual(["a 0", "a 1", `a ${LAST}`, "b 0", "b 1", `b ${LAST}`, "sum "]);
  });

  it("runs only what did not succeed after a resume", async () => {
    const { stage, runId } = await stored(
      (taskId, index) => (taskId === "sum" || (taskId === "b" && index === LAST)) && { state: "failed", value: null },
    );
    const server = await stage.start();
    const started: string[] = [];
    stage.onStart = (attempt) => {
      started.push(`${attempt.taskId} ${attempt.mapIndex.join()} ${attempt.attempt}`);
      attempt.end({ type: "success" });
    };
    await server.scheduler.command(runId, { type: "resume" });
    expect(await stage.ended(runId)).toBe("success");
    expect(started).toEqual([`b ${LAST} 2`, "sum  2"]);
  });
});
