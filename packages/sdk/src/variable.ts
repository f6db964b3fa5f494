import { messageOf, TaskflowError } from "./errors.js";
import { asExactNumber, isOpaque, parseExactJson, stringifyExactJson } from "./exact-json.js";
import { replaceLeaves } from "./leaves.js";
import type { Parsed, Schema, SchemaIssue } from "./schema.js";
import { currentScope, type VariableText } from "./scope.js";
import { overrideName } from "./secret-rules.js";

/** The error for a Variable that nobody has set. */
export function missingVariable(key: string): TaskflowError {
  return new TaskflowError(
    "not_found",
    `Variable "${key}" is not set. Set it with \`taskflow variables set ${key} VALUE\` or ${overrideName("VAR", key)}.`,
  );
}

/** How a value is stored: a string as it is, anything else as JSON. */
export function toVariableText(key: string, value: unknown): VariableText {
  if (typeof value === "string") return { text: value, json: false };
  try {
    return { text: stringifyExactJson(value, refuseLossy), json: true };
  } catch (error) {
    throw new TaskflowError("invalid", `Variable "${key}" takes a string or a JSON value. ${messageOf(error)}.`);
  }
}

function refuseLossy(field: string, value: unknown): unknown {
  if (isOpaque(value) || value instanceof Function) {
    throw new Error(`JSON cannot hold a ${value.constructor.name}`);
  }
  if ((typeof value === "number" && !Number.isFinite(value)) || (value === undefined && field === "")) {
    throw new Error(`JSON cannot hold ${value}`);
  }
  return value;
}

/** The value that was stored: the reverse of `toVariableText`. */
export function fromVariableText({ text, json }: VariableText): unknown {
  return json ? parseExactJson(text) : text;
}

/** What a schema is offered, in order. The environment holds only text, so text may stand for JSON. */
function readings(stored: VariableText | undefined): unknown[] {
  if (!stored) return [undefined];
  try {
    const exact = parseExactJson(stored.text);
    const parsed = [exact];
    // JSON does not say whether 100000000000000000000 is meant as a number.
    if (/\d{16}/.test(stored.text)) parsed.push(replaceLeaves(exact, asExactNumber));
    return stored.json ? [...parsed, stored.text] : [stored.text, ...parsed];
  } catch {
    return [stored.text];
  }
}

/** Reads a Variable: a string, or the parsed value if it was stored as JSON. Throws if it is not set. */
function get<T = string>(key: string): Promise<T>;
/** Reads a Variable and checks it. The schema's `.default()` or `.optional()` covers one that is not set. */
function get<S extends Schema>(key: string, schema: S): Promise<Parsed<S>>;
async function get(key: string, schema?: Schema): Promise<unknown> {
  const stored = await currentScope("variable.get()").getVariable(key);
  if (!schema) {
    if (!stored) throw missingVariable(key);
    return fromVariableText(stored);
  }
  // A coercing schema would turn a missing value into "undefined" or false.
  if (!stored && schema._zod.optin === undefined) throw missingVariable(key);
  let issues: readonly SchemaIssue[] = [];
  for (const reading of readings(stored)) {
    const result = await schema.safeParseAsync(reading);
    if (result.success) return result.data;
    if (issues.length === 0 || typeof reading !== "string") issues = result.error.issues;
  }
  const fields = issues.map(({ path, message }) => ({ field: [key, ...path.map(String)].join("."), message }));
  const reasons = fields.map(({ field, message }) => `${field}: ${message}`).join("; ");
  throw new TaskflowError("invalid", `Variable "${key}" does not fit its schema. ${reasons}`, fields);
}

/**
 * Stores a Variable: a string as it is, anything else as JSON. Resolves once it is on disk.
 * `secret` declares whether it is masked. Default: as it was declared before, or else by its key and its content.
 */
async function set(key: string, value: unknown, { secret }: { secret?: boolean } = {}): Promise<void> {
  await currentScope("variable.set()").setVariable(key, {
    ...toVariableText(key, value),
    ...(secret !== undefined && { secret }),
  });
}

/** Settings that all DAGs share, stored encrypted. `TASKFLOW_VAR_<KEY>` overrides the stored value. */
export const variable: { get: typeof get; set: typeof set } = { get, set };
