/**
 * The file of `airflow variables export`: one JSON object, in which a Variable with a description is
 * `{ "value": ..., "description": ... }`. Values are carried as text, as parsing would round long numbers.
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

/** The two parts of `{ "value": ..., "description": ... }`, if the JSON has just that shape. */
function unwrap(json: string): { value: string; description: string | null } | undefined {
  if (!json.trimStart().startsWith("{")) return undefined;
  const fields = fieldsOf(json);
  const [value, description] = [fields.get("value"), fields.get("description")];
  if (fields.size !== 2 || !value || !description || !/^("|null$)/.test(description)) return undefined;
  return { value, description: JSON.parse(description) as string | null };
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
    const { value, description } = unwrap(field) ?? { value: field, description: null };
    const isText = value.startsWith('"');
    const text = isText ? (JSON.parse(value) as string) : compact(value);
    variables.set(key, { text, json: !isText, ...(description && { description }) });
  }
  return variables;
}

/** Writes a file that `parseVariablesFile` and Airflow read. */
export function formatVariablesFile(variables: readonly { name: string; value: StoredVariable }[]): string {
  const lines = variables.map(({ name, value: { text, json, description } }) => {
    const value = json ? text.trim() : JSON.stringify(text);
    // Airflow takes any object with a "value" field for the wrapper, so such an object needs one around it.
    const wrap = description || (value.startsWith("{") && fieldsOf(value).has("value"));
    const field = wrap ? `{ "value": ${value}, "description": ${JSON.stringify(description ?? null)} }` : value;
    return `  ${JSON.stringify(name)}: ${field}`;
  });
  return lines.length === 0 ? "{}\n" : `{\n${lines.join(",\n")}\n}\n`;
}
