import { counted } from "@taskflow/runtime/api";
import { isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import { overrideName } from "@taskflow/sdk/secret-rules";
import { missingVariable } from "@taskflow/sdk/variable";
import { type Api, withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { plainText, print, printJson, report } from "../output.js";
import { printTable } from "../table.js";
import { NEEDS_STORE, noteOverride, readInput, valueOf, type SetOptions, writeExport } from "./shared.js";

export async function set(key: string, value: string, options: SetOptions & { secret?: boolean }): Promise<void> {
  const { json, secret, description } = options;
  const edit = { key, value: await valueOf(value), json, secret, description };
  const stored = await withApi(options, ({ call }) => call("setVariable", edit));
  report(options, { key }, `Set Variable ${key}.`);
  noteOverride(overrideName("VAR", key), stored);
}

async function readVariable({ store, call }: Api, key: string): Promise<{ text: string; json: boolean } | undefined> {
  if (store) return store.secrets.getVariable(key);
  const found = await call("getVariable", { key }).catch((error: unknown) => {
    if (!isTaskflowError(error) || error.kind !== "not_found") throw error;
  });
  if (!found) return undefined;
  if (found.masked)
    throw new TaskflowError("forbidden", `Variable "${key}" holds a secret, and a server gives none. ${NEEDS_STORE}`);
  noteOverride(overrideName("VAR", key), found);
  return { text: found.value, json: found.json };
}

export async function get(key: string, options: JsonOption & { default?: string }): Promise<void> {
  const stored = await withApi(options, (api) => readVariable(api, key));
  const text = stored?.text ?? options.default;
  if (text === undefined) throw missingVariable(key);
  if (options.json && !stored?.json) printJson(text);
  else print(process.stdout.isTTY ? plainText(text) : text);
}

export async function list(options: JsonOption): Promise<void> {
  const { items: variables } = await withApi(options, ({ call }) => call("listVariables", {}));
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
  await withApi(options, ({ call }) => call("deleteVariable", { key }));
  report(options, { key }, `Deleted Variable ${key}.`);
}

export async function importFile(file: string, options: JsonOption): Promise<void> {
  const text = await readInput(file);
  const { keys } = await withApi(options, ({ call }) => call("importVariables", { file: text }));
  report(options, { keys }, `Imported ${counted(keys.length, "Variable")}.`);
}

export async function exportFile(file: string, options: JsonOption): Promise<void> {
  const { file: text, omitted } = await withApi(options, async ({ store, call }) =>
    store ? { file: await store.secrets.exportVariables(), omitted: [] } : call("exportVariables", {}),
  );
  await writeExport(file, text, omitted, options);
}
