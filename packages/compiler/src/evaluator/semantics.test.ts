/** Rules of the language that an interpreter easily gets wrong. Each program's log must be the one that V8 gives. */
import { expect, it, vi } from "vitest";
import { Heap } from "./heap.js";
import { PRELUDE } from "./odd-programs.js";
import { compareWithV8, expectNative, extract, mistake, pipeline, taskIds } from "./test-support.js";

const observed = (bodies: string[]) => bodies.map((body) => `observe(() => { ${body} });`);

async function otherThan(verdict: string, programs: string[]) {
  const outcomes = await compareWithV8(PRELUDE, programs);
  expect(outcomes).toHaveLength(programs.length);
  return outcomes.filter((outcome) => outcome.verdict !== verdict);
}

it("agrees on classes", async () => {
  const programs = [
    "class Registry extends Map {} class Tags extends Set { *[Symbol.iterator]() {} } const kept = new Registry([[1, 2]]); observe(() => kept.get(1));",
    ...observed([
      "class A { #n = 0; set #count(n) { this.#n = n; this.seen = n; } use() { this.#count = 3; return [this.#n, this.seen]; } } return new A().use();",
      "class A { #m() {} use() { this.#m = 1; } } new A().use();",
      "class A { set #s(v) {} use() { return this.#s; } } new A().use();",
      "class A { constructor(o) { return o; } } class B extends A { #p; } const o = {}; new B(o); note('once'); new B(o);",
      "class A {} class B extends A { constructor() { super(); return 'x'; } } new B();",
      "class A {} class B extends A { constructor() { super(); super(); } } new B();",
      "class A { constructor() { Object.freeze(this); } } class B extends A { x = 3; } new B();",
      "const Base = function () { this.x = 1; }.bind(null); Base.prototype = {}; class C extends Base {} return new C();",
      "class A extends null {} note(String(Object.getPrototypeOf(A.prototype))); new A();",
      "class A { x = note('field'); constructor(p = note('default'), q) {} } new A(); return A.length;",
      "class A {} A.prototype = {};",
      "return { ['k']: class { static n = this.name; } }.k.n + Object.getPrototypeOf({ __proto__: () => {} }).name;",
      "const key = Symbol('#k'); return { [key]: 1 }[key];",
      "class A { static #m() {} static name2 = A.#m.name; ['f'] = () => {}; } return [A.name2, new A().f.name];",
    ]),
  ];
  expect(await otherThan("agrees", programs)).toEqual([]);
});

it("agrees on scopes, calls and exceptions", async () => {
  const programs = observed([
    "function pick(get = () => a) { const a = 'inner'; return get(); } return pick();",
    "function f(p, get = () => p) { var p = 2; return [p, get()]; } return f(1);",
    "let get; for (const a of [(get = () => a)]); get();",
    "return (function () { return [arguments.length, [...arguments], Array.prototype.slice.call(arguments, 1)]; })(1, 2);",
    "return Math.max.apply(null, { length: 2, 0: 1, 1: 5 });",
    "try { return b.db.name; } catch (error) { return error instanceof TypeError; }",
    "try { a(); } catch { note('caught'); } finally { note('finally'); }",
    "return (() => {}).caller;",
    "const list = []; list.length = Object.create(null);",
    "undefined[{ toString: raise }] += 1;",
    "(b.none?.f)();",
    "const tag = (strings) => strings, get = () => tag`\\u`; return [get() === get(), get()[0], get().raw[0]];",
    "let n = 2; return 'x'.padStart({ valueOf: () => ++n }, '0');",
    "return Object.fromEntries([{ get 0() { return note('key', 'k'); }, 1: true }]);",
    "const { x, ...rest } = { get x() { return note('x'); }, y: 1 }; return rest;",
    "return [{ __proto__: b }.x, { 1n: 2 }[1], delete 'abc'.x, Object.assign(1, { x: 1 }).x];",
  ]);
  expect(await otherThan("agrees", programs)).toEqual([]);
});

it("closes an iterator that is left unfinished", async () => {
  const source = "{ [Symbol.iterator]: () => ({ next: () => note('next', {}), return: () => note('return', {}) }) }";
  const programs = observed([
    `for (const p of ${source}) break;`,
    `for (const p of ${source}) raise();`,
    `const [p] = ${source};`,
    `const [] = ${source};`,
    `new Map(${source});`,
    `Array.from(${source}, raise);`,
    "const [] = undefined;",
  ]);
  expect(await otherThan("agrees", programs)).toEqual([]);
});

