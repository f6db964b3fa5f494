/** A run to repair, and the commands that do it. */
import type { InstanceId } from "@taskflow/runtime/graph/types";
import type { Command } from "@taskflow/runtime/machine/types";
import type { RunRow } from "@taskflow/runtime/store/rows";
import { encode } from "@taskflow/sdk/codec";
import type { DagManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { dagOf, node } from "./manifests.js";
import { Stage } from "./stage.js";

export const reads = (task: string) => ({ args: [{ kind: "result", task }], upstream: [task] });
export const over = (...items: unknown[]) => ({ map: { kind: "value", value: encode(items) } });
export const clear = (taskId: string, rest: object = {}): Command => ({
  type: "clear",
  taskId,
  mapIndex: [],
  downstream: false,
  ...rest,
});
export const mark = (taskId: string, rest: object = {}): Command => ({
  type: "mark",
  taskId,
  mapIndex: [],
  state: "success",
  by: "Ada",
  ...rest,
});

/** Runs the DAG `d`. An attempt fails while its name is in `failing`, hangs while it is in `hanging`, and otherwise gives its number. */
export async function start(
  tasks: TaskManifest[],
  failing: string[] = [],
  rest: Partial<DagManifest> = {},
  url?: string,
) {
  const child = dagOf("child", [node("pay"), node("mail", { upstream: ["pay"] })]);
  const stage = await Stage.open([dagOf("d", tasks, rest), child], {}, url);
  const [started, hanging]: [string[], string[]] = [[], []];
  const pulls: Record<string, InstanceId[]> = {};
  stage.onStart = ({ taskId, mapIndex, attempt, end }) => {
    const name = [taskId, ...mapIndex].join("/");
    started.push(name);
    if (failing.includes(name)) end({ type: "failed", error: { name: "Error", message: "No." } });
    else if (!hanging.includes(name)) end({ type: "success", value: encode(attempt) }, { pulled: pulls[name] ?? [] });
  };
  const { scheduler } = await stage.start();
  const { runId } = await scheduler.trigger({ dagId: "d" });
  const rows = async () =>
    Object.fromEntries((await stage.instances(runId)).map((row) => [row.task_id + row.map_key, row]));
  return {
    stage,
    scheduler,
    runId,
    started,
    failing,
    hanging,
    pulls,
    rows,
    send: (command: Command) => scheduler.command(runId, command),
    ended: () => stage.ended(runId),
    deploy: (next: TaskManifest[], more: Partial<DagManifest> = {}) => stage.deploy([dagOf("d", next, more), child]),
    stale: async () => Object.entries(await rows()).flatMap(([name, { stale }]) => (stale ? [name] : [])),
    children: () => stage.db.all<RunRow>("SELECT * FROM runs WHERE dag_id = 'child' ORDER BY run_id"),
  };
}
