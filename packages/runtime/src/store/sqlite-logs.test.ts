import fs from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { temporaryFolder } from "../../../../test/support/project.js";
import { FileLogStore } from "../logs/files.js";
import { readLog } from "../logs/read.js";
import { openDatabase } from "./open.js";
import { SqliteLogs, SqliteLogStore } from "./sqlite-logs.js";

const logOf = (index: number) => ({ runId: "r", taskId: "t", mapIndex: [index], attempt: 1 });

/** `reader` has a connection of its own, as another process would. */
async function open() {
  const home = temporaryFolder();
  const [db, other] = [await openDatabase(path.join(home, "db")), await openDatabase(path.join(home, "db"))];
  for (const each of [db, other]) onTestFinished(() => each.close());
  const reader = new SqliteLogs(other, home);
  const text = async (index: number) => (await readLog(reader as SqliteLogStore, logOf(index))).text;
  return { home, db, reader, text, logs: new SqliteLogStore(db, home) };
}

test("a short log joins the next commit, outlasts a rollback, and makes no file", async () => {
  const { home, db, logs, text } = await open();
  await logs.append(logOf(0), Buffer.from("one\0é\n"));
  await expect(db.transaction(() => Promise.reject(new Error("no")))).rejects.toThrow("no");
  expect(await text(0)).toBe("");
  await db.transaction(async () => {});
  expect(await text(0)).toBe("one\0é\n");
  expect(fs.existsSync(path.join(home, "logs"))).toBe(false);
});

test("with no commit to join it gets its own, waits out a full disk, and leaves later commits synced", async () => {
  const { db, logs, text } = await open();
  await db.all("PRAGMA max_page_count = 1");
  await logs.append(logOf(0), Buffer.alloc(8000, "x"));
  await logs.flush();
  expect(await text(0)).toBe("");
  await db.all("PRAGMA max_page_count = 100000");
  await vi.waitFor(async () => expect(await text(0)).toHaveLength(8000));
  await logs.append(logOf(1), Buffer.from("alone"));
  await vi.waitFor(async () => expect(await text(1)).toBe("alone"));
  expect(await db.get("PRAGMA synchronous")).toEqual({ synchronous: 2 });
});

test("a reader always sees the start of a log, also while it moves to a file", async () => {
  const { home, db, logs, reader, text } = await open();
  let index = 0;
  const steps = fc.array(fc.tuple(fc.constantFrom(0, 10, 3000, 9000), fc.boolean()), { maxLength: 8 });
  const property = fc.asyncProperty(steps, fc.boolean(), async (appends, isOld) => {
    const id = logOf(++index);
    let [written, seen] = [isOld ? "from 0.1.0" : "", ""];
    if (isOld) await new FileLogStore(path.join(home, "logs")).append(id, Buffer.from(written));
    for (const [step, [length, commits]] of appends.entries()) {
      await logs.append(id, Buffer.alloc(length, String(step)));
      written += String(step).repeat(length);
      if (commits) await logs.flush();
      const now = await text(index);
      expect(now.startsWith(seen) && written.startsWith(now)).toBe(true);
      seen = now;
    }
    const isListed = async () => (await reader.list("r", "t")).filter(({ mapIndex }) => mapIndex[0] === index).length;
    await logs.flush();
    expect([await text(index), await isListed()]).toEqual([written, written ? 1 : 0]);
    await logs.remove(id);
    expect([await text(index), await isListed()]).toEqual(["", 0]);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
  expect(await db.all("SELECT * FROM short_logs")).toEqual([]);
});
