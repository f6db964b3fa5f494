/** Values from the command line, where everything is text. The schema says what that text is meant to be. */
import { alternatives } from "@taskflow/runtime/api";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { parseExactJson } from "@taskflow/sdk/exact-json";
import type { JsonSchema } from "@taskflow/sdk/json-schema";
import type { ParamOptions } from "./arguments.js";

type Values = Record<string, unknown>;

/** The object that `--params` and `--param` give. Nothing is checked: a value that cannot be converted stays text. */
export function readParams({ param = [], params }: ParamOptions, schema: JsonSchema = {}): Values {
  const values = params === undefined ? {} : parseObject(params);
  const texts = new Map<string, string[]>();
  for (const pair of param) {
    const at = pair.indexOf("=");
    if (at < 1) throw new TaskflowError("invalid", `--param takes name=value, as in --param user=kk, not "${pair}".`);
    const name = pair.slice(0, at);
    texts.set(name, [...(texts.get(name) ?? []), pair.slice(at + 1)]);
  }
  const forms = (schemas: (JsonSchema | boolean | undefined)[]): JsonSchema[] => alternatives(schemas, schema);
  for (const [name, given] of texts) {
    let [target, schemas] = [values, forms([schema])];
    const keys = schemas.some(({ properties }) => properties?.[name]) ? [name] : name.split(".");
    if (keys.includes("__proto__")) throw new TaskflowError("invalid", `"${name}" cannot be the name of a param.`);
    for (const [index, key] of keys.entries()) {
      schemas = forms(schemas.map((each) => each.properties?.[key] ?? each.additionalProperties));
      if (index < keys.length - 1) target = target[key] = isObject(target[key]) ? target[key] : {};
      else target[key] = convertAll(given, schemas, forms(schemas.map(({ items }) => items)));
    }
  }
  return values;
}

/** The JSON that an option was given. `example` shows how to quote it. */
export function parseJson(json: string, option: string, example: string): unknown {
  try {
    // Trimming drops the BOM that `--params "$(cat file)"` may bring.
    return parseExactJson(json.trim());
  } catch (error) {
    // The parser's message may go on to quote the text, which can hold a secret param.
    const cause = messageOf(error).replace(/, (\.{3})?".*/s, "");
    throw new TaskflowError("invalid", `${option} is not JSON: ${cause}. Quote it, as in ${option} ${example}.`);
  }
}

function parseObject(json: string): Values {
  const value = parseJson(json, "--params", `'{"user":"kk"}'`);
  if (isObject(value)) return value;
  throw new TaskflowError("invalid", `--params takes a JSON object, as in --params '{"user":"kk"}', not ${json}.`);
}

/** A list is given as JSON, or item by item. Of any other repeated name the last value counts. */
function convertAll(texts: string[], schemas: JsonSchema[], items: JsonSchema[]): unknown {
  const last = convert(texts.at(-1)!, schemas);
  const types = typesOf(schemas);
  const isWhole = texts.length === 1 && (typeof last !== "string" || types.includes("string"));
  return types.includes("array") && !isWhole ? texts.map((text) => convert(text, items)) : last;
}

function convert(text: string, schemas: JsonSchema[]): unknown {
  const listed = (schema: JsonSchema): unknown[] | undefined =>
    schema.enum ?? ("const" in schema ? [schema.const] : undefined);
  const choices = schemas.flatMap((schema) => listed(schema) ?? []);
  const types = typesOf(schemas.filter((schema) => !listed(schema)));
  if (types.includes("string") || choices.includes(text)) return text;
  const choice = choices.find((each) => String(each) === text);
  if (choice !== undefined) return choice;
  if (types.includes("number") || types.includes("integer")) {
    if (/^[+-]?\d{16,}$/.test(text) && !Number.isSafeInteger(Number(text))) return BigInt(text);
    if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) return Number(text);
  }
  try {
    const value = parseExactJson(text);
    return types.includes(value === null ? "null" : Array.isArray(value) ? "array" : typeof value) ? value : text;
  } catch {
    return text;
  }
}

function typesOf(schemas: JsonSchema[]): string[] {
  return schemas.flatMap(({ type = [] }) => type);
}

function isObject(value: unknown): value is Values {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
