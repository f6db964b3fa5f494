import type { FieldIssue } from "@taskflow/server/api/types";
import { isObject } from "../lib/json.js";
import type { FormField } from "./fields.js";

const MASK = "***";

/** `value` with what `replace` gives for each secret field of `field`. It also gets that field's part of `entered`. */
function replaceSecrets(
  field: FormField,
  value: unknown,
  entered: unknown,
  replace: (secret: unknown, entered: unknown) => unknown,
): unknown {
  if (value === undefined || value === null) return value;
  if (field.kind !== "object" || !isObject(value)) return field.schema.secret ? replace(value, entered) : value;
  const parts = Object.entries(value).map(([key, part]) => {
    const below = field.fields.find((each) => each.key === key);
    return [key, below ? replaceSecrets(below, part, isObject(entered) ? entered[key] : undefined, replace) : part];
  });
  return Object.fromEntries(parts);
}

/** The value of `form` with `***` for each secret field. */
export function maskSecrets(form: FormField, value: unknown): unknown {
  return replaceSecrets(form, value, undefined, () => MASK);
}

/** Undoes `maskSecrets`: each secret field that still has `***` gets its part of `entered` back. */
export function unmaskSecrets(form: FormField, value: unknown, entered: unknown): unknown {
  return replaceSecrets(form, value, entered, (secret, before) => (secret === MASK ? (before ?? secret) : secret));
}

/** An issue for each part of `value` that still has the `***` which it had in `copied`, the params of an earlier run. */
export function maskedIssues(value: unknown, copied: unknown, field: string): FieldIssue[] {
  if (typeof value === "string" && value === copied && value.includes(MASK)) {
    return [{ field, message: "This holds a secret, which is never shown. Enter it again." }];
  }
  if (typeof value !== "object" || value === null || typeof copied !== "object" || copied === null) return [];
  return Object.entries(value).flatMap(([key, part]) =>
    maskedIssues(part, Reflect.get(copied, key), `${field}.${key}`),
  );
}
