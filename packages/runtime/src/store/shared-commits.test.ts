import { expect, test, vi } from "vitest";
import { openDatabase } from "./open.js";
import { sharedCommits } from "./shared-commits.js";

test("writes that arrive together share a commit, and a failed one does not hold up the next", async () => {
  const db = await openDatabase(":memory:");
  const commits = vi.spyOn(db, "transaction");
  const write = sharedCommits(db);
  const add = (name: string | null) =>
    write((tx) => tx.run("INSERT INTO settings (name, value) VALUES (?, '') ON CONFLICT DO NOTHING", [name]));

  expect(await Promise.all(["a", "b", "a"].map(add))).toEqual([1, 1, 0]);
  expect(commits).toHaveBeenCalledTimes(1);
  await expect(write(() => Promise.reject(new Error("refused")))).rejects.toThrow("refused");
  expect(await add("c")).toBe(1);
  await db.close();
});
