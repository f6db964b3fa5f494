import { expect, it } from "vitest";
import { z } from "zod";
import { describeField, initialText, readField, type Schema } from "./schema.js";

const Params = z.object({
  user: z.string().default("kk"),
  note: z.string().optional(),
  count: z.number().default(3),
  dry: z.boolean(),
  size: z.literal([1, 2]).optional(),
  since: z.iso.datetime().optional(),
  files: z.array(z.string()).default([]),
  limits: z.object({ max: z.number(), min: z.number() }).default({ max: 9, min: 1 }),
  extra: z.object({ name: z.string() }).optional(),
});
const schema = z.toJSONSchema(Params, { io: "input" }) as Schema;

function sent(drafts: Record<string, string>, given?: unknown) {
  const edits = new Map(Object.entries(drafts).map(([key, text]) => [`params.${key}`, text]));
  return JSON.parse(JSON.stringify(readField(describeField(schema, "params", given), edits, "utc")));
}

it("shows the defaults, and sends only what the schema cannot fill in", () => {
  expect(
    describeField(schema, "params", undefined)
      .fields.slice(0, 3)
      .map((field) => initialText(field, "utc")),
  ).toEqual(["kk", "", "3"]);
  expect(Params.parse(sent({}))).toEqual({ user: "kk", count: 3, dry: false, files: [], limits: { max: 9, min: 1 } });
  expect(sent({})).not.toHaveProperty("user");
});

it("gives each edit the type of its field", () => {
  const values = sent({ user: "007", count: "0", dry: "true", size: "2", since: "2026-01-02T03:04", files: '["a"]' });
  expect(values).toMatchObject({
    user: "007",
    count: 0,
    dry: true,
    size: 2,
    since: "2026-01-02T03:04:00.000Z",
    files: ["a"],
  });
});

it("sends an emptied text in place of its default, and no other emptied field", () => {
  expect(sent({ user: "", note: "", count: "" })).toEqual({ user: "", dry: false, limits: { max: 9, min: 1 } });
});

it("keeps the rest of an object's default when one part is edited", () => {
  expect(sent({ "limits.max": "5" }).limits).toEqual({ max: 5, min: 1 });
});

it("keeps given values exactly, those that have no field included", () => {
  const given = { dry: true, since: "2026-01-02T03:04:05.678Z", limits: { max: 2, min: 0 }, other: 1 };
  expect(sent({}, given)).toEqual(given);
});

it("names the field that holds bad JSON", () => {
  expect(() => sent({ files: "[" })).toThrow("params.files is not valid JSON");
});
