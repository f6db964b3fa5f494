import type { Expr } from "@taskflow/sdk/manifest";

/** The expressions directly inside one, in the order in which they are evaluated. */
export function partsOf(expr: Expr): readonly Expr[] {
  switch (expr.kind) {
    case "value":
    case "result":
    case "params":
    case "item":
      return [];
    case "field":
    case "entries":
      return [expr.of];
    case "array":
      return expr.items;
    case "object":
      return expr.fields.map(([, field]) => field);
    case "merge":
      return [expr.fixed, expr.item];
    case "collect":
      return [expr.each];
    case "zip":
      return expr.fill ? [...expr.lists, expr.fill] : expr.lists;
    case "concat":
      return expr.lists;
    case "product":
      return expr.lists.map(([, list]) => list);
    case "match":
      return expr.arms.map(([, arm]) => arm);
  }
}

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
