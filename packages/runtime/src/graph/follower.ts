import { partsOf } from "@taskflow/sdk/graph/values";
import type { Expr } from "@taskflow/sdk/manifest";
import type { Layout, Link, TaskNode } from "./layout.js";
import type { Follower } from "./types.js";

/** Neither task is mapped, and the follower waits for nothing else but what `leader` has waited for. */
export function followerOf(layout: Layout, leader: TaskNode): Follower | undefined {
  const { downstream, depth, id } = leader.task;
  if (downstream.length !== 1 || depth > 0) return undefined;
  const { task, rule, holds } = layout.tasks.get(downstream[0]!.id)!;
  if (task.depth > 0 || rule !== "all_success" || !("code" in task.manifest)) return undefined;
  if (!holds.every((hold) => hold.kind !== "branch" && leader.holds.some((other) => isSame(hold, other))))
    return undefined;
  if (task.upstream.length > 1) {
    const settled = new Set(leader.rule === "all_success" ? leader.task.upstream : []);
    if (!task.upstream.every((other) => other === leader.task || (other.depth === 0 && settled.has(other))))
      return undefined;
  }
  const sources: string[] = [];
  if (!listSources(task.manifest.args, sources)) return undefined;
  const reads: number[] = [];
  for (let at = sources.indexOf(id); at >= 0; at = sources.indexOf(id, at + 1)) reads.push(at);
  return { task, reads };
}

function isSame(a: Link, b: Link): boolean {
  return a.kind === b.kind && a.from === b.from && a.key === b.key;
}

/** Lists the task behind each term of the inputs. Gives false if some term is not simply a result. */
function listSources(exprs: readonly Expr[], sources: string[]): boolean {
  return exprs.every((expr) => {
    if (expr.kind === "item" || expr.kind === "collect" || expr.kind === "match") return false;
    if (expr.kind === "result") sources.push(expr.task);
    return listSources(partsOf(expr), sources);
  });
}
