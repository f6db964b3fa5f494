import type { FieldIssue } from "@taskflow/sdk/errors";
import { Manifest, type DagManifest } from "@taskflow/sdk/manifest";

/** Checks a manifest's shape, and that its parts refer to each other rightly. Loads zod. */
export function checkManifest(found: unknown): { manifest: Manifest } | { issues: FieldIssue[] } {
  const { data: manifest, error } = Manifest.safeParse(found);
  if (error) return { issues: error.issues.map(({ path, message }) => ({ field: path.join("."), message })) };
  const issues = manifest.dags.flatMap((dag, index) => [...brokenReferences(dag, `dags.${index}`)]);
  return issues.length > 0 ? { issues } : { manifest };
}

function* brokenReferences(dag: DagManifest, at: string): Generator<FieldIssue> {
  const groups = new Set<string>();
  for (const [index, { id, parent }] of dag.groups.entries()) {
    if (parent !== undefined && !groups.has(parent)) {
      yield { field: `${at}.groups.${index}.parent`, message: `"${parent}" is not an earlier group` };
    }
    groups.add(id);
  }
  const tasks = new Set<string>();
  for (const [index, task] of dag.tasks.entries()) {
    const field = `${at}.tasks.${index}`;
    if (tasks.has(task.id)) yield { field: `${field}.id`, message: `"${task.id}" is used twice` };
    if (task.group !== undefined && !groups.has(task.group)) {
      yield { field: `${field}.group`, message: `"${task.group}" is not a group` };
    }
    if ("code" in task && task.code.class >= dag.classes.length) {
      yield { field: `${field}.code.class`, message: `there is no class ${task.code.class}` };
    }
    for (const id of task.upstream.filter((upstream) => !tasks.has(upstream))) {
      yield { field: `${field}.upstream`, message: `"${id}" is not an earlier task` };
    }
    tasks.add(task.id);
  }
}
