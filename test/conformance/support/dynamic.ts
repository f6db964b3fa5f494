/** Pipelines whose methods are made from data, and so have no static types. */
import { buildDag } from "@taskflow/sdk/graph/build-dag";
import { wiringError } from "@taskflow/sdk/graph/problems";
import type { DagManifest } from "@taskflow/sdk/manifest";

export interface Handle {
  (...args: unknown[]): unknown;
  override(options: object): Handle;
  partial(fixed: object): Handle;
  expand(over: unknown): unknown;
}

/** `this` in wiring. */
export type Self = Record<string, Handle>;

/** Adds a method, and applies a decorator to it as `experimentalDecorators` would. */
export function decorate(target: new () => object, name: string, decorator: unknown, method: unknown): void {
  const descriptor = { value: method, writable: true, configurable: true };
  Object.defineProperty(target.prototype, name, descriptor);
  (decorator as (...args: unknown[]) => void)(target.prototype, name, descriptor);
}

/** The graph of a pipeline whose wiring must have no problem. */
export function manifestOf(pipeline: new () => object): DagManifest {
  const { dag, problems } = buildDag(pipeline);
  if (problems.length > 0) throw wiringError(dag.id, problems);
  return dag;
}
