import { listWorkers } from "@taskflow/runtime/api";
import type { JsonOption } from "../arguments.js";
import { note, printJson } from "../output.js";
import { printTable } from "../table.js";
import { withStore } from "../with-store.js";

export async function list({ json }: JsonOption): Promise<void> {
  const workers = await withStore(({ db }) => listWorkers(db));
  if (json) return printJson(workers);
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