it("refuses what it cannot know, without saying that it throws", async () => {
  const programs = [
    "try { missingGlobal; a = 2; } catch {} observe(() => a);",
    "try { require('missing-package'); a = 2; } catch {} observe(() => a);",
    "try { new Date({ valueOf: raise }, 1); a = 2; } catch {} observe(() => a);",
    "try { process.env.UNSET.x; a = 2; } catch {} observe(() => a);",
    "observe(() => { try { missingGlobal; a = 2; } finally { return a; } });",
    "Array.prototype.last = function () { return 1; }; observe(() => [].last?.());",
    "Object.countBy ??= (list) => list.length; observe(() => Object.countBy([1]));",
    "if (process.env.SET) String.prototype.shout = () => 1; observe(() => 'shout' in Object(''));",
    "BigInt.prototype.toJSON = () => 1; observe(() => JSON.stringify({ n: 1n }));",
    "Reflect.set(Array.prototype, 'last', 1); observe(() => [].last);",
    "class A {} if (process.env.SET) A.prototype.x = 1; observe(() => new A().x);",
    "if (process.env.SET) raise.x = 1; observe(() => raise.x);",
    "const child = Object.create(b); if (process.env.SET) b.z = 1; observe(() => child.z);",
    "const items = b.y.values(); if (process.env.SET) b.y.push(1); observe(() => [...items]);",
    "const o = { toString: () => a++ }; if (process.env.SET) `${o}`; observe(() => a);",
    "function* some() { yield 1; if (process.env.SET) yield 2; yield 3; } observe(() => [...some()].length);",
    "function* some() { if (process.env.SET) return; yield 3; } for (const p of some()) a = p; observe(() => a);",
    "({ valueOf: () => a++ }) + process.env.SET; observe(() => a);",
    "({ get 1() { return a++; } })[process.env.SET]; observe(() => a);",
    "const held = new WeakMap().set(b, []); if (process.env.SET) held.get(b).push(1); observe(() => held.get(b));",
  ];
  expect(await otherThan("refused", programs)).toEqual([]);
});

it("names an addition to a built-in as the cause, in whichever file it is", async () => {
  const shown = await mistake({
    "dags/a.ts": pipeline("this.a(last)", { top: "const last = ([1] as any).last?.();" }),
    "dags/z.ts": "(Array.prototype as any).last = function () { return this.at(-1); }; export {};",
  });
  expect(shown).toMatchObject({ code: "TF2010", message: expect.stringContaining("changes a prototype") });
});

it("builds beside an addition that wiring does not use", () =>
  expectNative(
    pipeline("this.a(JSON.stringify([1]))", { top: "(Error as any).stackTraceLimit = Error.stackTraceLimit;" }),
  ));

it.for([
  "class Late extends Error { constructor(url: any) { super(url); this.name = 'Late'; } } const late = new Late(process.env.URL);",
  "const entry = require.resolve('zod'); console.time('load');",
])("builds beside %s", async (top) => {
  expect(await taskIds(pipeline("this.a()", { top }))).toEqual(["a"]);
});

it("names what is unknown in a try", async () => {
  const top = "let n = 1; try { n = JSON.parse(process.env.N!); } catch {}";
  expect(await mistake(pipeline("this.a(n)", { top }))).toMatchObject({
    code: "TF2002",
    message: expect.stringContaining("`process.env.N`"),
    trail: expect.arrayContaining([expect.stringContaining("cannot tell whether this `try` throws")]),
  });
});

it.for([
  "const wire = Math.random() > 0.5 ? (dag: any) => dag.a() : (dag: any) => dag.b();",
  "const wire = [(dag: any) => dag.a()][Date.now() * 0]!;",
])("does not drop the tasks of a function that the clock or chance picks: %s", async (top) => {
  expect(await mistake(pipeline("wire(this)", { top }))).toMatchObject({ at: "wire" });
});

it("takes the catch path for an optional file that is not there", () =>
  expectNative(
    pipeline("this.a(table)", { top: "let table = 'x'; try { table = require('./local.json'); } catch {}" }),
  ));

it.for(["settle", "see", "reachable"] as const)("shows a fault of its own in %s at the user's line", async (method) => {
  const broken = vi.spyOn(Heap.prototype, method).mockImplementation(() => {
    throw new TypeError("broken");
  });
  const { shown, diagnostics } = await extract(
    pipeline("try { this.a(TABLES); } catch {}", { top: "const TABLES = [];" }),
  ).finally(() => broken.mockRestore());
  expect(shown[0]).toMatchObject({
    code: "TF2013",
    message: expect.stringContaining("made the compiler fail: broken"),
  });
  expect(diagnostics[0]!.span).toMatchObject({ file: "dags/main.ts" });
});
