/** What the decorators record, kept on the class or on the method's function. Every copy of the package reads the same. */
import { defineMetadata, getOwnMetadata } from "reflect-metadata/no-conflict";
import type { CallbackSource, TaskManifest } from "./manifest.js";
import type { CallbackEvent, CallbackTarget } from "./notifier.js";
import type { DagOptions, GroupOptions, ShortCircuitOptions, TaskCallbacks } from "./options.js";
import type { CallbackName } from "./states.js";

/** A DAG's class, or one that it `use`s. */
export type TaskClass = new () => object;

/** What `@dag` recorded. `options` are as the user wrote them, unchecked. */
export interface DagMetadata {
  /** `options.id`, or the class's name. */
  id: string;
  options: DagOptions;
}

/** What a form of `@task` recorded. */
export interface TaskMetadata {
  kind: "task" | "branch" | "shortCircuit";
  role?: "setup" | "teardown";
  options: ShortCircuitOptions;
}

/** What `@taskGroup` recorded. */
export interface GroupMetadata {
  kind: "group";
  options: GroupOptions;
}

export type MethodMetadata = TaskMetadata | GroupMetadata;

const DAG = "taskflow:dag";
const METHOD = "taskflow:method";

export function recordDag(dagClass: object, metadata: DagMetadata): void {
  defineMetadata(DAG, metadata, dagClass);
}

export function recordMethod(method: object, metadata: MethodMetadata): void {
  defineMetadata(METHOD, metadata, method);
}

/** The record of a class that itself has `@dag`; `undefined` for any other value. */
export function dagMetadata(value: unknown): DagMetadata | undefined {
  return typeof value === "function" ? getOwnMetadata(DAG, value) : undefined;
}

/** The record of a method that has `@task` or `@taskGroup`; `undefined` for any other value. */
export function methodMetadata(value: unknown): MethodMetadata | undefined {
  return typeof value === "function" ? getOwnMetadata(METHOD, value) : undefined;
}

/**
 * The receivers of a callback option, in the order written, each as a function.
 * @param classes The real classes behind `DagManifest.classes`.
 * @param task Whose callback it is, found by its `CallbackSource`. Absent for the DAG's own.
 */
export function resolveCallbacks(
  classes: readonly unknown[],
  name: CallbackName,
  task?: TaskManifest,
): CallbackTarget[] {
  const layers = task
    ? [task.callbacks?.[name] ?? []].flat().map((source) => callbackOptions(classes, task, source))
    : [dagMetadata(classes[0])?.options as TaskCallbacks | undefined];
  return [layers.find((options) => options?.[name])?.[name] ?? []].flat();
}

/** Tells a function or a notifier of an event. */
export function callTarget(target: CallbackTarget, event: CallbackEvent): unknown {
  return typeof target === "function" ? target(event) : target.notify(event);
}

function callbackOptions(
  classes: readonly unknown[],
  task: TaskManifest,
  source: CallbackSource,
): TaskCallbacks | undefined {
  if (source === "dag") return dagMetadata(classes[0])?.options.defaults;
  const code = source === "task" ? "code" in task && task.code : source;
  if (!code) return undefined;
  const metadata = methodMetadata((classes[code.class] as TaskClass).prototype[code.method]);
  return metadata?.kind === "group" ? metadata.options.defaults : metadata?.options;
}
