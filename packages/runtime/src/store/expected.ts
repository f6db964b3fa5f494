import { isDeepStrictEqual } from "node:util";
import { TaskflowError } from "@taskflow/sdk/errors";

/** What the author of a change last saw: some fields of the thing or, with null, that it did not exist. */
export type Expected<Thing> = { [Field in keyof Thing]?: Thing[Field] | undefined } | null | undefined;

/** Refuses a change that would write over someone else's. Call it in the transaction that makes the change. */
export function checkExpected<Thing>(name: string, present: Thing | undefined, expected: Expected<Thing>): void {
  if (expected === undefined) return;
  if (expected === null) {
    if (present) throw new TaskflowError("conflict", `${name} exists already. Edit it, or choose another name.`);
    return;
  }
  const differs = (field: keyof Thing): boolean =>
    expected[field] !== undefined && !isDeepStrictEqual(expected[field], present![field]);
  if (present && !(Object.keys(expected) as (keyof Thing)[]).some(differs)) return;
  throw new TaskflowError(
    "conflict",
    `${name} was ${present ? "changed" : "deleted"} after you read it, so nothing was saved. Look at it again first.`,
  );
}
