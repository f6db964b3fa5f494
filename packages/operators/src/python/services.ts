/** What Python's `taskflow` module may ask of the task. */
import { connection } from "@taskflow/sdk/connection";
import { context } from "@taskflow/sdk/context";
import { currentScope, type TaskContext } from "@taskflow/sdk/scope";
import { fail, notYet, skip } from "@taskflow/sdk/signals";
import { fromVariableText, variable } from "@taskflow/sdk/variable";

export const SERVICES = {
  context(): object {
    const { dagId, runId, taskId, mapIndex, attempt, params, logicalDate, dataInterval, isLatest } = context();
    const ids = { dag_id: dagId, run_id: runId, task_id: taskId, map_index: mapIndex };
    return { ...ids, attempt, params, logical_date: logicalDate, data_interval: dataInterval, is_latest: isLatest };
  },
  variable: (key: string) => variable.get(key),
  async variableOr(key: string, fallback: unknown): Promise<unknown> {
    const stored = await currentScope("variable.get()").getVariable(key);
    return stored ? fromVariableText(stored) : fallback;
  },
  setVariable: (key: string, value: unknown) => variable.set(key, value),
  connection: async (id: string) => ({ ...(await connection(id)) }),
  async getState(key: string, fallback: unknown): Promise<unknown> {
    const value = await context().state.get(key);
    return value === undefined ? fallback : value;
  },
  setState: (key: string, value: unknown) => context().state.set(key, value),
  deleteState: (key: string) => context().state.delete(key),
  push: (key: string, value: unknown) => context().xcom.push(key, value),
  pull: (from: Parameters<TaskContext["xcom"]["pull"]>[0]) => context().xcom.pull(from),
};

export const SIGNALS = { skip, fail, notYet };
