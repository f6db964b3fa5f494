/** Progress for a terminal: the tree of groups and tasks, drawn again in place. */
import { createLogUpdate } from "log-update";
import { BY_ATTENTION } from "@taskflow/runtime/api";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import { oneLine, paint } from "../output.js";
import { addCounts, describeCounts, STATE_STYLE, taskDetails } from "../states.js";
import type { ProgressView, TaskProgress } from "./progress.js";

const WIDEST_NAME = 40;
const MOST_FINAL_ROWS = 100;

interface Row {
  name: string;
  state: TaskState;
  details: string;
}

interface Branch {
  id: string;
  parent: Branch | undefined;
  children: (Branch | TaskProgress)[];
  /** At any depth. */
  tasks: TaskProgress[];
}

/** The groups and tasks of a DAG. */
export interface Outline {
  groups: readonly { id: string; parent?: string | null | undefined }[];
  tasks: readonly { id: string; group?: string | null | undefined }[];
}

export function liveView(stream: NodeJS.WriteStream, dag: Outline): ProgressView {
  // A hidden cursor would need signal handlers of its own, to show it again.
  const render = createLogUpdate(stream, { showCursor: true });
  const draw = (tasks: readonly TaskProgress[], height: number): string => {
    const all = rowsOf(treeOf(dag, tasks), "");
    const rows = mostPressing(all, height);
    const width = Math.min(WIDEST_NAME, Math.max(0, ...rows.map(({ name }) => name.length)));
    const lines = rows.map(({ name, state, details }) => {
      const { mark, colour } = STATE_STYLE[state];
      const rest = paint("dim", oneLine(details, 400), stream);
      return `${paint(colour, mark, stream)} ${oneLine(name, 300).padEnd(width)}  ${rest}`.trimEnd();
    });
    if (rows.length < all.length)
      lines.push(`  and ${all.length - rows.length} more; in all ${describeCounts(addCounts(tasks))}`);
    return lines.join("\n");
  };
  return {
    interval: 100,
    update: (tasks) => render(draw(tasks, Math.max(1, (stream.rows || 24) - 5))),
    say(line) {
      render.clear();
      stream.write(`${line}\n`);
    },
    finish(tasks) {
      this.say(draw(tasks, MOST_FINAL_ROWS));
    },
  };
}

function treeOf(dag: Outline, tasks: readonly TaskProgress[]): Branch {
  const root: Branch = { id: "", parent: undefined, children: [], tasks: [] };
  const groups = new Map<string | undefined, Branch>([[undefined, root]]);
  for (const { id, parent } of dag.groups)
    groups.set(id, { id, parent: groups.get(parent ?? undefined), children: [], tasks: [] });
  const groupOf = new Map(dag.tasks.map(({ id, group }) => [id, group ?? undefined]));
  for (const task of tasks) {
    const own = groups.get(groupOf.get(task.id))!;
    own.children.push(task);
    for (let group = own; group.parent; group = group.parent) {
      if (group.tasks.push(task) === 1) group.parent.children.push(group);
    }
  }
  return root;
}

function rowsOf(branch: Branch, indent: string): Row[] {
  return branch.children.flatMap((child) => {
    const name = indent + (child.id.startsWith(`${branch.id}.`) ? child.id.slice(branch.id.length + 1) : child.id);
    if (!("children" in child)) {
      const said = child.state === "skipped" || child.state === "upstream_failed" || child.state === "cancelled";
      const details = [said && !child.mapped && child.state, taskDetails(child), child.waitsFor];
      return { name, state: child.state, details: details.filter(Boolean).join("  ") };
    }
    const counts = addCounts(child.tasks);
    const state = BY_ATTENTION.find((each) => counts[each]) ?? "success";
    const ended = child.tasks.filter((task) => isFinal(task.state)).length;
    return [{ name, state, details: `${ended}/${child.tasks.length} tasks` }, ...rowsOf(child, `${indent}  `)];
  });
}

/** At most `height` rows, in their order. */
function mostPressing(rows: Row[], height: number): Row[] {
  if (rows.length <= height) return rows;
  const rank = ({ state }: Row): number => BY_ATTENTION.indexOf(state);
  const kept = new Set(rows.toSorted((a, b) => rank(a) - rank(b)).slice(0, height));
  return rows.filter((row) => kept.has(row));
}
