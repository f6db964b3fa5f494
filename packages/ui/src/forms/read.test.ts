import { expect, it } from "vitest";
import { z } from "zod";
import { dateIssues } from "./dates.js";
import { describeForm, initialText, type Schema } from "./fields.js";
import { maskSecrets, unmaskSecrets } from "./masked.js";
import { readForm } from "./read.js";

const Params = z.object({
  user: z.string().default("kk"),
  note: z.string().optional(),
  count: z.number().default(3),
  dry: z.boolean(),
  size: z.literal([1, 2]).optional(),
  since: z.iso.datetime().optional(),
  files: z.array(z.string()).default([]),
  limits: z.object({ max: z.number(), min: z.number() }).default({ max: 9, min: 1 }),
  extra: z.object({ name: z.string().default("x") }).optional(),
});

/** A date, marked as a build marks it. */
const date = (range = {}) => z.date().meta({ "x-date": range });

const formOf = (schema: z.ZodType, given?: unknown) =>
  describeForm(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }) as Schema, "params", given);

function read(drafts: Record<string, string>, given?: unknown, schema: z.ZodType = Params) {
  const edits = new Map(Object.entries(drafts).map(([key, text]) => [`params.${key}`, text]));
  const { value, issues } = readForm(formOf(schema, given), edits, "utc");
  return issues.length > 0 ? issues : JSON.parse(JSON.stringify(value));
}

/** What one field sends, or its issue, once it holds `text`. */
function one(schema: z.ZodType, text: string | undefined, given?: unknown) {
  const sent = read(text === undefined ? {} : { a: text }, { a: given }, z.object({ a: schema }));
  return Array.isArray(sent) ? `refused: ${sent[0].message}` : sent.a;
}

it("shows the defaults, and sends only what the schema cannot fill in", () => {
  expect(
    formOf(Params)
      .fields.slice(0, 3)
      .map((field) => initialText(field, "utc")),
  ).toEqual(["kk", "", "3"]);
  expect(Params.parse(read({}))).toEqual({ user: "kk", count: 3, dry: false, files: [], limits: { max: 9, min: 1 } });
  expect(read({})).not.toHaveProperty("user");
});

it("gives each edit the type of its field", () => {
  const values = read({ user: "007", count: "0", dry: "true", size: "2", since: "2026-01-02T03:04", files: '["a"]' });
  expect(values).toMatchObject({
    user: "007",
    count: 0,
    dry: true,
    size: 2,
    since: "2026-01-02T03:04:00.000Z",
    files: ["a"],
  });
});

it.each([
  ["a text with a default", z.string().default("a"), ""],
  ["an optional text", z.string().optional(), undefined],
  ["a nullable text", z.string().nullable().default("a"), null],
  ["a nullable number", z.int().min(1).nullable(), null],
  ["a nullable choice", z.enum(["a"]).nullable().default("a"), null],
  ["an optional flag", z.boolean().optional(), undefined],
  ["a required text", z.string(), "refused: Enter a value."],
  ["a number with a default", z.number().default(3), "refused: Enter a value."],
  ["a date with a default", date().default(new Date(0)), "refused: Enter a value."],
  ["a list with a default", z.array(z.string()).default(["a"]), "refused: Enter a value."],
])("never puts a default in place of %s that was emptied", (_, schema, expected) => {
  expect(one(schema, "")).toBe(expected);
});

it("gives a plain control to what is nullable, named, a date or a union of literals", () => {
  const schema = z.object({
    text: z.string().nullish(),
    named: z.string().meta({ id: "Named" }),
    date: date(),
    until: date().nullable(),
    union: z.union([z.literal(1), z.literal("a")]),
    mixed: z.union([z.string(), z.number()]),
  });
  expect(formOf(schema).fields.map(({ kind }) => kind)).toEqual([
    "text",
    "text",
    "datetime",
    "datetime",
    "choice",
    "json",
  ]);
  expect(one(z.string().nullable(), "null")).toBe("null");
});

it("says what is out of range", () => {
  expect(one(z.int().min(1).max(5000), "1.5")).toBe("refused: Enter a whole number, at least 1 and at most 5,000.");
  expect(one(z.number().positive(), "0")).toBe("refused: Enter a number, more than 0.");
  expect(one(z.string().min(2), "a")).toBe("refused: Enter at least 2 characters.");
  expect(one(date({ min: "2026-01-01T00:00:00Z" }), "2025-12-31T23:59")).toBe(
    "refused: Enter a date, from 2026-01-01 00:00:00.",
  );
});

it("keeps the rest of an object's default, and sends an optional object only once it is ticked", () => {
  expect(read({ "limits.max": "5" }).limits).toEqual({ max: 5, min: 1 });
  expect(read({ "extra.name": "y" })).not.toHaveProperty("extra");
  expect(read({ extra: "true" }).extra).toEqual({});
});

it("keeps given values exactly, and shows as JSON one that its control would hide", () => {
  const given = {
    dry: true,
    since: "2026-01-02T03:04:05.678Z",
    limits: { max: 2, min: 0 },
    other: 1,
    note: "",
    size: 7,
  };
  expect(read({}, given)).toEqual(given);
  const hidden = formOf(Params, given).fields.filter(({ key }) => key === "note" || key === "size");
  expect(hidden.map((field) => initialText(field, "utc"))).toEqual(['""', "7"]);
});

it("names the field that holds bad JSON", () => {
  expect(read({ files: "[" })).toEqual([{ field: "params.files", message: expect.stringContaining("not valid JSON") }]);
});

it("refuses a number for a date, at any depth of what is typed as JSON", () => {
  const schema = z.object({ days: z.array(date().nullable()), count: z.int() });
  const root = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }) as Schema;
  const issues = dateIssues({ days: ["2026-03-01", 20260301, null], count: 20260301 }, root, "params");
  expect(issues.map(({ field }) => field)).toEqual(["params.days.1"]);
});

it("masks the secret fields of a value, and gives back those that still have the mask", () => {
  const secret = { secret: true };
  const schema = z.object({
    login: z.object({ user: z.string(), pin: z.int().meta(secret) }),
    keys: z.array(z.string()).meta(secret),
    token: z.string().meta(secret).optional(),
  });
  const entered = { login: { user: "kk", pin: 1234 }, keys: ["a"] };
  const form = formOf(schema, entered);
  const masked = { login: { user: "kk", pin: "***" }, keys: "***" };
  expect(maskSecrets(form, entered)).toEqual(masked);
  expect(unmaskSecrets(form, masked, entered)).toEqual(entered);
  const edited = { login: { user: "***", pin: 1 }, token: "***" };
  expect(unmaskSecrets(form, edited, entered)).toEqual(edited);
});
