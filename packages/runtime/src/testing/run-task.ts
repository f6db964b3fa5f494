import { TaskflowError } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { dagMetadata, methodMetadata, type TaskClass } from "@taskflow/sdk/metadata";
import { openDatabase } from "../store/open.js";
import { runWired } from "./run-dag.js";
import { expectName, expectOptions, wireDag, type WiredDag } from "./stubs.js";
import type { MethodName, MethodRun, RunDagOptions, RunTaskOptions, WithFlow } from "./types.js";

type Method = (...args: never[]) => unknown;

const OPTIONS: Record<keyof RunTaskOptions<object, unknown>, true> = {
  args: true,
  params: true,
  stubs: true,
  variables: true,
  connections: true,
  config: true,
  logicalDate: true,
  isLatest: true,
};

/**
 * Calls one method as a task would, so that `context()`, Variables, connections and the operators work in it. It makes
 * one attempt, and runs no other task and no callback. A method that throws resolves too: look at its `state`.
 * @throws TaskflowError if there is no such method, or the params or an option is wrong.
 */
export async function runTask<C extends object, Name extends MethodName<C>>(
  taskClass: new () => C,
  method: Name,
  options: RunTaskOptions<NoInfer<C>, Parameters<Extract<C[Name], Method>>> = {},
): Promise<MethodRun<Awaited<ReturnType<Extract<C[Name], Method>>>>> {
  expectOptions("runTask", options, OPTIONS);
  const { args = [], stubs, ...shared } = options;
  if (typeof taskClass?.prototype?.[method] !== "function")
    throw new TaskflowError(
      "invalid",
      `runTask takes a class and the name of one of its methods, and "${method}" is none.`,
    );
  for (const name of Object.keys(stubs ?? {}))
    expectName("stubs", name, methodsOf(new taskClass()), `a method of ${taskClass.name}`);
  let result: unknown;
  const call = async (): Promise<unknown> => {
    const instance = Object.assign(new taskClass(), stubs);
    return (result = await Reflect.apply(instance[method] as Method, instance, args));
  };
  const db = await openDatabase(":memory:");
  try {
    const wired = await alone(taskClass, method);
    const run = await runWired(db, wired, { ...shared, stubsById: { [method]: call } } as RunDagOptions<WithFlow>);
    const { state, error, reason, logs, xcoms, label } = run.task(method);
    if (state !== "success") result = undefined;
    return { state, result: result as never, error, reason, logs, xcoms, label, variables: run.variables };
  } finally {
    await db.close();
  }
}

/** The names of an object's fields and of the methods that it inherits. */
function methodsOf(object: object | null): string[] {
  if (object === null || object === Object.prototype) return [];
  return [...Object.getOwnPropertyNames(object), ...methodsOf(Object.getPrototypeOf(object))].filter(
    (name) => name !== "constructor",
  );
}

/** A DAG whose only task is the method. It has the id, the schedule and the params of the class's own DAG, if any. */
async function alone(taskClass: TaskClass, method: string): Promise<WiredDag> {
  const own = dagMetadata(taskClass) ? (await wireDag(taskClass, undefined)).dag : undefined;
  const { id = taskClass.name, schedule, timezone, startDate, endDate, params } = own ?? {};
  const wired = own?.tasks.find((task) => "code" in task && task.code.class === 0 && task.code.method === method);
  // A task's result is stored, so one that cannot cross fails here too. A plain method may return anything.
  const declared = methodMetadata(taskClass.prototype[method]);
  const pushXCom =
    declared !== undefined && declared.kind !== "group" && (wired ?? declared).options.pushXCom !== false;
  const options = { params: wired?.options.params, timeout: wired?.options.timeout, pushXCom };
  const dag: DagManifest = {
    id,
    schedule,
    timezone,
    startDate,
    endDate,
    params,
    classes: [],
    groups: [],
    tasks: [{ id: method, kind: "task", code: { class: 0, method }, args: [], upstream: [], options }],
  };
  return { dagClass: taskClass, dag, classes: [taskClass] };
}
