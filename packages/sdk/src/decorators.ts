/** Decorators only record: they wrap nothing, so a task stays an ordinary method. Both decorator modes work. */
import { TaskflowError } from "./errors.js";
import { type MethodMetadata, methodMetadata, recordDag, recordMethod } from "./metadata.js";
import type { DagOptions, GroupOptions, ShortCircuitOptions, TaskOptions } from "./options.js";

type Method<Result = unknown> = (this: never, ...args: never[]) => Result;

/** A decorator for a method that returns `Result`, as a standard decorator or under `experimentalDecorators`. */
export interface TaskDecorator<Result = unknown> {
  (method: Method<Result>, context: { kind: "method"; static: false; private: false }): void;
  <M extends Method<Result>>(prototype: object, name: string, descriptor: TypedPropertyDescriptor<M>): void;
}

/** A decorator for a class with a `flow` method and no constructor arguments. */
export type DagDecorator = (dagClass: new () => { flow: Method }, context?: { name: string | undefined }) => void;

/** What a branch returns: the ids of the direct children to follow, or null for none. */
export type BranchChoice = string | readonly string[] | null | undefined;

/** `@task()` and its special forms. */
export interface TaskDecorators {
  /** Makes a method a task. Each attempt calls it on a new instance of the class. */
  (options?: TaskOptions): TaskDecorator;
  /** A task that returns the id or ids of the direct children to follow, or null. The others are skipped. */
  branch(options?: TaskOptions): TaskDecorator<BranchChoice | Promise<BranchChoice>>;
  /** A task that skips what follows it when its result is falsy. */
  shortCircuit(options?: ShortCircuitOptions): TaskDecorator;
  /** A task that makes a resource. An edge to a teardown pairs the two. */
  setup(options?: TaskOptions): TaskDecorator;
  /** A task that frees a resource. It runs once its upstreams have ended, however they did, if its setup succeeded. */
  teardown(options?: Omit<TaskOptions, "triggerRule">): TaskDecorator;
}

/** Makes a class a DAG. Its `flow` method wires its tasks; export the class for the build to find it. */
export function dag(options: DagOptions = {}): DagDecorator {
  requireParentheses("dag", options);
  return (dagClass, context) => recordDag(dagClass, { id: options.id ?? context?.name ?? dagClass.name, options });
}

/** Makes a method a task. Each attempt calls it on a new instance of the class. */
export const task: TaskDecorators = Object.assign(decoratorFactory("task", { kind: "task" }), {
  branch: decoratorFactory("task.branch", { kind: "branch" }),
  shortCircuit: decoratorFactory("task.shortCircuit", { kind: "shortCircuit" }),
  setup: decoratorFactory("task.setup", { kind: "task", role: "setup" }),
  teardown: decoratorFactory("task.teardown", { kind: "task", role: "teardown" }),
});

/** Makes a method a reusable group of tasks. Like `flow` it is wiring, and takes `this: Flow<TheClass>`. */
export const taskGroup: (options?: GroupOptions) => TaskDecorator = decoratorFactory("taskGroup", { kind: "group" });

function decoratorFactory(
  name: string,
  form: Pick<MethodMetadata, "kind"> & { role?: "setup" | "teardown" },
): (options?: object) => TaskDecorator {
  return (options = {}, ...extra: unknown[]) => {
    requireParentheses(name, options, extra);
    return (target: object, key: string | object, descriptor?: PropertyDescriptor) => {
      const method = decoratedMethod(target, key, descriptor);
      if (!method) throw new TaskflowError("invalid", `@${name}() belongs on a method that is not static or #private.`);
      if (methodMetadata(method)) {
        throw new TaskflowError("invalid", `A method takes one @task or @taskGroup. Remove the extra @${name}().`);
      }
      recordMethod(method, { ...form, options });
    };
  };
}

/** A standard decorator gets the method and a context; a legacy one the prototype, the name and a descriptor. */
function decoratedMethod(target: object, key: string | object, descriptor?: PropertyDescriptor): object | undefined {
  if (typeof key !== "object") {
    return typeof target !== "function" && typeof descriptor?.value === "function" ? descriptor.value : undefined;
  }
  const context = key as Partial<ClassMethodDecoratorContext>;
  return context.kind === "method" && !context.static && !context.private ? target : undefined;
}

function requireParentheses(name: string, options: unknown, extra: unknown[] = []): void {
  if (typeof options === "function" || extra.length > 0) {
    throw new TaskflowError("invalid", `@${name} needs parentheses. Write @${name}().`);
  }
}
