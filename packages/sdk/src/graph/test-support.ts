/** Short ways to write wiring in the builder's tests. */
import { dag, task } from "../decorators.js";
import type { DagManifest } from "../manifest.js";
import type { DagOptions } from "../options.js";
import type { Flow, XComArg } from "../wiring-types.js";
import { buildDag, type BuiltDag } from "./build-dag.js";
import { wiringError } from "./problems.js";

/** Tasks that take anything. */
export class Steps {
  @task() a(_input?: unknown): void {}
  @task() b(_input?: unknown): void {}
  @task() c(_input?: unknown): void {}
  @task() d(_input?: unknown): void {}
  @task() list(_input?: unknown): string[] {
    return [];
  }
  @task() size(): "small" | "large" {
    return "small";
  }
  @task.setup() open(): void {}
  @task.teardown() close(_resource?: unknown): void {}
}

type Wire = (self: Flow<Steps>, params: XComArg<{ user: string }>) => unknown;

/** Builds a DAG of `Steps` with this wiring. */
export function build(wire: Wire, options?: DagOptions): BuiltDag {
  @dag(options)
  class Example extends Steps {
    flow(this: Flow<Steps>, params: XComArg<{ user: string }>): unknown {
      return wire(this, params);
    }
  }
  return buildDag(Example);
}

/** The graph of wiring that must have no problem. */
export function graphOf(wire: Wire, options?: DagOptions): DagManifest {
  const built = build(wire, options);
  if (built.problems.length > 0) throw wiringError(built.dag.id, built.problems);
  return built.dag;
}

/** Each edge as `from>to`, in the order of the tasks that they reach. */
export function edgesOf({ tasks }: DagManifest): string[] {
  return tasks.flatMap(({ id, upstream }) => upstream.map((from) => `${from}>${id}`));
}
