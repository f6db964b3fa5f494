import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { decode, encode } from "./codec.js";

test.each([
  [undefined],
  ["@looks-like-a-handle"],
  [{ at: new Date(5), big: 2n ** 70n, none: undefined, nan: Number.NaN }],
  [new Map([[1, new Set(["a"])]])],
  [[new Uint8Array([1, 2]), Buffer.from("héllo"), Buffer.alloc(0)]],
])("%o comes back as it was", (value) => {
  expect(decode(encode(value))).toStrictEqual(value);
  expect(encode(value)).not.toMatch(/^@/);
});

test.each([
  [{ rows: [{ save() {} }] }, "result.rows[0].save is a function"],
  [{ client: new (class Client {})() }, "result.client is an instance of Client"],
  [[Promise.resolve()], "result[0] is an instance of Promise"],
  [Array.from({ length: 100_000 }).reduce((inner) => [inner], []), "result is too large or too deeply nested"],
])("what cannot cross is named (%#)", (value, message) => {
  expect(() => encode(value, "result")).toThrow(message);
});

test("a polyfill's Temporal object cannot cross, and Node's own needs Temporal to be read", () => {
  const day: unknown = Object.create({ [Symbol.toStringTag]: "Temporal.PlainDate", toString: () => "2026-01-31" });
  expect(() => encode({ day }, "result")).toThrow(/^result.day is a Temporal.PlainDate .* Pass String\(value\)/);
  const stored = '[["Temporal.PlainDate","2026-01-31"]]';
  if ("Temporal" in globalThis) expect(encode(decode(stored))).toBe(stored);
  else expect(() => decode(stored)).toThrow("needs Node 26");
});

const VIEWS = [
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  DataView,
];

test.each(VIEWS)("only the bytes of a view travel (%o)", (View) => {
  for (const buffer of [new ArrayBuffer(4096), new SharedArrayBuffer(4096)]) {
    new Uint8Array(buffer).fill(7).fill(1, 64, 72);
    const view = new (View as typeof DataView)(buffer, 64, 8 / ((View as typeof Int8Array).BYTES_PER_ELEMENT ?? 1));
    const copy = (decode(encode(new Map([[1, view]]))) as Map<number, DataView>).get(1)!;
    expect(copy).toBeInstanceOf(View);
    expect([...new Uint8Array(copy.buffer)]).toEqual([1, 1, 1, 1, 1, 1, 1, 1]);
  }
});

test("Node's pool of small Buffers does not travel", () => {
  Buffer.allocUnsafe(8);
  expect(() => encode(new Uint8Array(Buffer.allocUnsafe(1).buffer))).toThrow("the memory that Node shares");
});

test.each([[Array], [Map], [Set], [Date], [RegExp], [Uint8Array], [ArrayBuffer], [URLSearchParams], [URL], [String]])(
  "a subclass of %o is refused",
  (Base) => {
    class Own extends (Base as new (text?: string) => object) {}
    expect(() => encode({ a: new Own(Base === URL ? "a:b" : undefined) })).toThrow(
      `value.a is an instance of Own, a subclass of ${Base.name}`,
    );
  },
);

test.each([[[1]], [[undefined]], [new Map()], [new Date()]])(
  "%o with a field that would be lost is refused",
  (value) => {
    expect(() => encode(Object.assign(value, { total: 1 }))).toThrow("with fields of its own");
  },
);

test("built-in objects of another realm cross", () => {
  expect(decode(encode(runInNewContext("[new Map([[1, new Date(5)]]), new Int8Array(2)]")))).toStrictEqual([
    new Map([[1, new Date(5)]]),
    new Int8Array(2),
  ]);
});
