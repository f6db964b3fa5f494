import { transform } from "esbuild";
import { expect, test } from "vitest";
import { deferSchemas } from "./deferred-schemas.js";

const dagFile = (top: string, option = "params: P", body = "", zod = 'import { z } from "zod";') => `
import { dag, task, type Params } from "taskflow-ts";
${zod}
${top}
@dag({ ${option} })
export class Pipeline {
  @task() work() { ${body} }
  flow(given: Params<typeof P>) {}
}`;

const OBJECT = "const P = z.object({ n: z.number().default(1) });";

/** Runs a file, in which `@dag` only keeps its options, and parses each input. */
async function parsedBy(text: string) {
  const { code } = await transform(text, { loader: "ts", target: "node20" });
  const sdk = "export const task = () => () => {}, dag = (options) => (made) => { made.options = options }";
  const linked = code
    .replace('"taskflow-ts"', JSON.stringify(`data:text/javascript,${sdk}`))
    .replaceAll('"zod"', JSON.stringify(new URL("../../../../node_modules/zod/index.js", import.meta.url)));
  const { Pipeline } = await import(/* @vite-ignore */ `data:text/javascript;base64,${btoa(linked)}`);
  const inputs = [{}, { n: 2 }, { n: -3 }, { n: "eu" }];
  const results = await Promise.all(inputs.map((input) => Pipeline.options.params.safeParseAsync(input)));
  return results.map(({ data, error }) => data ?? error.issues);
}

test.each<[string, ...Parameters<typeof dagFile>]>([
  ["a constant", OBJECT],
  ["an inline schema", "", "params: z.object({\n n: z.number().min(-1) }), id: 'a'"],
  ["a shorthand", "const params = z.object({ n: z.number() })", "params"],
  ["a schema of schemas", `const n: z.ZodType\n = z.number().optional()\r\nconst P = z.object({ n }) // end`],
  ["literals", 'const ALL = ["eu", "us"] as const; const P = z.object({ n: z.enum(ALL) });'],
  ["a function", "const P = z.object({ n: z.number().refine((n) => n > least) }); let least = 0; least++;"],
  ["types of it", `${OBJECT} type P = z.infer<typeof P>; interface Q extends z.infer<typeof P> {}`],
  ["a namespace", OBJECT, undefined, "return { z: 1 }.z;", 'import * as z from "zod"'],
  ["single names", "const P = o({ n: number() });", undefined, "", 'import {\n object as o, number } from "zod";'],
])("with %s, zod waits, and the params parse alike", async (_, ...parts) => {
  const text = dagFile(...parts);
  const deferred = deferSchemas("a.ts", text);
  expect(deferred).not.toContain('from "zod"');
  const lineOfFlow = (code: string) => code.split("\n").findIndex((line) => line.includes("flow("));
  expect(lineOfFlow(deferred)).toBe(lineOfFlow(text));
  expect(await parsedBy(deferred)).toEqual(await parsedBy(text));
});

test.each<[string, ...Parameters<typeof dagFile>]>([
  ["a task uses zod", OBJECT, undefined, "return z.string();"],
  ["a task uses the schema", OBJECT, undefined, "return { P };"],
  ["the schema is exported", `export ${OBJECT}`],
  ["the schema is exported by name", `${OBJECT} export { P as Q };`],
  ["the schema calls the project's code", "const P = z.object({ n: z.number().default(count()) });"],
  ["the schema reads what may change", 'const ALL = ["eu"]; const P = z.enum(ALL); ALL.push("us");'],
  ["the schema reads the environment", "const P = z.object({ n: z.string().default(process.env.N) });"],
  ["another schema is run", `${OBJECT} const checked = z.string().refine(note).parse("a");`],
  ["zod is configured", `const old = z.config({ jitless: true }); ${OBJECT}`],
  ["the options come from elsewhere", `${OBJECT} const options = { params: P };`, "...options"],
])("a file is left alone if %s", (_, ...parts) => {
  expect(deferSchemas("a.ts", dagFile(...parts))).toBe(dagFile(...parts));
});
