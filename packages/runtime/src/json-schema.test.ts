import { jsonSchema } from "@taskflow/sdk/graph/settings";
import type { JsonSchema } from "@taskflow/sdk/json-schema";
import { expect, test } from "vitest";
import { z } from "zod";
import { reviveDates, unknownNames } from "./json-schema.js";

const Limits = z.object({ max: z.number().default(1) }).meta({ id: "Limits" });
const Tree = z.object({
  get children() {
    return z.array(Tree);
  },
});
const check = (schema: z.ZodType, given: unknown) =>
  unknownNames(given, z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }) as JsonSchema, "params");

test("names each unknown field, with the nearest known one", () => {
  expect(check(z.object({ count: z.int(), limits: Limits }), { cuont: 1, limits: { mx: 1 } })).toEqual([
    { field: "params.cuont", message: 'There is no such param. Did you mean "count"?' },
    { field: "params.limits.mx", message: 'There is no such param. Did you mean "max"?' },
  ]);
});

test.each<[string, z.ZodType, unknown, string[]]>([
  ["a loose object", z.looseObject({ limits: Limits }), { any: { a: 1 }, limits: { mx: 1 } }, ["limits.mx"]],
  ["a catchall", z.object({}).catchall(Limits), { a: { max: 1 }, b: { mx: 1 } }, ["b.mx"]],
  ["a record", z.record(z.string(), Limits), { a: { mx: 1 } }, ["a.mx"]],
  ["a list", z.array(Limits.nullable()), [null, { mx: 1 }], ["1.mx"]],
  ["a tuple", z.tuple([z.any(), Limits]), [{ mx: 1 }, { mx: 1 }], ["1.mx"]],
  ["a union", z.union([Limits, z.object({ min: z.int() })]), { min: 1, mid: 1 }, ["mid"]],
  ["a union with anything", z.union([Limits, z.unknown()]), { mid: 1 }, []],
  ["an intersection", Limits.and(z.object({ min: z.int() })), { min: 1, max: 2, mid: 1 }, ["mid"]],
  ["a transform", Limits.transform(({ max }) => ({ most: max })), { max: 1, most: 1 }, ["most"]],
  ["a recursive schema", Tree, { children: [{ children: [], kids: [] }] }, ["children.0.kids"]],
  ["an inherited name", Limits, { constructor: 1, absent: undefined }, ["constructor"]],
  ["a value of the wrong type", z.object({ a: z.string() }), { a: { b: 1 } }, []],
])("%s", (_name, schema, given, fields) => {
  expect(check(schema, given).map(({ field }) => field)).toEqual(fields.map((field) => `params.${field}`));
});

test("ends on a value that holds itself, and lists only the first mistakes of a long list", () => {
  const tree = { children: [] as unknown[] };
  tree.children.push(tree, ...Array.from({ length: 1000 }, () => ({ kids: [] })));
  expect(check(Tree, tree)).toHaveLength(20);
});

test("turns ISO text into a Date only where the schema takes a date and no string", () => {
  const schema = z.object({
    at: z.date().min(new Date(0)),
    list: z.array(z.object({ on: z.coerce.date().nullable() })),
    either: z.union([z.string(), z.date()]),
    text: z.iso.date(),
    never: z.date(),
  });
  const root = jsonSchema.parse(schema, "params", () => {}) as JsonSchema;
  expect(root.properties!.at).toEqual({ "x-date": { min: "1970-01-01T00:00:00.000Z" } });
  const rest = { either: "2026-03-01", text: "2026-03-01", never: "2026-02-30" };
  expect(
    reviveDates({ at: "2026-03-01T09:00+09:00", list: [{ on: "2026-03-02" }, { on: null }], ...rest }, root),
  ).toEqual({
    at: new Date("2026-03-01T00:00Z"),
    list: [{ on: new Date("2026-03-02") }, { on: null }],
    ...rest,
  });
});
