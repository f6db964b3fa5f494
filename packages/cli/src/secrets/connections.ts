import { TaskflowError } from "@taskflow/sdk/errors";
import { overrideName, showConnection } from "@taskflow/sdk/secret-rules";
import type { JsonOption } from "../arguments.js";
import { print, printJson, report } from "../output.js";
import { printTable } from "../table.js";
import { withStore } from "../with-store.js";
import { noteOverride, valueOf, type SetOptions } from "./shared.js";

export async function set(id: string, argument: string, options: SetOptions): Promise<void> {
  const url = (await valueOf(argument)).trim();
  await withStore(({ secrets }) => secrets.setConnection(id, url, options.description));
  report(options, { id, url: showConnection(url) }, `Set connection ${id} to ${showConnection(url)}`);
  noteOverride(overrideName("CONN", id));
}

export async function list(options: JsonOption): Promise<void> {
  const connections = await withStore(({ secrets }) => secrets.listConnections());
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
  if (!(await withStore(({ secrets }) => secrets.deleteConnection(id)))) {
    throw new TaskflowError(
      "not_found",
      `No connection "${id}" is stored. \`taskflow connections list\` shows those that are.`,
    );
  }
  report(options, { id }, `Deleted connection ${id}.`);
}
