/** Reads a `.env` by dotenv's rules, and refuses one in which those would silently lose or change a setting. */
import { readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { markedEncoding } from "@taskflow/sdk/byte-order-mark";
import { TaskflowError } from "@taskflow/sdk/errors";

/** A line that is meant to set one of Taskflow's variables, in the syntax of some shell. */
const OWN_ASSIGNMENT = /^\s*(?:(?:export|set|setx|declare|typeset)\s+(?:-\w+\s+)?"?|\$env:)?(TASKFLOW_\w+)\s*=/i;

/** The variables of `file`. A folder, such as a Python environment named `.env`, has none. */
export function readEnvFile(file: string): Record<string, string> {
  if (statSync(file).isDirectory()) return {};
  const refusal = (problem: string): TaskflowError => new TaskflowError("invalid", `${file}: ${problem}`);
  const bytes = readFileSync(file);
  // Windows PowerShell's `>` writes UTF-16 with a BOM.
  const text = new TextDecoder(markedEncoding(bytes) ?? "utf-8").decode(bytes);
  if (text.includes("\0")) throw refusal("it holds a NUL character, as text in UTF-16 does. Save it as UTF-8.");
  const { parse } = createRequire(import.meta.url)("dotenv") as typeof import("dotenv");
  const values = parse(text);
  const garbled = Object.keys(values).find((name) => values[name]!.includes("\uFFFD"));
  if (garbled && !bytes.includes("\uFFFD"))
    throw refusal(`the value of ${garbled} is not UTF-8. Save the file as UTF-8.`);
  for (const [at, line] of text.split(/\r\n?|\n/).entries()) {
    const name = OWN_ASSIGNMENT.exec(line)?.[1];
    if (name === undefined || name in values) continue;
    throw refusal(
      `line ${at + 1} does not set ${name}. Write it as ${name}=value, and check that the value before it is complete and has its closing quote.`,
    );
  }
  return values;
}
