import { describe, it } from "vitest";
import { expectNative, pipeline } from "./test-support.js";

// Each snippet ends by passing what it computed to a task, where it becomes part of the graph that V8 must agree with.
const SNIPPETS = {
  literals: "this.a(1_000, 0xff, 1e21, 10n, 'a\\u0041\\n', `x`, /a+/g.source, null, undefined, true, [1, , 3].length)",
  operators:
    "this.a(7 % 4, 2 ** 5, -7 >> 1, -7 >>> 28, 5 & 3 | 8 ^ 1, ~5, +'3', '1' + 2, '3' == 3, null ?? 0, '' || 'x', 1 && 2, (1, 2), void 0, typeof [], 'a' in { a: 1 }, [] instanceof Array, 2n ** 70n)",
  assignments:
    "let n = 1, s: any; n += 2; n **= 2; const o = { n: n++, m: ++n, z: 0 }; o.n--; s ??= 'x'; s &&= s + 'y'; o.z ||= 4; delete (o as any).m; this.a(n, s, o)",
  templates:
    "const tag = (s: any, ...v: any[]) => s.raw.join('|') + v; this.a(`${1}-${[1, [2]]}-${{}}-${null}`, tag`a${1}\\n${2}`, String.raw`\\d${1}`)",
  destructuring:
    "const { a = 1, b: { c, ...inner } = { c: 2, d: 3 }, ['k' + 1]: k, ...rest } = { k1: 5, x: 6, a: null } as any; const [p, , q = 9, ...tail] = 'ab'; this.a(a, c, inner, k, rest, p, q, tail)",
  "destructuring assignment":
    "let a = 1, b = 2; const o: any = {}; [a, b] = [b, a]; ({ x: o.x, y: o.y = 4, ...o.rest } = { x: a, z: b } as any); this.a(a, b, o)",
  spread:
    "const f = (...xs: number[]) => xs.length; this.a([0, ...new Set([1, 1, 2]), ...'hé😀'], { a: 1, ...{ a: 2, b: 3 }, ...null, ...[7] }, f(...[1, 2], 3))",
  "optional chains":
    "const o: any = { f() { return this.v; }, v: 1 }; let n = 0; this.a(o.x?.y.z, o.x?.[n++], o.g?.(n++), o?.f(), o.x?.y!.z, n)",
  loops:
    "const out = []; for (let i = 0; i < 3; i++) out.push(i); for (const k in { b: 1, 2: 1, a: 1 }) out.push(k); let n = 0; while (n < 2) out.push(n++); do out.push('once'); while (false); this.a(out)",
  "a loop that sees what it adds":
    "const queue = [1]; for (const n of queue) if (n < 4) queue.push(n + 1); this.a(queue)",
  labels:
    "const out = []; outer: for (const i of [1, 2, 3]) { for (const j of [1, 2, 3]) { if (j === 2) continue outer; if (i === 3) break outer; out.push([i, j]); } } done: { break done; } this.a(out)",
  "a variable for each round":
    "const fs = []; for (let i = 0; i < 3; i++) fs.push(() => i); for (var j = 0; j < 3; j++) fs.push(() => j); this.a(fs.map((f) => f()))",
  switch:
    "const out = []; for (const n of [1, 2, 3, 4]) switch (n) { case 1: out.push('one'); default: out.push('other'); break; case 3: continue; case 4: { out.push('four'); } } this.a(out)",
  "try and throw":
    "const f = () => { try { JSON.parse('{'); } catch { return 'bad'; } finally { out.push('end'); } }; const out: string[] = []; try { throw new RangeError('x'); } catch ({ name }: any) { out.push(name); } this.a(f(), out)",
  hoisting:
    "this.a(later(), v); function later() { return 1; } var v = 2; { function inner() { return 3; } this.b(inner()); }",
  closures:
    "const counter = (n = 0) => ({ next: () => ++n, get value() { return n; } }); const c = counter(5); c.next(); const fact = function self(n: number): number { return n ? n * self(n - 1) : 1; }; this.a(c.value, fact(5), fact.name, counter.name, fact.length)",
  "call, apply and bind":
    "function f(this: any, a: number, b: number) { return this.n + a + b; } this.a(f.call({ n: 1 }, 2, 3), f.apply({ n: 1 }, [2, 3]), f.bind({ n: 1 }, 2)(3), Object.prototype.hasOwnProperty.call({ a: 1 }, 'a'))",
  classes: `abstract class Shape { static count = 0; static { Shape.count = 10; } #id = ++Shape.count; constructor(readonly name: string) {} get id() { return this.#id; } #twice() { return this.#id * 2; } describe() { return this.name + this.#twice(); } static has(o: object) { return #id in o; } }
    class Square extends Shape { area = 0; constructor(public side: number) { super('square'); this.area = side ** 2; } describe() { return super.describe() + '!'; } toString() { return 'sq'; } }
    const s = new Square(3); this.a(s.id, s.describe(), s.area, s instanceof Shape, Square.count, \`\${s}\`, Shape.has(s), s.constructor.name)`,
  "a class that extends a built-in":
    "class Oops extends Error { code = 4; } try { throw new Oops('m'); } catch (e: any) { this.a(e.message, e.code, e instanceof Error); }",
  "a custom iterator":
    "const range = { [Symbol.iterator]() { let n = 0; return { next: () => ({ done: n > 2, value: n++ }) }; } }; this.a([...range], Array.from(range))",
  enums: "enum E { A = 5, B, C = A * 2, D = 'd' } const enum F { X, Y } this.a(E, E[6], F.Y, Object.keys(E))",
  arrays:
    "const xs = [3, 1, 2]; this.a(xs.toSorted((a, b) => b - a), xs.map(String), xs.filter((x) => x > 1), xs.reduce((a, b) => a + b), xs.flatMap((x) => [x, x]), [[1], [[2]]].flat(2), xs.at(-1), xs.includes(2), xs.join('-'), [...xs.entries()], Array.from({ length: 2 }, (_, i) => i), Array(2).fill(0), xs.concat([4], 5), xs.splice(0, 1), xs.sort())",
  objects:
    "const o = Object.freeze({ b: 1, a: 2 }); this.a(Object.keys(o), Object.values(o), Object.fromEntries(Object.entries(o).map(([k, v]) => [v, k])), Object.assign({}, o, { c: 3 }), Object.hasOwn(o, 'a'), structuredClone(o), JSON.parse(JSON.stringify(o, null, 2)))",
  strings:
    "const s = ' Daily-Orders '; this.a(s.trim().toLowerCase().split('-'), s.replace(/[A-Z]/g, (c) => '_' + c), s.replaceAll('-', ''), '7'.padStart(3, '0'), 'ab'.repeat(2), s.match(/(\\w+)-/)![1], [...s.matchAll(/[A-Z]/g)].length, 'a'.localeCompare('b', 'en'), encodeURIComponent(s))",
  "maps and sets":
    "const m = new Map([['a', 1]]).set('b', 2); const s = new Set(m.values()); s.add(3).delete(1); m.forEach((v, k) => s.add(v + k.length)); this.a([...m], m.get('b'), m.size, [...s], Object.fromEntries(m), m, s)",
  numbers:
    "this.a(Math.max(1, 2), Math.ceil(7 / 2), Math.PI, (1.005).toFixed(2), Number('4'), parseInt('12px'), Number.isInteger(1), Number.MAX_SAFE_INTEGER, (255).toString(16))",
  dates:
    "const d = new Date('2030-01-31'); d.setUTCDate(d.getUTCDate() + 1); this.a(d, d.toISOString(), +d, d > new Date(0), Date.UTC(2030, 0), new Date('2030-01-31T06:00:00+02:00'))",
  URLs: "const url = new URL('../b?x=1', 'https://h.example/a/'); url.searchParams.set('y', 'é'); url.port = '81'; this.a(url.href, `${url}`, url.hostname, [...url.searchParams], new URLSearchParams({ q: 'a b' }).toString(), URL.canParse('x'))",
  bytes: "this.a(Buffer.from('é').toString('base64'), Buffer.byteLength('é'), btoa('x'))",
  reflection:
    "const o = Object.defineProperty(Object.create({ up: 1 }), 'x', { get: () => 2, enumerable: true }); this.a({ ...o }, Object.getPrototypeOf(o), Object.getOwnPropertyDescriptor([7], 0))",
  "sorting that every locale agrees on": "this.a(['users', 'items', 'orders'].sort((a, b) => a.localeCompare(b)))",
  "auto-accessors": "class A { accessor x = 1; } const made = new A(); made.x++; this.a(made.x, Object.keys(made))",
  generators:
    "function* walk(n: number): any { if (n) { yield n; yield* walk(n - 1); } } function* all() { for (let i = 0; ; i++) yield i; } const o = { *[Symbol.iterator]() { yield 'o'; } }; const out = []; for (const i of all()) { if (i > 1) break; out.push(i); } this.a([...walk(2)], Array.from(walk(1)), [...o], out)",
  logging: "console.log('wiring', [1]); this.a()",
};

describe("build-time code agrees with JavaScript", () => {
  it.for(Object.entries(SNIPPETS))("on %s", ([, code]) => expectNative(pipeline(code)));

  it.for(Object.entries(SNIPPETS))("on %s at the top level", ([, code]) => {
    const top = `const calls: any[] = []; (function () { ${code} }).call({ a: (...args: any[]) => calls.push(args), b() {} });`;
    return expectNative(pipeline("for (const args of calls) this.a(...args)", { top }));
  });

  it("on namespaces", () => {
    const top =
      "namespace N { export const a = 1; export function f() { return a + 1; } export namespace M.O { export const b = f(); } } import b = N.M.O.b;";
    return expectNative(pipeline("this.a(N.a, N.f(), b)", { top }));
  });
});
