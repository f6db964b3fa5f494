import type { Shape } from "@taskflow/sdk/shape";
import { expect, test } from "vitest";
import { fitResult } from "./fit-shape.js";

const plain = (text: string): Shape => ({ kind: "plain", text });
const either = (...texts: string[]): Shape => ({ kind: "union", members: texts.map(plain) });
const row: Shape = {
  kind: "object",
  fields: [
    { name: "id", optional: false, shape: plain("bigint") },
    { name: "note", optional: true, shape: plain("string") },
  ],
};

test.each<[unknown, Shape, unknown]>([
  [null, either("number", "null"), null],
  ["eu", either('"eu"', '"us"'), "eu"],
  ["2025-01-01", either("Date", "string"), "2025-01-01"],
  ["2025-01-01", plain("Date"), new Date("2025-01-01")],
  [{ id: 1, more: true }, row, { id: 1n, more: true }],
  [[1, 1], { kind: "collection", name: "Set", of: [plain("number")] }, new Set([1])],
  [{ a: 1 }, { kind: "collection", name: "Map", of: [plain("string"), plain("number")] }, new Map([["a", 1]])],
])("%j fits", (given, shape, result) => {
  expect(fitResult(given, shape, "sum")).toEqual(result);
});

test.each<[unknown, Shape, string]>([
  ["5", plain("number"), "result to be number"],
  ["number", plain("number"), "result to be number"],
  ["uk", either('"eu"', '"us"'), 'result to be "eu" | "us"'],
  [[{ id: 1 }, {}], { kind: "array", item: row }, "result[1].id to be bigint"],
  [{ id: 1, note: 2 }, { kind: "union", members: [row, plain("undefined")] }, "result.note to be string"],
  [[1], { kind: "tuple", items: [plain("number"), plain("number")] }, "result to be [number, number]"],
  [{ a: "1" }, { kind: "object", fields: [], rest: plain("number") }, "result.a to be number"],
])("%j does not fit", (given, shape, message) => {
  expect(() => fitResult(given, shape, "sum")).toThrow(message);
});
