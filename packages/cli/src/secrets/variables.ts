import { writeFile } from "node:fs/promises";
import { counted } from "@taskflow/runtime/api";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { overrideName } from "@taskflow/sdk/secret-rules";
import { missingVariable } from "@taskflow/sdk/variable";
import type { JsonOption } from "../arguments.js";
import { plainText, print, printJson, report } from "../output.js";
import { printTable } from "../table.js";
import { withStore } from "../with-store.js";
import { noteOverride, readInput, valueOf, type SetOptions } from "./shared.js";

export async function set(key: string, value: string, options: SetOptions & { secret?: boolean }): Promise<void> {
  const stored = { text: await valueOf(value), json: options.json ?? false };
  await withStore(({ secrets }) =>
    secrets.editVariable(key, { value: stored, secret: options.secret, description: options.description }),
  );
  report(options, { key }, `Set Variable ${key}.`);
  noteOverride(overrideName("VAR", key));
}

export async function get(key: string, options: JsonOption & { default?: string }): Promise<void> {
  const stored = await withStore(({ secrets }) => secrets.getVariable(key));
  const text = stored?.text ?? options.default;
  if (text === undefined) throw missingVariable(key);
  if (options.json && !stored?.json) printJson(text);
  else print(process.stdout.isTTY ? plainText(text) : text);
}

export async function list(options: JsonOption): Promise<void> {
  const variables = await withStore(({ secrets }) => secrets.listVariables());
  if (options.json) return printJson(variables);
  if (variables.length === 0) return print("No Variables are stored. Add one with `taskflow variables set KEY VALUE`.");
  printTable(
    ["KEY", "VALUE", "DESCRIPTION"],
    variables.map(({ key, value, description, overridden }) => [
      key,
      overridden ? `(from ${overrideName("VAR", key)})` : value,
      description,
    ]),
  );
}

export async function remove(key: string, options: JsonOption): Promise<void> {
  if (!(await withStore(({ secrets }) => secrets.deleteVariable(key)))) {
    throw new TaskflowError(
      "not_found",
      `No Variable "${key}" is stored. \`taskflow variables list\` shows those that are.`,
    );
  }
  report(options, { key }, `Deleted Variable ${key}.`);
}

export async function importFile(file: string, options: JsonOption): Promise<void> {
  const text = await readInput(file);
  const keys = await withStore(({ secrets }) => secrets.importVariables(text));
  report(options, { keys }, `Imported ${counted(keys.length, "Variable")}.`);
}

export async function exportFile(file: string, options: JsonOption): Promise<void> {
  const text = await withStore(({ secrets }) => secrets.exportVariables());
  if (file === "-") return print(text.trimEnd());
  await writeFile(file, text, { mode: 0o600 }).catch((error: unknown) => {
    throw new TaskflowError("invalid", `Cannot write ${file}: ${messageOf(error)}.`);
  });
  report(options, { file }, `Wrote ${file}. It is not encrypted, so keep it out of version control.`);
}
