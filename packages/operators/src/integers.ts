import type { Parsed, Schema } from "@taskflow/sdk/schema";
import { checked } from "./checked.js";

/**
 * `checked`, for a result from a language with one type of integer. Such an integer arrives as a number while it is
 * small, so it is made a `bigint` where the schema asks for one.
 */
export async function checkedResult<S extends Schema>(schema: S, result: unknown, what: string): Promise<Parsed<S>> {
  const first = await schema.safeParseAsync(result);
  if (first.success) return first.data;
  const root: Record<PropertyKey, unknown> = { result };
  for (const issue of first.error.issues) {
    if ((issue as { expected?: string }).expected !== "bigint") continue;
    const steps = ["result", ...issue.path];
    const last = steps.pop()!;
    const parent = steps.reduce<typeof root | undefined>((each, step) => each?.[step] as typeof root, root);
    if (Number.isSafeInteger(parent?.[last])) parent![last] = BigInt(parent![last] as number);
  }
  return checked(schema, root.result, what, "result");
}
