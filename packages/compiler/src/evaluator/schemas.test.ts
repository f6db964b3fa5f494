import { expect, it } from "vitest";
import { expectNative, extract, mistake, pipeline } from "./test-support.js";

const withParams = (schema: string, top = "") =>
  pipeline("this.a(params)", { top: `import { z } from "zod"; ${top}`, options: `{ params: ${schema} }` });

async function paramsOf(schema: string, top = "") {
  const { shown, dags } = await extract(withParams(schema, top));
  expect(shown).toEqual([]);
  return dags[0]!.manifest.params;
}

it("gives zod's own JSON Schema", () =>
  expectNative(
    withParams(
      `Base.extend({
        mode: z.enum(MODES).default("full"), level: z.enum(Level), day: z.iso.date().optional(), limit: z.coerce.number().int().min(1).max(10 * 10),
        tags: z.array(z.string().regex(/^\\w+$/)).default(() => []), user: Base.shape.user.describe("Who").meta({ title: "User" }), tree: Tree.optional(),
        source: z.discriminatedUnion("kind", [z.object({ kind: z.literal("s3") }), z.strictObject({ kind: z.literal("file") })]),
      }).refine(({ limit }) => limit > Math.random())`,
      `const MODES = ["full", "delta"] as const; enum Level { Low = "low" } const Base = z.object({ user: z.string().trim() });
      const Tree = z.object({ get children() { return z.array(Tree); } });`,
    ),
  ));

it.for(["import * as z from 'zod';", "import z from 'zod';", "import { z } from 'zod/v4';"])(
  "takes zod from %s",
  (top) => expectNative(pipeline("approval('ok', { prompt: 'Go?', form: z.object({ note: z.string() }) })", { top })),
);

it("drops the checks, transforms and defaults that it cannot know", async () => {
  const schema = `z.object({
    day: z.string().default(() => new Date().toISOString()), region: z.string().min(2).default(process.env.REGION!),
    id: z.string().refine(isValid).transform(clean), size: z.number().max(Number(process.env.MOST)), key: z.string().default(randomUUID),
  })`;
  const params = await paramsOf(
    schema,
    "import { isValid, clean } from 'ids'; import { randomUUID } from 'node:crypto';",
  );
  expect(params!.required).toEqual(["id", "size"]);
  expect(params!.properties).toEqual({
    day: { type: "string" },
    region: { type: "string", minLength: 2 },
    id: { type: "string" },
    size: { type: "number" },
    key: { type: "string" },
  });
});

it("refuses a schema whose shape it cannot know", async () => {
  expect(await mistake(withParams("z.object({ region: z.enum(process.env.REGIONS!.split(',')) })"))).toMatchObject({
    code: "TF2002",
  });
});

it("parses a config file with a schema", () =>
  expectNative({
    "config.json": '{ "tables": ["X"] }',
    "dags/main.ts": pipeline("this.a(config)", {
      top: `import { z } from "zod"; import raw from "../config.json";
        const config = z.object({ tables: z.array(z.string().transform((table) => table.toLowerCase())), retries: z.number().default(2) }).parse(raw);`,
    }),
  }));

it.for([
  "z.object({ n: z.string().default(process.env.N!) }).parse({})",
  "z.object({ n: z.string().default(process.env.N!) }).shape.n.parse(undefined)",
  "z.string().transform(() => process.env.N).parse('')",
  "z.string().superRefine((_, check) => { if (process.env.N) check.addIssue('no'); }).safeParse('').success",
  "z.object({ N: z.string() }).parse(process.env)",
  "z.config()",
  "(z.string() as any)._zod",
])("does not know %s", async (value) => {
  const shown = await mistake(pipeline("this.a(value)", { top: `import { z } from "zod"; const value = ${value};` }));
  expect(shown.at).toBe("value");
});
