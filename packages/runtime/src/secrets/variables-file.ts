/**
 * The file of `airflow variables export`: one JSON object, in which a Variable with a description is
 * `{ "value": ..., "description": ... }`. Taskflow adds `secret` and `json` there, which Airflow ignores.
 * Values are carried as text, so that `1.10` stays as it was written.
 */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { VariableText } from "@taskflow/sdk/scope";

/** A Variable as it is stored. */
export interface StoredVariable extends VariableText {
  description?: string;
}

/** The fields of a valid JSON object, each as its own JSON text. */
function fieldsOf(json: string): Map<string, string> {
  const fields = new Map<string, string>();
  let depth = 0;
  let nameStart = 0;
  let valueStart = 0;
  let quoted = false;
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (quoted && char === "\\") at++;
    else if (char === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (char === "{" || char === "[") nameStart = ++depth === 1 ? at + 1 : nameStart;
    else if (char === ":" && depth === 1) valueStart = at + 1;
    else if ((char === "," && depth === 1) || ((char === "}" || char === "]") && --depth === 0)) {
      if (valueStart > nameStart) {
        fields.set(JSON.parse(json.slice(nameStart, valueStart - 1)) as string, json.slice(valueStart, at).trim());
      }
      nameStart = at + 1;
    }
  }
  return fields;
}

/** What a file says about one Variable. `value` is JSON text. */
interface FileVariable {
  value: string;
  description?: string | null;
  secret?: boolean;
  json?: boolean;
}

const WRAPPER_FIELDS = new Map([
  ["value", /^/],
  ["description", /^("|null$)/],
  ["secret", /^(true|false)$/],
  ["json", /^true$/],
]);

/** Opens `{ "value": ..., "description": ... }`, if the JSON has just that shape. */
function unwrap(json: string): FileVariable {
  const fields = json.startsWith("{") ? fieldsOf(json) : new Map<string, string>();
  const fits = [...fields].every(([name, text]) => WRAPPER_FIELDS.get(name)?.test(text));
  if (!fits || !fields.has("value") || !(fields.has("description") || fields.has("secret"))) return { value: json };
  return { ...(JSON.parse(json) as FileVariable), value: fields.get("value")! };
}

/** Drops the white space between tokens. */
const compact = (json: string): string => json.replaceAll(/("[^"\\]*(?:\\.[^"\\]*)*")|\s+/g, "$1");

const STRING_OR_NOT_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"?|NaN|-?Infinity/g;

/** Reads the text of an exported file. */
export function parseVariablesFile(file: string): Map<string, StoredVariable> {
  // Airflow exports the Variable "NaN" as Python's bare NaN, which is not JSON.
  const json = file.replaceAll(STRING_OR_NOT_FINITE, (found) => (found.startsWith('"') ? found : `"${found}"`)).trim();
  const expected = 'Expected one JSON object, such as { "my_key": "value" }, as `variables export` writes.';
  try {
    JSON.parse(json);
  } catch (error) {
    // The parser's message may quote the file, which holds secrets.
    const position = /position (\d+)/.exec(String(error))?.[1];
    const cause = position
      ? `see line ${json.slice(0, Number(position)).split("\n").length}`
      : /Unexpected (token '.'|end)/s.exec(String(error))?.[0];
    throw new TaskflowError("invalid", `The file is not valid JSON${cause ? ` (${cause})` : ""}. ${expected}`);
  }
  if (!json.startsWith("{")) throw new TaskflowError("invalid", `The file holds no Variables. ${expected}`);
  const variables = new Map<string, StoredVariable>();
  for (const [key, field] of fieldsOf(json)) {
    const { value, description, secret, json: declaredJson = false } = unwrap(field);
    // Airflow exports the text "100" as 100, so only an object or an array is taken for JSON without being declared so.
    const isJson = declaredJson || /^[[{]/.test(value);
    const text = value.startsWith('"') && !isJson ? (JSON.parse(value) as string) : compact(value);
    variables.set(key, { text, json: isJson, secret, ...(description && { description }) });
  }
  return variables;
}

/** Writes a file that `parseVariablesFile` and Airflow read. */
export function formatVariablesFile(variables: readonly { name: string; value: StoredVariable }[]): string {
  const lines = variables.map(({ name, value: { text, json, description, secret } }) => {
    const value = json ? text.trim() : JSON.stringify(text);
    // Airflow takes any object with a "value" field for the wrapper, so such an object needs one around it.
    const looksWrapped = value.startsWith("{") && fieldsOf(value).has("value");
    const isJsonScalar = json && !/^[[{]/.test(value);
    const notes = JSON.stringify(
      { description: description || null, secret, json: isJsonScalar || undefined },
      null,
      1,
    );
    const wrap = description || looksWrapped || isJsonScalar || secret !== undefined;
    const field = wrap ? `{ "value": ${value},${notes.slice(1).replaceAll(/\n ?/g, " ")}` : value;
    return `  ${JSON.stringify(name)}: ${field}`;
  });
  return lines.length === 0 ? "{}\n" : `{\n${lines.join(",\n")}\n}\n`;
}
