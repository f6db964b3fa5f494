/** A `context()` that tells which of its parts the task uses. It has getters, as `structuredClone` refuses a proxy. */
import { inspect } from "node:util";
import type { TaskContext } from "@taskflow/sdk/scope";
import { digestOf, type Read, RUN_FIELDS, whenRead } from "./reads.js";

export interface ContextListener {
  read(read: Read, digest: string): void;
  /** The task is about to use its `state`. */
  state(): void;
  pushedKeys: Set<string>;
}

/** Calls `hear` with the field's value before the first read of it. */
function onFirstRead<T extends object>(object: T, key: keyof T & string, hear: (value: unknown) => void): void {
  const value = object[key];
  let isRead = false;
  const plain = { enumerable: true, configurable: true };
  Object.defineProperty(object, key, {
    ...plain,
    get: () => (isRead || hear(value), (isRead = true), value),
    set(other: unknown) {
      Object.defineProperty(object, key, { ...plain, writable: true, value: other });
    },
  });
}

/** Changes a new context, and gives it back. */
export function watchContext(context: TaskContext, { read, state, pushedKeys }: ContextListener): TaskContext {
  const { params, xcom, taskStates, taskId } = context;
  const paramNames = Object.keys(params);
  for (const name of RUN_FIELDS) onFirstRead(context, name, (value) => read(["field", name], digestOf(value)));
  for (const key of paramNames) onFirstRead(params, key, (value) => read(["param", key], digestOf(value)));
  for (const each of [context, params]) Object.defineProperty(each, inspect.custom, { value: () => ({ ...each }) });
  onFirstRead(context, "params", () => read(["paramNames"], digestOf(paramNames)));
  onFirstRead(context, "state", state);
  context.xcom = {
    push: (key, value) => (pushedKeys.add(key), xcom.push(key, value)),
    async pull<T>(from: Parameters<typeof xcom.pull>[0]) {
      const { task, key, mapIndex } = from;
      const isOwnPush = (task ?? taskId) === taskId && !mapIndex && pushedKeys.has(key!);
      const named = {
        ...(task && { task }),
        ...(key !== undefined && { key }),
        ...(mapIndex && { mapIndex: [...mapIndex] }),
      };
      return whenRead(xcom.pull<T>(from), (digest) => isOwnPush || read(["xcom", named], digest));
    },
  };
  context.taskStates = () => whenRead(taskStates(), (digest) => read(["taskStates"], digest));
  return context;
}
