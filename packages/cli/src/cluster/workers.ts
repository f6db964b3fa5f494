import { withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { note, printJson } from "../output.js";
import { printTable } from "../table.js";

export async function list(flags: JsonOption): Promise<void> {
  const { items: workers } = await withApi(flags, ({ call }) => call("listWorkers", {}));
  if (flags.json) return printJson(workers);
  if (workers.length === 0)
    return note(
      "There are no workers. With a broker, `taskflow worker` starts one; without, tasks run in local processes.",
    );
  printTable(
    ["NAME", "QUEUES", "RUNNING", "STATE", "SINCE"],
    workers.map(({ name, queues, running, concurrency, draining, startedAt }) => [
      name,
      queues.join(","),
      `${running}/${concurrency}`,
      draining ? "draining" : "serving",
      startedAt,
    ]),
  );
}
