/** Each case edits one small project. V8 runs both versions, so an edit that changes the result must change the hash. */
import { beforeAll, describe, expect, test } from "vitest";
import { build, lib, python, X } from "./support/cases.js";
import { CHANGED_FILES, CHANGES, KEEPS } from "./support/edits.js";

const ALL = { ...CHANGES, ...CHANGED_FILES, ...KEEPS };

let before: Awaited<ReturnType<typeof build>>, after: typeof before, results: Record<string, unknown>[];
beforeAll(async () => {
  [before, after] = await Promise.all([build(0, ALL), build(1, ALL)]);
  results = await Promise.all([before, after].map((side) => side.results(Object.keys(CHANGES))));
});

describe("the hash changes with", () => {
  test.each(Object.keys({ ...CHANGES, ...CHANGED_FILES }))("%s", (name) => {
    if (name in CHANGES) expect(results[1]![name]).not.toEqual(results[0]![name]);
    expect(after.fingerprint(name).code).not.toBe(before.fingerprint(name).code);
  });
});

describe("the hash stays with an edit to", () => {
  test.each(Object.keys(KEEPS))("%s", (name) => expect(after.fingerprint(name)).toEqual(before.fingerprint(name)));
});

test("code that can keep a value in a module is told from code that cannot", async () => {
  const keeping = {
    let: { top: "let a;", work: "return a ??= 1" },
    map: { top: "const a = new Map();", work: "return a.get(1)" },
    field: { top: "const a = { n: 0 };", work: "return a.n++" },
    closure: {
      top: "const once = (f) => { let v; return () => v ??= f() }; const a = once(() => 1);",
      work: "return a()",
    },
    method: { top: "const a = { n: 0, get() { return this.n++ } };", work: "return a.get()" },
    helper: { top: "const a = { n: 0 }, fill = (to) => to.n ||= 1;", work: "return fill(a)" },
    python: python("'one.py'"),
    filled: { top: "const a = new Map(); a.set(1, 2);", work: "return a.get(1)" },
    static: { members: "static a;", work: "return P.a" },
    global: { work: "return globalThis.a ??= 1" },
  };
  const factory = (top: string, work: string, other = "") => ({
    whole: `const make = (spec) => { ${top} @dag() class D { @task() work() { return ${work} } @task() other() { ${other} } } return D }; export const P = make({ n: 1 });`,
  });
  const shared = {
    memo: { top: "let a; const get = () => (a ??= 1);", work: "return get()", members: "@task() other() { get() }" },
    written: { top: "const a = { n: 0 };", work: "return a.n", members: "@task() other(n) { a.n = n }" },
    onGlobal: { work: "return globalThis.a", members: "@task() other(n) { globalThis.a = n }" },
    registry: {
      top: X,
      work: "return x.get(1)",
      members: `@task() never() { return import("./plugin.js") }`,
      files: { ...lib("export const x = new Map();"), "plugin.ts": `${X} x.set(1, 2);` },
    },
    inFactory: factory("let a;", "a", "a = 1"),
    inSpec: factory("", "spec.n", "spec.n++"),
  };
  const plain = {
    factory: factory("const n = spec.n;", "n"),
    builtIn: { work: "return globalThis.Math.PI" },
    constants: { top: "const A = { n: 1 }, B = new Set([1]);", work: "const seen = []; seen.push(A, B); return seen" },
    unrelated: { top: "let a; console.log(a);", members: "@task() other() { a = 1 }" },
  };
  const { fingerprint } = await build(0, { ...keeping, ...shared, ...plain });
  const names = Object.keys({ ...keeping, ...shared, ...plain });
  expect(names.filter((name) => fingerprint(name).keeps)).toEqual(Object.keys({ ...keeping, ...shared }));
  // Any task of the class counts as reaching its static fields.
  expect(names.filter((name) => fingerprint(name, ["other"]).sharesState)).toEqual(["static", ...Object.keys(shared)]);
});
