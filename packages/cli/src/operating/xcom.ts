import { getXCom, instanceName, listXComs, parseMapIndex, toJson } from "@taskflow/runtime/api";
import { limitOf, type LimitOption, type MapIndexOption } from "../arguments.js";
import { report } from "../output.js";
import { printPage } from "../table.js";
import { withStore } from "../with-store.js";

export interface XComFlags extends LimitOption, MapIndexOption {
  key?: string | undefined;
  reveal?: boolean | undefined;
}

export function list(runId: string | undefined, taskId: string | undefined, flags: XComFlags): Promise<void> {
  return withStore(async (store) => {
    const filter = { runId, taskId, key: flags.key, mapIndex: parseMapIndex(flags.mapIndex), limit: limitOf(flags) };
    printPage(flags, await listXComs(store, filter), ["RUN", "TASK", "KEY", "VALUE"], (xcom) => [
      xcom.runId,
      instanceName(xcom.taskId, xcom.mapIndex),
      xcom.key,
      xcom.preview === null ? "(kept elsewhere: use xcom get)" : xcom.preview + (xcom.truncated ? "…" : ""),
    ]);
  });
}

export function get(runId: string, taskId: string, flags: XComFlags): Promise<void> {
  return withStore(async (store) => {
    const value = toJson(
      await getXCom(store, runId, taskId, {
        key: flags.key,
        mapIndex: parseMapIndex(flags.mapIndex),
        reveal: flags.reveal,
      }),
    );
    report({ json: flags.json || typeof value !== "string" }, value, typeof value === "string" ? value : "");
  });
}
