import { type JsonSchema, referenced } from "./json-schema.js";
import { type Shape, unionOf, UNKNOWN } from "./shape.js";

/** The type of what a schema accepts. */
export function shapeOfSchema(root: JsonSchema): Shape {
  const shapes = new Map<JsonSchema, Shape>();
  const read = (schema: JsonSchema | boolean | undefined): Shape => {
    if (typeof schema !== "object") return UNKNOWN;
    if (!shapes.has(schema)) {
      shapes.set(schema, UNKNOWN); // Where a schema recurs.
      shapes.set(schema, schema.$ref ? read(referenced(schema.$ref, root)) : describe(schema, read));
    }
    return shapes.get(schema) ?? UNKNOWN;
  };
  return read(root);
}

function describe(schema: JsonSchema, read: (part: JsonSchema | boolean | undefined) => Shape): Shape {
  const literals = "const" in schema ? [schema.const] : schema.enum;
  if (literals) return unionOf(literals.map((value) => ({ kind: "plain", text: JSON.stringify(value) })));
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return unionOf(choices.map(read));
  if (schema.allOf) {
    const parts = schema.allOf.map(read);
    if (!parts.every((part) => part.kind === "object")) return UNKNOWN;
    return {
      kind: "object",
      fields: [...new Map(parts.flatMap((part) => part.fields).map((each) => [each.name, each])).values()],
    };
  }
  const { type, items, prefixItems, properties = {}, required = [], additionalProperties } = schema;
  if (Array.isArray(type)) return unionOf(type.map((each) => describe({ ...schema, type: each }, read)));
  if (type === "array") {
    if (prefixItems && !items) return { kind: "tuple", items: prefixItems.map(read) };
    return { kind: "array", item: unionOf([...(prefixItems ?? []), items].map(read)) };
  }
  if (type === "object") {
    const fields = Object.entries(properties).map(([name, field]) => ({
      name,
      optional: !required.includes(name),
      shape: read(field),
    }));
    return { kind: "object", fields, rest: additionalProperties ? read(additionalProperties) : undefined };
  }
  return type === undefined ? UNKNOWN : { kind: "plain", text: type === "integer" ? "number" : type };
}

/** What a DAG's params schema says of their names. */
export interface ParamNames {
  required: string[];
  /** Absent if any name will do. */
  known?: string[] | undefined;
}

export function paramNames(schema: JsonSchema | undefined): ParamNames {
  const shape = schema ? shapeOfSchema(schema) : UNKNOWN;
  if (shape.kind !== "object") return { required: [] };
  return {
    required: shape.fields.filter(({ optional }) => !optional).map(({ name }) => name),
    known: shape.rest ? undefined : shape.fields.map(({ name }) => name),
  };
}
