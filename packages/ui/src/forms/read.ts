/** Turns what a form shows into the value to send. Two forms that look alike give the same run. */
import type { FieldIssue } from "@taskflow/server/api/types";
import { parseExactJson } from "@taskflow/server/client/transport";
import { parseWallClock, wallClock, type Zone } from "../lib/format.js";
import { initialText, type Drafts, type FormField } from "./fields.js";
import { describeRange, isInRange } from "./ranges.js";

/** What an empty control stands for: no value, null, the empty text, or nothing that can be sent. */
export function emptyMeans({ kind, optional, nullable, schema }: FormField): "unset" | "null" | "text" | "missing" {
  if (optional) return "unset";
  if (nullable) return "null";
  return kind === "text" && schema.default !== undefined ? "text" : "missing";
}

/** The value of a field that is not empty. Throws what to tell the user. */
function parse(field: FormField, text: string, zone: Zone): unknown {
  const { kind } = field;
  if (kind === "json" || kind === "choice" || kind === "boolean") {
    try {
      return parseExactJson(text);
    } catch (error) {
      throw new Error(`This is not valid JSON: ${(error as Error).message}`, { cause: error });
    }
  }
  const value = kind === "number" ? Number(text) : kind === "datetime" ? parseWallClock(text, zone) : text;
  if (kind === "datetime" && !wallClock(value, zone).replace(" ", "T").startsWith(text)) {
    throw new Error("The clocks skip this time. Choose one before or after the change.");
  }
  if (!isInRange(field, value)) throw new Error(`Enter ${describeRange(field, zone)}.`);
  // `Number` would round a long integer.
  return kind === "number" && /^-?[1-9]\d*$/.test(text) ? parseExactJson(text) : value;
}

/**
 * The form's value, and what is wrong with it. A field that shows its default is left out, so that the real schema
 * gives it. So is a field that has an issue.
 */
export function readForm(form: FormField, drafts: Drafts, zone: Zone): { value: unknown; issues: FieldIssue[] } {
  const issues: FieldIssue[] = [];
  const read = (field: FormField): unknown => {
    const { kind, path, given, schema } = field;
    const initial = initialText(field, zone);
    const text = drafts.get(path) ?? initial;
    if (kind === "object" && text === "true") {
      return {
        ...(given as object | undefined),
        ...Object.fromEntries(field.fields.map((part) => [part.key, read(part)])),
      };
    }
    if (kind !== "object" && text === initial && (given !== undefined || schema.default !== undefined)) return given;
    try {
      if (kind !== "object" && (kind === "text" ? text : text.trim()) !== "") return parse(field, text, zone);
      const meaning = emptyMeans(field);
      if (meaning === "text") return parse(field, "", zone);
      if (meaning !== "missing" || field === form) return meaning === "null" ? null : undefined;
      throw new Error(kind === "choice" ? "Choose a value." : "Enter a value.");
    } catch (error) {
      issues.push({ field: path, message: (error as Error).message });
      return undefined;
    }
  };
  return { value: read(form), issues };
}
