import { expect, test } from "vitest";
import { z } from "zod";
import { readParams } from "./params.js";

const schema = z.toJSONSchema(
  z.object({
    code: z.string(),
    count: z.int(),
    ratio: z.number().nullable(),
    dry: z.boolean(),
    level: z.literal([1, 2, "max"]),
    either: z.union([z.number(), z.string()]),
    tags: z.array(z.string()),
    sizes: z.array(z.number()),
    limits: z.object({ max: z.number(), name: z.string() }).meta({ id: "Limits" }),
    weights: z.record(z.string(), z.number()),
    "a.b": z.boolean(),
  }),
) as never;
const read = (...param: string[]) => readParams({ param }, schema);

test.each([
  [["code=007"], { code: "007" }],
  [["code=true", "either=5"], { code: "true", either: "5" }],
  [["code=a=b", "count=1", "count=007"], { code: "a=b", count: 7 }],
  [["ratio=null", "dry=false", "level=2"], { ratio: null, dry: false, level: 2 }],
  [["ratio=-1.5e2", "level=max"], { ratio: -150, level: "max" }],
  [["count=", "dry=yes", "ratio=0x10"], { count: "", dry: "yes", ratio: "0x10" }],
  [["tags=1", "sizes=1", "sizes=2"], { tags: ["1"], sizes: [1, 2] }],
  [['tags=["a","b"]', 'limits={"max":1}'], { tags: ["a", "b"], limits: { max: 1 } }],
  [
    ["limits.max=3", "limits.name=3", "weights.x=2", "a.b=true"],
    { limits: { max: 3, name: "3" }, weights: { x: 2 }, "a.b": true },
  ],
])("%j", (param, expected) => {
  expect(read(...param)).toEqual(expected);
});

test("--param wins over --params, field by field", () => {
  const params = '{"limits":{"max":1,"name":"a"}}';
  expect(readParams({ params, param: ["limits.max=2"] }, schema)).toEqual({ limits: { max: 2, name: "a" } });
});

test("what is no object of values is refused", () => {
  expect(() => readParams({ params: "[1]" })).toThrow("takes a JSON object");
  expect(() => read("=1")).toThrow("name=value");
  expect(() => read("__proto__.x=1")).toThrow("cannot be the name");
});

test("a name that the schema does not list stays text", () => {
  const loose = z.toJSONSchema(z.looseObject({}), { io: "input" }) as never;
  expect(readParams({ param: ["any=1", "constructor.name=2"] }, loose)).toEqual({
    any: "1",
    constructor: { name: "2" },
  });
});

test("--params may come from a file with a BOM and CRLF", () => {
  expect(readParams({ params: '\uFEFF{\r\n"count": 1\r\n}\r' }, schema)).toEqual({ count: 1 });
});
