/** Turns a JSON Schema into the fields of a form, and what was typed into them back into a value. */
import { parseWallClock, wallClock, type Zone } from "../lib/format.js";
import { isObject, parseJsonField, prettyJson } from "../lib/json.js";

/** The part of JSON Schema that forms read. The server checks the rest. */
export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  format?: string;
  minimum?: number;
  maximum?: number;
  properties?: Record<string, Schema>;
  required?: string[];
}

/** One field of a form. What no simpler control can hold is typed as JSON. */
export interface FormField {
  key: string;
  /** Dotted, as the server names it in an error. */
  path: string;
  kind: "object" | "choice" | "boolean" | "number" | "date" | "datetime" | "text" | "json";
  schema: Schema;
  required: boolean;
  /** The value that the form was opened with, which unlike a default has to be sent. */
  given: unknown;
  fields: FormField[];
}

/** The text of each field that was edited, by path. */
export type Drafts = ReadonlyMap<string, string>;

function kindOf({ type, format, properties, enum: choices }: Schema): FormField["kind"] {
  if (choices) return "choice";
  if (type === "object" && properties && Object.keys(properties).length > 0) return "object";
  if (type === "boolean") return "boolean";
  if (type === "number" || type === "integer") return "number";
  if (type !== "string") return "json";
  return format === "date" ? "date" : format === "date-time" ? "datetime" : "text";
}

/** The field for a schema, with a field below it for each property. */
export function describeField(schema: Schema, path: string, given: unknown, key = path, required = true): FormField {
  const kind = kindOf(schema);
  // The default of an object is all or nothing, so its parts are sent along with any part that is edited.
  const whole = given === undefined && kind === "object" ? schema.default : given;
  const fields = Object.entries(kind === "object" ? schema.properties! : {}).map(([name, property]) => {
    const part = isObject(whole) && Object.hasOwn(whole, name) ? whole[name] : undefined;
    return describeField(property, `${path}.${name}`, part, name, schema.required?.includes(name) ?? false);
  });
  return { key, path, kind, schema, required, given: whole, fields };
}

/** What a field shows before it is edited. */
export function initialText({ kind, given, schema }: FormField, zone: Zone): string {
  const value = given === undefined ? schema.default : given;
  if (value === undefined) return "";
  if (kind === "json") return prettyJson(value);
  if (kind === "choice" || typeof value !== "string") return JSON.stringify(value);
  return kind === "datetime" && !Number.isNaN(Date.parse(value))
    ? wallClock(value, zone).slice(0, 19).replace(" ", "T")
    : value;
}

function isEdited(field: FormField, drafts: Drafts): boolean {
  return drafts.has(field.path) || field.fields.some((part) => isEdited(part, drafts));
}

/** The value to send. A field that was left alone is left out, so that the real schema gives its default. */
export function readField(field: FormField, drafts: Drafts, zone: Zone): unknown {
  const { kind, path, given, required, schema } = field;
  if (kind === "object") {
    if (!required && !isEdited(field, drafts)) return given;
    const parts = field.fields.map((part) => [part.key, readField(part, drafts, zone)]);
    return { ...(given as object | undefined), ...Object.fromEntries(parts) };
  }
  const text = drafts.get(path);
  if (text === undefined)
    return given === undefined && kind === "boolean" && required && schema.default === undefined ? false : given;
  if (kind === "text") return text || required || schema.default !== undefined ? text : undefined;
  if (text.trim() === "") return undefined;
  if (kind === "number") return Number(text);
  if (kind === "date") return text;
  return kind === "datetime" ? parseWallClock(text, zone) : parseJsonField(path, text);
}
