import { partsOf } from "@taskflow/sdk/graph/values";
import type { Expr } from "@taskflow/sdk/manifest";

/** What some expressions read. */
export interface Reads {
  /** The tasks whose results they read. */
  tasks: Set<string>;
  /** The mapped tasks and groups whose items they read or count. */
  lists: Set<string>;
}

export function readsOf(exprs: readonly Expr[]): Reads {
  const reads: Reads = { tasks: new Set(), lists: new Set() };
  const visit = (expr: Expr): void => {
    if (expr.kind === "result" || expr.kind === "match") reads.tasks.add(expr.task);
    if (expr.kind === "item") reads.lists.add(expr.of);
    if (expr.kind === "collect") reads.lists.add(expr.group);
    partsOf(expr).forEach(visit);
  };
  exprs.forEach(visit);
  return reads;
}
