import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../../../test/support/project.js";
import { FileLogStore } from "./files.js";
import { followLog, readLog, searchLog, tailLog } from "./read.js";
import { runLog } from "./types.js";

const ID = { runId: "r", taskId: "t", mapIndex: [], attempt: 1 };

async function storeWith(text: string) {
  const logs = new FileLogStore(temporaryFolder());
  await logs.append(ID, Buffer.from(text));
  return logs;
}

test("keeps every id apart and inside its folder, also on a disk that ignores case", async () => {
  const parent = temporaryFolder();
  const logs = new FileLogStore(path.join(parent, "logs"));
  const ids = ["load", "Load", "../../x", "a/b", "a_b", "..", "", "x".repeat(999), `${"x".repeat(999)}y`, "读取"];
  for (const id of ids) await logs.append({ ...ID, runId: id, taskId: id }, Buffer.from(`${id}!`));
  for (const id of ids) expect((await readLog(logs, { ...ID, runId: id, taskId: id })).text).toBe(`${id}!`);
  expect(fs.readdirSync(parent)).toEqual(["logs"]);
  expect(new Set(fs.readdirSync(path.join(parent, "logs")).map((name) => name.toLowerCase())).size).toBe(ids.length);
});

test("lists a task's logs in order, and removes a run's", async () => {
  const logs = new FileLogStore(temporaryFolder());
  const ids = [
    [2, 1],
    [2, 10],
    [10, 2],
  ].map(([index, attempt]) => ({ ...ID, mapIndex: [index!], attempt: attempt! }));
  for (const id of [...ids.toReversed(), runLog("r"), runLog("other")]) await logs.append(id, Buffer.from("x"));
  expect(await logs.list("r", "t")).toEqual(ids);
  await logs.removeRun("r");
  expect([await logs.list("r", "t"), await logs.size(runLog("r")), await logs.size(runLog("other"))]).toEqual([
    [],
    0,
    1,
  ]);
});

test("reads in pieces that never split a character", async () => {
  const text = "aé读😀".repeat(20);
  const logs = await storeWith(text);
  for (const limit of [1, 4, 5, 6, 7]) {
    let whole = "";
    for (let piece = await readLog(logs, ID, 0, limit); piece.text; piece = await readLog(logs, ID, piece.end, limit)) {
      whole += piece.text;
    }
    expect(whole).toBe(text);
  }
  expect(await readLog(logs, ID, 2, 4)).toMatchObject({ text: "读", start: 3, end: 6 });
});

test("gives a tail of whole lines", async () => {
  const logs = await storeWith("one\ntwo\nthree\n");
  const tails = await Promise.all([3, 9, 10, 99].map(async (limit) => (await tailLog(logs, ID, limit)).text));
  expect(tails).toEqual(["ee\n", "three\n", "two\nthree\n", "one\ntwo\nthree\n"]);
  expect(await tailLog(logs, runLog("none"))).toEqual({ text: "", start: 0, end: 0, size: 0 });
});

test("follows a log to the last bytes written before its end", async () => {
  const logs = await storeWith("first\n");
  const ended = () => logs.append(ID, Buffer.from("last\n")).then(() => true);
  const texts = [];
  for await (const { text } of followLog(logs, ID, { ended })) texts.push(text);
  expect(texts).toEqual(["first\n", "last\n"]);
});

test("searches for plain text in any case, across pieces and inside long lines", async () => {
  const filler = "nothing here\n".repeat(100_000);
  const logs = await storeWith(
    `é ERROR (a.b)\n${filler}${"x".repeat((1 << 20) - 3)}error (a.b)\nerror (axb)\nerror (a.b)`,
  );
  const matches = await searchLog(logs, ID, "Error (a.b)");
  expect(matches.map(({ line }) => line)).toEqual([1, 100_002, 100_004]);
  for (const { offset, text } of matches)
    expect((await readLog(logs, ID, offset, Buffer.byteLength(text))).text).toBe(text);
  expect(await searchLog(logs, ID, "here", 5)).toHaveLength(5);
});
