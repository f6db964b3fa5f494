import type { FieldIssue } from "@taskflow/server/api/types";

/** An issue for each part of `value` that still has the `***` which it had in `copied`, the params of an earlier run. */
export function maskedIssues(value: unknown, copied: unknown, field: string): FieldIssue[] {
  if (typeof value === "string" && value === copied && value.includes("***")) {
    return [{ field, message: "This holds a secret, which is never shown. Enter it again." }];
  }
  if (typeof value !== "object" || value === null || typeof copied !== "object" || copied === null) return [];
  return Object.entries(value).flatMap(([key, part]) =>
    maskedIssues(part, Reflect.get(copied, key), `${field}.${key}`),
  );
}
