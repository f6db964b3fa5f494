import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Backlog } from "./backlog.js";

let now: number;
let backlog: Backlog;

beforeEach(() => {
  now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => now);
  backlog = new Backlog();
  backlog.note();
});
afterEach(() => vi.restoreAllMocks());

test("judges a task by where its time goes, and not by its last job", () => {
  backlog.record("mixed", "slow", 100);
  for (let job = 0; job < 20; job++) backlog.record("mixed", "quick", 1);
  expect(backlog.paceOf("mixed")).toBe("slow");
  for (let job = 0; job < 20; job++) backlog.record("mixed", "quick", 10);
  expect(backlog.paceOf("mixed")).toBe("quick");
});

test("takes one hiccup for nothing, and many short waits for pauses", () => {
  backlog.record("fetch", "slow", 20);
  expect(backlog.paceOf("fetch")).toBe("quick");
  for (let job = 0; job < 20; job++) backlog.record("fetch", "pausing", 5);
  expect(backlog.paceOf("fetch")).toBe("pausing");
});

test("expects a new task to be like the others, until it has run or the backlog has ended", () => {
  backlog.record("fetch", "slow", 1000);
  backlog.record("parse", "quick", 1);
  expect(["fetch", "parse", "new"].map((task) => backlog.paceOf(task))).toEqual(["slow", "quick", "slow"]);
  now += 1000;
  backlog.note();
  expect(backlog.paceOf("fetch")).toBe("quick");
});
