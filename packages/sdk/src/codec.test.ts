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
