/**
 * A list is `ARRAY[...]`, as with psycopg2. But JavaScript has no types for a UUID, a decimal or JSON, so a list of
 * strings must also fit `uuid[]` or `numeric[]`, and any list `jsonb`. So the server is asked what belongs in its place.
 */
import pg from "pg";
import { HOLE, toFaithfulJson, valueText } from "../../fragment.js";
import { isList } from "../literals.js";
import type { OpenList, Statement } from "../session.js";
import { describe } from "./describe.js";
import { postgres } from "./dialect.js";

const { JSON: JSON_TYPE, JSONB, TEXT } = pg.types.builtins;
/** Functions that take any array, so that the server could not name a type. */
const TAKES_ANY_ARRAY = /^(UNNEST|CARDINALITY|ARRAY_\w+|TO_JSONB?|JSONB?_BUILD_\w+|CONCAT|FORMAT)$/;
const COMPARES = /^(ANY|SOME|ALL)$/;

/** Whether a list holds nothing with a type of its own, such as a number or a date. */
function isUntyped(items: Iterable<unknown>): boolean {
  const isText = (item: unknown): boolean =>
    typeof item === "string" || (typeof item === "object" && !(item instanceof Date || item instanceof Uint8Array));
  return [...items].every((item) => (isList(item) ? isUntyped(item) : isText(item)));
}

function arrayText(item: unknown): string {
  if (isList(item)) return `{${Array.from(item, arrayText).join()}}`;
  return item === null ? "NULL" : `"${valueText(item).replaceAll(/["\\]/g, "\\$&")}"`;
}

function literal({ items, array, caller }: OpenList, type: number | undefined): string {
  if (type === JSON_TYPE || type === JSONB) return postgres.literals.text(toFaithfulJson(items));
  const isTyped = COMPARES.test(caller) || (type !== undefined && type !== TEXT);
  return isTyped && isUntyped(items) ? postgres.literals.text(arrayText(items)) : array;
}

/** The statement's text, with each open list written for its place. */
export async function closeLists(client: pg.ClientBase, { text, openLists, command }: Statement): Promise<string> {
  if (openLists.length === 0) return text;
  const fill = (write: (list: OpenList) => string): string => {
    let index = 0;
    return text.replaceAll(HOLE, () => write(openLists[index++] as OpenList));
  };
  const takesParameters = /^(SELECT|INSERT|UPDATE|DELETE|MERGE|VALUES|CALL)$/.test(command);
  const asked = openLists.filter(({ caller }) => !TAKES_ANY_ARRAY.test(caller) && !COMPARES.test(caller));
  const keys = new Set(takesParameters ? asked.map(({ key }) => key) : []);
  const positions = new Map(Array.from(keys, (key, index) => [key, index]));
  const parameter = (list: OpenList): string =>
    keys.has(list.key) ? `$${(positions.get(list.key) ?? 0) + 1}` : literal(list, undefined);
  const description = keys.size > 0 ? await describe(client, fill(parameter)) : undefined;
  return fill((list) => literal(list, description?.parameters[positions.get(list.key) ?? -1]));
}
