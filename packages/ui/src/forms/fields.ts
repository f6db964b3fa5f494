/** Turns a JSON Schema into the fields of a form. */
import { wallClock, type Zone } from "../lib/format.js";
import { isObject, prettyJson } from "../lib/json.js";

/** The part of JSON Schema that forms read. The server checks the rest. */
export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  format?: string;
  secret?: boolean;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  minLength?: number;
  maxLength?: number;
  properties?: Record<string, Schema>;
  items?: Schema;
  required?: string[];
  /** Present where the zod schema takes a `Date`. */
  "x-date"?: { min?: string; max?: string };
}

/** One field of a form. What no simpler control can hold is typed as JSON. */
export interface FormField {
  key: string;
  /** Dotted, as the server names it in an error. */
  path: string;
  kind: "object" | "choice" | "boolean" | "number" | "date" | "datetime" | "text" | "json";
  /** Without its reference and its alternative of null. */
  schema: Schema;
  nullable: boolean;
  /** Whether leaving it out gives no value at all: it is not required and has no default. */
  optional: boolean;
  /** The value that the form was opened with, which unlike a default has to be sent. */
  given: unknown;
  fields: FormField[];
}

/** What each edited field holds, by path: its text or, for a checkbox, `true` or `false`. */
export type Drafts = ReadonlyMap<string, string>;

/** A schema may hold itself, so objects below this depth are typed as JSON. */
const DEEPEST_OBJECT = 4;

/** A schema with its reference followed, and without its alternative of null. */
export function unwrap({ $ref, anyOf, ...own }: Schema, root: Schema): { schema: Schema; nullable: boolean } {
  if ($ref) return unwrap({ ...($ref === "#" ? root : root.$defs?.[$ref.replace("#/$defs/", "")]), ...own }, root);
  if (anyOf) {
    const others = anyOf.filter(({ type }) => type !== "null");
    const nullable = others.length < anyOf.length;
    if (others.length === 1) return { schema: unwrap({ ...others[0], ...own }, root).schema, nullable };
    const listed = others.every((other) => "const" in other || other.enum);
    return {
      schema: listed ? { ...own, enum: others.flatMap((other) => other.enum ?? [other.const]) } : own,
      nullable,
    };
  }
  const types = [own.type ?? []].flat();
  const choices = "const" in own ? [own.const] : own.enum;
  const others = types.filter((type) => type !== "null");
  return {
    schema: { ...own, type: others.length === 1 ? others[0] : others, enum: choices?.filter((each) => each !== null) },
    nullable: choices ? choices.includes(null) : others.length < types.length,
  };
}

function kindOf({ type, format, properties, enum: choices, "x-date": date }: Schema, depth: number): FormField["kind"] {
  if (choices) return "choice";
  if (date) return "datetime";
  if (type === "object" && Object.keys(properties ?? {}).length > 0 && depth < DEEPEST_OBJECT) return "object";
  if (type === "boolean") return "boolean";
  if (type === "number" || type === "integer") return "number";
  if (type !== "string") return "json";
  return format === "date" ? "date" : format === "date-time" ? "datetime" : "text";
}

/** Whether a control of this kind can show a value as it is. */
function canShow(kind: FormField["kind"], { enum: choices }: Schema, value: unknown): boolean {
  if (value === undefined || value === null || kind === "json") return true;
  if (kind === "choice") return choices!.includes(value);
  if (kind === "object") return isObject(value);
  if (kind === "number" || kind === "boolean") return typeof value === kind;
  if (typeof value !== "string") return false;
  return (
    kind === "text" ||
    ((kind === "date" ? /^\d{4}-\d\d-\d\d$/ : /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/).test(value) &&
      !Number.isNaN(Date.parse(value)))
  );
}

/** The field for a schema, with a field below it for each property. `name` starts their paths. */
export function describeForm(root: Schema, name: string, values: unknown): FormField {
  const describe = (wrapped: Schema, keys: string[], given: unknown, required: boolean): FormField => {
    const { schema, nullable } = unwrap(wrapped, root);
    const optional = !required && schema.default === undefined;
    const shown = given === undefined ? schema.default : given;
    // A checkbox has no way to show that there is no value.
    if (schema.type === "boolean" && (nullable || optional)) schema.enum ??= [true, false];
    const natural = kindOf(schema, keys.length - 1);
    // An empty control stands for one thing only, so a value that it would hide is shown as JSON.
    const hidden = shown === null ? !nullable || optional : shown === "" && (nullable || optional);
    const kind = canShow(natural, schema, shown) && !hidden ? natural : "json";
    // The default of an object is all or nothing, so its parts are sent along with any part that is edited.
    const whole = kind === "object" ? shown : given;
    const fields = Object.entries(kind === "object" ? schema.properties! : {}).map(([key, property]) => {
      const part = isObject(whole) && Object.hasOwn(whole, key) ? whole[key] : undefined;
      return describe(
        schema.secret ? { ...property, secret: true } : property,
        [...keys, key],
        part,
        schema.required?.includes(key) ?? false,
      );
    });
    return { key: keys.at(-1)!, path: keys.join("."), kind, schema, nullable, optional, given: whole, fields };
  };
  return describe(root, [name], values, true);
}

/** What a field holds before it is edited. An object holds whether it has a value. */
export function initialText({ kind, given, schema, nullable, optional }: FormField, zone: Zone): string {
  const value = given === undefined ? schema.default : given;
  if (kind === "object") return String(isObject(value) || !(nullable || optional));
  if (kind === "boolean") return String(value === true);
  if (kind === "json" && value !== undefined) return prettyJson(value);
  if (value === undefined || value === null) return "";
  if (kind === "choice" || typeof value !== "string") return JSON.stringify(value);
  return kind === "datetime" ? wallClock(value, zone).slice(0, 19).replace(" ", "T") : value;
}
