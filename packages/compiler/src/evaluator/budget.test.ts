import { expect, it } from "vitest";
import { extract, mistake, pipeline } from "./test-support.js";

it.for([
  ["while (true) {}", "steps"],
  ["for (;;) this.a();", "steps"],
  ["for (;;) try { throw 1; } catch {}", "steps"],
  ["const list = [1]; for (const n of list) list.push(n);", "steps"],
  ["const f = (): any => f(); f();", "calls deep"],
  ["const f = (): any => group('g', () => [1].map(f), { prefixIds: false }); f();", "deep"],
  ["const f = (n: number): number => (n ? f(n - 1) + f(n - 1) : 1); f(100);", "steps"],
  ["Array(1e9).fill(0);", "items"],
  ["Array.from({ length: 1e9 });", "items"],
  ["const list = []; list.length = 1e9;", "items"],
  ["const list = []; list[1e9] = 1;", "items"],
  ["let list = [1]; for (;;) list = [...list, ...list];", "items"],
  ["let list = [1]; for (;;) list = list.concat(list);", "items"],
  ["Array.prototype.fill.call({ length: 1e15 }, 0);", "steps"],
  ["let list: any = [1]; for (let i = 0; i < 60; i++) list = [list, list]; list.flat(Infinity);", "steps"],
  ["let list: any = [1]; for (let i = 0; i < 60; i++) list = [list, list]; this.a(list);", "steps"],
  ["'x'.repeat(1e9);", "characters"],
  ["''.padEnd(1e9);", "characters"],
  ["let text = 'x'; for (;;) text += text;", "characters"],
  ["Array(1e5).join('x'.repeat(1e5));", "characters"],
  ["'x'.repeat(1e5).replaceAll('x', 'y'.repeat(1e5));", "characters"],
  ["let n = 3n; for (;;) n *= n;", "steps"],
  ["/(a+)+b/.test('a'.repeat(60));", "seconds"],
])("stops %s", async ([code, unit]) => {
  expect(await mistake(pipeline(code!))).toMatchObject({ code: "TF2011", message: expect.stringContaining(unit!) });
});

it("shows the loop that does not end", async () => {
  expect(await mistake(pipeline("for (const n of [1]) while (n < 2) String(n);"))).toMatchObject({
    at: "while (n < 2) String(n);",
    message: "This loop takes more than 5,000,000 steps.",
  });
});

it("stops an endless loop at the top level, which is a mistake if wiring needs what it makes", async () => {
  const shown = await mistake(pipeline("this.a(list)", { top: "const list = [0]; while (true) list.reverse();" }));
  expect(shown).toMatchObject({ code: "TF2011", at: "list" });
});

it("refuses a file that nests too deeply to parse", async () => {
  expect(await mistake(pipeline(`${"this.a(".repeat(20_000)}${")".repeat(20_000)}`))).toMatchObject({ code: "TF2011" });
});

it("builds a chain of 10,000 tasks", async () => {
  const { dags } = await extract(
    pipeline("let last = this.a(); for (let i = 1; i < 10_000; i++) last = this.b(last);"),
  );
  expect(dags[0]!.manifest.tasks.at(-1)).toMatchObject({ id: "b__9998", upstream: ["b__9997"] });
});

it("recurses as deep as it says", async () => {
  const { dags } = await extract(
    pipeline("const f = (n: number): any => { if (n > 0) { return this.a(f(n - 1)); } }; f(240);"),
  );
  expect(dags[0]!.manifest.tasks).toHaveLength(240);
});
