/** Reads the JSON Schema of a DAG's params or an approval's form. */
import type { FieldIssue } from "@taskflow/sdk/errors";
import { type JsonSchema, referenced } from "@taskflow/sdk/json-schema";
import { suggest } from "@taskflow/sdk/suggest";

/** The schemas with their references followed and their unions opened. */
export function alternatives(schemas: (JsonSchema | boolean | undefined)[], root: JsonSchema): JsonSchema[] {
  const found = new Set(schemas);
  for (const schema of found) {
    if (typeof schema !== "object") continue;
    const { anyOf = [], oneOf = [], allOf = [], $ref } = schema;
    for (const part of [...anyOf, ...oneOf, ...allOf]) found.add(part);
    if ($ref) found.add(referenced($ref, root));
  }
  return [...found].filter((schema) => typeof schema === "object");
}

/** Enough to show the mistake, which a long list may repeat in every item. */
const MOST_UNKNOWN_NAMES = 20;

/**
 * The names, at any depth of `given`, that the schema has no place for. Zod drops them, so a misspelt one would silently
 * leave the default in place. `field` names `given` in the issues.
 */
export function unknownNames(given: unknown, root: JsonSchema, field: string): FieldIssue[] {
  const issues: FieldIssue[] = [];
  const seen = new Set<object>();
  const visit = (value: unknown, candidates: (JsonSchema | boolean | undefined)[], path: string): void => {
    if (typeof value !== "object" || value === null || seen.has(value)) return;
    const schemas = alternatives(candidates, root);
    const fitting = schemas.filter(({ type }) => type === (Array.isArray(value) ? "array" : "object"));
    if (fitting.length === 0 || schemas.some(takesAnything)) return;
    seen.add(value);
    for (const [key, part] of Object.entries(value)) {
      if (issues.length === MOST_UNKNOWN_NAMES) return;
      const places = fitting.map((schema) => placeOf(key, schema));
      if (part === undefined || places.some(Boolean)) visit(part, places, `${path}.${key}`);
      else {
        const known = new Set(fitting.flatMap(({ properties = {} }) => Object.keys(properties)));
        issues.push({ field: `${path}.${key}`, message: `There is no such param. ${suggest(key, [...known])}` });
      }
    }
  };
  visit(given, [root], field);
  return issues;
}

const ISO_DATE = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

/**
 * JSON and the command line carry a date as text. This turns ISO text into a `Date` wherever the schema takes a date and
 * no string. It changes `given` in place.
 */
export function reviveDates(given: unknown, root: JsonSchema): unknown {
  const seen = new Set<object>();
  const visit = (value: unknown, candidates: (JsonSchema | boolean | undefined)[]): unknown => {
    if (typeof value === "string") {
      const day = ISO_DATE.exec(value)?.[1];
      // `Date` rolls 30 February over into March, so the day must survive a round trip.
      if (!day || !new Date(day).toJSON()?.startsWith(day)) return value;
      const schemas = alternatives(candidates, root);
      const takesText = schemas.some(({ type }) => [type].flat().includes("string"));
      return !takesText && schemas.some((schema) => schema["x-date"]) ? new Date(value) : value;
    }
    if (typeof value !== "object" || value === null || seen.has(value)) return value;
    const fitting = alternatives(candidates, root).filter(
      ({ type }) => type === (Array.isArray(value) ? "array" : "object"),
    );
    if (fitting.length === 0) return value;
    seen.add(value);
    for (const [key, part] of Object.entries(value)) {
      const revived = visit(
        part,
        fitting.map((schema) => placeOf(key, schema)),
      );
      if (revived !== part) Object.assign(value, { [key]: revived });
    }
    return value;
  };
  return visit(given, [root]);
}

/** The schema of the field or the item `key`. */
export function placeOf(key: string, schema: JsonSchema): JsonSchema | boolean | undefined {
  const { type, prefixItems, items, properties, additionalProperties } = schema;
  if (type === "array") return prefixItems?.[Number(key)] ?? items ?? true;
  if (!properties) return additionalProperties ?? true;
  return Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
}

function takesAnything(schema: JsonSchema): boolean {
  return !["type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const"].some((keyword) => keyword in schema);
}
