import type { DagManifest, TaskManifest } from "@taskflow/sdk/manifest";

/** A task with code, unless `rest` gives another kind. */
export function node(id: string, rest: object = {}) {
  const code = "kind" in rest ? {} : { kind: "task", code: { class: 0, method: id } };
  return { id, args: [], upstream: [], options: {}, ...code, ...rest } as TaskManifest;
}

export function dagOf(id: string, tasks: TaskManifest[], rest: Partial<DagManifest> = {}): DagManifest {
  return { id, classes: [], groups: [], tasks, ...rest };
}
