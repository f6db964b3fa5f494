import { instanceName, toJson } from "@taskflow/runtime/api";
import { decode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import { readPages, withApi } from "../api.js";
import { limitOf, type LimitOption, type MapIndexOption } from "../arguments.js";
import { report } from "../output.js";
import { printPage } from "../table.js";

export interface XComFlags extends LimitOption, MapIndexOption {
  key?: string | undefined;
  reveal?: boolean | undefined;
}

export function list(runId: string | undefined, taskId: string | undefined, flags: XComFlags): Promise<void> {
  return withApi(flags, async (api) => {
    const filter = { runId, taskId, key: flags.key, map: flags.mapIndex };
    printPage(
      flags,
      await readPages(api, "listXComs", filter, limitOf(flags)),
      ["RUN", "TASK", "KEY", "VALUE"],
      (xcom) => [
        xcom.runId,
        instanceName(xcom.taskId, xcom.mapIndex),
        xcom.key,
        xcom.preview === null ? "(kept elsewhere: use xcom get)" : xcom.preview + (xcom.truncated ? "…" : ""),
      ],
    );
  });
}

export function get(runId: string, taskId: string, flags: XComFlags): Promise<void> {
  return withApi(flags, async (api) => {
    const { key, mapIndex: map, reveal } = flags;
    if (reveal && !api.store && (await api.call("getStatus", {})).token.role !== "admin")
      throw new TaskflowError("forbidden", "--reveal needs the role admin.");
    const answer = await api.call("getXCom", { runId, taskId, key, map, format: reveal ? "encoded" : "json" });
    const value = reveal ? toJson(decode(answer.value as string)) : answer.value;
    report({ json: flags.json || typeof value !== "string" }, value, typeof value === "string" ? value : "");
  });
}
