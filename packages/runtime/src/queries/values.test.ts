import { encode } from "@taskflow/sdk/codec";
import { replaceLeaves } from "@taskflow/sdk/leaves";
import { expect, it } from "vitest";
import { toRun } from "./runs.js";
import { toJson } from "./values.js";

const linked = Array.from({ length: 20 }, () => [] as unknown[]);
for (const each of linked) each.push(...linked);
const doubled = Array.from({ length: 40 }).reduce((inner) => [inner, inner], 1);
const sparse = Object.assign([], { 4_000_000_000: 1 });

it.each(Object.entries({ linked, doubled, sparse }))("lists a run without a %s result", (_, value) => {
  const row = { result: encode(value), params: encode({}), given_params: null, error: null, created_at: 0 };
  const dates = { started_at: 0, ended_at: 0, logical_date: 0, interval_start: 0 };
  const run = toRun({ ...row, ...dates } as never, (shown) => replaceLeaves(shown, (leaf) => leaf));
  expect(run).toMatchObject({ result: null, resultOmitted: true, params: {} });
});

it("refuses endless JSON, and writes ordinary repeats and circles in full", () => {
  expect(() => toJson(Array(10_000).fill(["x".repeat(100_000)]))).toThrow("format=encoded");
  const tags = ["a", new Date(0)];
  const circle: Record<string, unknown> = { first: tags, second: tags, none: undefined };
  circle.self = circle;
  const shown = ["a", "1970-01-01T00:00:00.000Z"];
  expect(toJson(circle)).toStrictEqual({ first: shown, second: shown, self: "[Circular]" });
});

it("writes a Temporal object as its ISO text", () => {
  const day: unknown = Object.create({ [Symbol.toStringTag]: "Temporal.PlainDate", toJSON: () => "2026-01-31" });
  expect(toJson({ day })).toEqual({ day: "2026-01-31" });
});

it("writes a boxed primitive as its value", () => {
  expect(toJson([Object(1n), Object("ab"), Object(NaN), Object(false)])).toEqual(["1", "ab", "NaN", false]);
});
