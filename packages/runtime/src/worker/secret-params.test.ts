import {
  context,
  dag,
  match,
  task,
  triggerDag,
  type Flow,
  type Params,
  type XComArg,
} from "@taskflow/sdk/entries/index";
import { buildDag } from "@taskflow/sdk/graph/build-dag";
import { expect, test } from "vitest";
import { z } from "zod";
import { runDag } from "../testing/run-dag.js";

const secret = z.string().meta({ secret: true });

function dagWith(params: z.ZodType, wire?: (params: Params<z.ZodObject<{ a: z.ZodString }>>) => unknown) {
  const seen: unknown[] = [];
  @dag({ id: "d", params, onSuccess: (event) => void seen.push(event.params) })
  class Shown {
    @task() read() {
      return context().params;
    }
    flow(this: Flow<Shown>, given: Params<z.ZodObject<{ a: z.ZodString }>>) {
      wire?.(given);
      return this.read();
    }
  }
  return { Shown, seen };
}

test.each<[z.ZodType, unknown, unknown]>([
  [secret.optional().describe("x"), "s", "***"],
  [secret.nullable(), "hush", "***"],
  [secret.default("hush"), undefined, "***"],
  [secret.optional(), undefined, undefined],
  [secret.transform((text) => [text.length]), "hush", ["***"]],
  [z.boolean().meta({ secret: true }), true, "***"],
  [z.array(z.object({ n: z.int(), s: secret })), [{ n: 1, s: "hush" }], [{ n: 1, s: "***" }]],
  [z.record(z.string(), secret), { k: "hush" }, { k: "***" }],
  [z.union([z.object({ s: secret }), z.object({ n: z.int() })]), { s: "hush" }, { s: "***" }],
  [z.object({ s: secret }).transform(({ s }) => ({ header: `Bearer ${s}` })), { s: "hush" }, { header: "***" }],
  [secret.meta({ id: "Key", secret: true }), "hush", "***"],
])("a task reads a secret param, and a callback does not (%#)", async (schema, given, shown) => {
  const { Shown, seen } = dagWith(z.object({ a: schema }));
  const run = await runDag(Shown, { params: { a: given } as { a: string } });
  expect(run.result).toEqual({ a: schema.parse(given) });
  expect(seen).toEqual([{ a: shown }]);
});

test("a test sees the secret that another DAG was given", async () => {
  const { Shown } = dagWith(z.object({ a: secret }), ({ a }) => triggerDag("other", { params: { a } }));
  expect((await runDag(Shown, { params: { a: "hush" } })).triggered).toEqual([
    { dagId: "other", params: { a: "hush" } },
  ]);
});

test("a build keeps a secret's default out of the manifest, and refuses a match on it", () => {
  const params = z.object({ a: secret.default("hush"), b: z.string().default("hush").meta({ secret: true }) });
  const { dag: manifest, problems } = buildDag(
    dagWith(params, ({ a }) => match(a as XComArg<"x">, { x: () => {} })).Shown,
  );
  expect(JSON.stringify(manifest)).not.toContain("hush");
  expect(problems).toMatchObject([{ message: expect.stringContaining("secret param") }]);
});

test("a long integer reaches a number's schema only if it keeps its digits", async () => {
  const { Shown } = dagWith(z.object({ a: z.number() }));
  expect((await runDag(Shown, { params: { a: 10n ** 20n } as never })).result).toEqual({ a: 1e20 });
  await expect(runDag(Shown, { params: { a: 10n ** 20n + 1n } as never })).rejects.toThrow("bigint");
});
