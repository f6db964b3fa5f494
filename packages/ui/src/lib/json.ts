import { parseExactJson, stringifyExactJson, TaskflowApiError } from "@taskflow/server/client/transport";

/** A value as indented JSON. */
export function prettyJson(value: unknown): string {
  return stringifyExactJson(value ?? null, null, 2);
}

/** Whether a value is a JSON object. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Parses what was typed into `field`. Bad JSON is refused as the server would, so that the form shows it there. */
export function parseJsonField(field: string, text: string): unknown {
  try {
    return parseExactJson(text);
  } catch (error) {
    throw new TaskflowApiError(400, `${field} is not valid JSON.`, [{ field, message: (error as Error).message }]);
  }
}
