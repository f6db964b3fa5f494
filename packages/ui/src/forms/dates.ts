import type { FieldIssue } from "@taskflow/server/api/types";
import { unwrap, type Schema } from "./fields.js";

/** An issue for each number that was typed as JSON in place of a date: `z.coerce.date()` would make 20260301 a time in 1970. */
export function dateIssues(value: unknown, root: Schema, field: string, wrapped: Schema = root): FieldIssue[] {
  const { schema } = unwrap(wrapped, root);
  if (typeof value === "number" && schema["x-date"])
    return [{ field, message: 'Write the date as text, such as "2026-03-01".' }];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, part]) => {
    const place = Array.isArray(value) ? schema.items : schema.properties?.[key];
    return place ? dateIssues(part, root, `${field}.${key}`, place) : [];
  });
}
