/** Builds a DAG for a test. Stubs go into subclasses, so the user's classes stay as they are. */
import type { Config } from "@taskflow/sdk/config";
import { TaskflowError } from "@taskflow/sdk/errors";
import { buildDag } from "@taskflow/sdk/graph/build-dag";
import { governDag } from "@taskflow/sdk/graph/policies";
import { wiringError } from "@taskflow/sdk/graph/problems";
import type { DagManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { dagMetadata, methodMetadata, recordDag, recordMethod, type TaskClass } from "@taskflow/sdk/metadata";
import { suggest } from "@taskflow/sdk/suggest";
import { planDag } from "../graph/plan.js";
import type { LoadedDag } from "../worker/surroundings.js";
import { fingerprintOf } from "./cache.js";

export type Stub = (...args: never[]) => unknown;

export interface Substitutes {
  /** For methods of the DAG's own class. */
  byMethod?: Record<string, Stub | undefined> | undefined;
  byId?: Record<string, Stub> | undefined;
  /** What stands in for a task that has no stub, if anything. */
  standIn(task: TaskManifest): Stub | undefined;
}

/** A DAG as a build would leave it, before any stub. */
export interface WiredDag {
  dagClass: TaskClass;
  dag: DagManifest;
  classes: TaskClass[];
}

/** Throws if the wiring has a problem, or a policy refuses the DAG. */
export async function wireDag(dagClass: TaskClass, policies: Config["policies"]): Promise<WiredDag> {
  if (typeof dagClass !== "function")
    throw new TaskflowError("invalid", "runDag takes a class with @dag(), not an instance or an id.");
  // Without the source there is no telling a helper that wires from a forgotten decorator, which the build reports.
  const { dag, classes, problems } = buildDag(dagClass, { isWiring: () => true });
  if (problems.length > 0) throw wiringError(dag.id, problems);
  if (!policies?.dag && !policies?.task) return { dagClass, dag, classes };
  const { manifest, problems: refusals } = await governDag(dag, policies);
  if (refusals.length === 0) return { dagClass, dag: manifest, classes };
  throw new TaskflowError("invalid", refusals.map(({ message, fix }) => `${message}\n  ${fix}`).join("\n"));
}

/** Throws if a stub names nothing. */
export function loadDag(
  { dagClass, dag, classes }: WiredDag,
  { byMethod = {}, byId = {}, standIn }: Substitutes,
): LoadedDag {
  const methods = new Map(Object.entries(byMethod).filter((entry): entry is [string, Stub] => entry[1] !== undefined));
  const ids = new Map(Object.entries(byId));
  const taskIds = dag.tasks.filter(({ kind }) => kind !== "empty" && kind !== "match").map(({ id }) => id);
  for (const id of ids.keys()) expectName("stubsById", id, taskIds, "a task with code or one that waits");
  for (const name of methods.keys()) {
    const hint = taskIds.includes(name) ? " It is a task's id, so put it in stubsById." : undefined;
    expectName("stubs", name, methodsOf(dagClass), `a method of ${dagClass.name} that runs in a task`, hint);
  }

  const fingerprinted = dag.tasks.map((task): TaskManifest => {
    if (!task.options.cache || !("code" in task) || task.role) return task;
    const stubs = [...methods, ...[...ids].filter(([id]) => id === task.id)];
    return { ...task, fingerprint: fingerprintOf(classes[task.code.class]!, task.code.method, stubs) };
  });
  classes[0] = subclass(classes[0]!, methods);
  const tasks = fingerprinted.map((task): TaskManifest => {
    const stub = ids.get(task.id) ?? standIn(task);
    if (!stub) return task;
    const method = "code" in task ? task.code.method : "stub";
    const base = "code" in task ? classes[task.code.class]! : class {};
    const code = { class: classes.push(subclass(base, new Map([[method, stub]]))) - 1, method };
    return "code" in task ? { ...task, code } : { ...task, kind: "task", code };
  });
  return { plan: planDag({ ...dag, tasks }), classes };
}

/** Throws unless an option's key is one of the known names. */
export function expectName(option: string, name: string, known: string[], what: string, hint?: string): void {
  if (known.includes(name)) return;
  throw new TaskflowError(
    "invalid",
    `${option} names "${name}", which is not ${what}.${hint ?? ` ${suggest(name, known)}`}`,
  );
}

/** Test runners check no types, and a misspelt `stubs` would run the real tasks. */
export function expectOptions(caller: string, options: object, known: Readonly<Record<string, true>>): void {
  for (const name of Object.keys(options)) expectName(caller, name, Object.keys(known), "one of its options");
}

/** The subclass keeps what the decorators recorded, which is where callbacks and the params schema are found. */
function subclass(base: TaskClass, stubs: ReadonlyMap<string, Stub>): TaskClass {
  if (stubs.size === 0) return base;
  const stubbed = class extends base {};
  const recorded = dagMetadata(base);
  if (recorded) recordDag(stubbed, recorded);
  for (const [name, stub] of stubs) {
    if (typeof stub !== "function") {
      throw new TaskflowError("invalid", `The stub for "${name}" must be a function. Write ${name}: () => value.`);
    }
    const value = function (this: unknown, ...args: never[]): unknown {
      return stub.apply(this, args);
    };
    const metadata = methodMetadata(base.prototype[name]);
    if (metadata) recordMethod(value, metadata);
    Object.defineProperty(stubbed.prototype, name, { value, writable: true, configurable: true });
  }
  return stubbed;
}

function methodsOf(dagClass: TaskClass): string[] {
  const names = new Set<string>();
  for (let at: object = dagClass.prototype; at !== Object.prototype; at = Object.getPrototypeOf(at)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(at))) {
      if (typeof value === "function" && methodMetadata(value)?.kind !== "group") names.add(name);
    }
  }
  return [...names].filter((name) => name !== "constructor" && name !== "flow");
}
