import { type ConnectionsFormat, counted, formatConnectionsFile } from "@taskflow/runtime/api";
import { MASK, overrideName } from "@taskflow/sdk/secret-rules";
import { withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { print, printJson, report } from "../output.js";
import { printTable } from "../table.js";
import { noteOverride, readInput, valueOf, type SetOptions, writeExport } from "./shared.js";

export async function set(id: string, argument: string, options: SetOptions): Promise<void> {
  const url = (await valueOf(argument)).trim();
  const stored = await withApi(options, ({ call }) =>
    call("setConnection", { id, url, description: options.description }),
  );
  report(options, { id, url: stored.url }, `Set connection ${id} to ${stored.url}`);
  noteOverride(overrideName("CONN", id), stored);
}

export async function list(options: JsonOption): Promise<void> {
  const { items: connections } = await withApi(options, ({ call }) => call("listConnections", {}));
  if (options.json) return printJson(connections);
  if (connections.length === 0)
    return print("No connections are stored. Add one with `taskflow connections set ID URL`.");
  printTable(
    ["ID", "URL", "DESCRIPTION"],
    connections.map(({ id, url, description, overridden }) => [
      id,
      overridden ? `(from ${overrideName("CONN", id)})` : url,
      description,
    ]),
  );
}

export async function remove(id: string, options: JsonOption): Promise<void> {
  await withApi(options, ({ call }) => call("deleteConnection", { id }));
  report(options, { id }, `Deleted connection ${id}.`);
}

export async function importFile(file: string, options: JsonOption): Promise<void> {
  const text = await readInput(file);
  const { keys: ids } = await withApi(options, ({ call }) => call("importConnections", { file: text }));
  report(options, { ids }, `Imported ${counted(ids.length, "connection")}.`);
}

export async function exportFile(file: string, options: JsonOption & { format?: ConnectionsFormat }): Promise<void> {
  const { format = /\.ya?ml$/i.test(file) ? "yaml" : /\.env$/i.test(file) ? "env" : "json" } = options;
  const { whole, omitted } = await withApi(options, async ({ store, call }) => {
    if (store) return { whole: await store.secrets.exportConnections(), omitted: [] };
    const { items } = await call("listConnections", {});
    const masked = items.filter(({ url }) => url.includes(MASK));
    return { whole: items.filter(({ url }) => !url.includes(MASK)), omitted: masked.map(({ id }) => id) };
  });
  await writeExport(file, await formatConnectionsFile(whole, format), omitted, options);
}
