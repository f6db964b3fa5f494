import type { DagManifest, GroupManifest, TaskManifest } from "@taskflow/sdk/manifest";

/** `taskflow graph --format json`. */
export interface GraphDocument {
  dagId: string;
  tasks: { id: string; group?: string | undefined }[];
  edges: [from: string, to: string][];
}

export function graphDocument({ id: dagId, tasks }: DagManifest): GraphDocument {
  return {
    dagId,
    tasks: tasks.map(({ id, group }) => ({ id, group })),
    edges: tasks.flatMap(({ id, upstream }) => upstream.map((from): [string, string] => [from, id])),
  };
}

/** One line for each task, with its upstreams, under its groups. */
export function graphAsText(dag: DagManifest): string {
  const body = nest(dag, {
    task: (task) => `${label(task)}${task.upstream.length > 0 ? `  <- ${task.upstream.join(", ")}` : ""}`,
    open: (group) => [`${label(group)}:`],
    close: [],
  });
  return [`${dag.id}: ${dag.tasks.length} ${dag.tasks.length === 1 ? "task" : "tasks"}`, ...body].join("\n");
}

/** A Mermaid flowchart. Nodes have made-up names, since an id such as `end` would be read as syntax. */
export function graphAsMermaid(dag: DagManifest): string {
  const names = new Map([...dag.tasks, ...dag.groups].map(({ id }, index) => [id, `n${index}`]));
  const box = (node: TaskManifest | GroupManifest): string => {
    // Labels are read as Markdown and HTML, where an underscore at the edge of a word starts emphasis.
    const text = label(node).replaceAll(
      /[^\p{L}\p{N} .,()_-]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu,
      (sign) => `#${sign.codePointAt(0)};`,
    );
    return `${names.get(node.id)}["${text}"]`;
  };
  return [
    "flowchart LR",
    ...nest(dag, { task: box, open: (group) => [`subgraph ${box(group)}`], close: ["end"] }),
    ...graphDocument(dag).edges.map(([from, to]) => `  ${names.get(from)} --> ${names.get(to)}`),
  ].join("\n");
}

/** A Graphviz digraph. */
export function graphAsDot(dag: DagManifest): string {
  const quote = (text: string): string => `"${text.replaceAll(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  return [
    `digraph ${quote(dag.id)} {`,
    "  rankdir=LR;",
    "  node [shape=box, style=rounded];",
    ...nest(dag, {
      task: (task) => `${quote(task.id)}${label(task) === task.id ? "" : ` [label=${quote(label(task))}]`};`,
      open: (group) => [`subgraph ${quote(`cluster_${group.id}`)} {`, `  label=${quote(label(group))};`],
      close: ["}"],
    }),
    ...graphDocument(dag).edges.map(([from, to]) => `  ${quote(from)} -> ${quote(to)};`),
    "}",
  ].join("\n");
}

function label(node: TaskManifest | GroupManifest): string {
  const traits: (string | undefined)[] = [node.map && "mapped"];
  if ("kind" in node) {
    const rule = node.role === "teardown" ? undefined : node.options.triggerRule;
    traits.push(node.kind === "task" ? undefined : node.kind, node.role, rule);
  }
  const shown = traits.filter(Boolean);
  return shown.length > 0 ? `${node.id} (${shown.join(", ")})` : node.id;
}

interface Notation {
  task(task: TaskManifest): string;
  open(group: GroupManifest): string[];
  close: string[];
}

/** The tasks inside their groups, indented. A group stands where its first task would. */
function nest(dag: DagManifest, notation: Notation): string[] {
  const groups = new Map(dag.groups.map((group) => [group.id, group]));
  const members = new Map<string | undefined, (TaskManifest | GroupManifest)[]>([[undefined, []]]);
  const add = (node: TaskManifest | GroupManifest, parent: string | undefined): void => {
    const group = groups.get(parent ?? "");
    if (group && !members.has(group.id)) {
      members.set(group.id, []);
      add(group, group.parent);
    }
    members.get(group?.id)?.push(node);
  };
  for (const task of dag.tasks) add(task, task.group);
  const lines = (parent: string | undefined): string[] =>
    (members.get(parent) ?? [])
      .flatMap((node) =>
        "kind" in node ? notation.task(node) : [...notation.open(node), ...lines(node.id), ...notation.close],
      )
      .map((line) => `  ${line}`);
  return lines(undefined);
}
