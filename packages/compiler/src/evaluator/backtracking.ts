/** A regular expression runs natively, where no step is counted, and one that backtracks can run for years. */
import vm from "node:vm";
import type { ts } from "ts-morph";
import { BUDGET, overBudget, type Machine } from "./machine.js";

/** A repeated group, or several repeats: any other pattern takes a time that the text's length bounds. */
const MAY_BACKTRACK = /\)[*+{]|([*+}].*){3}/;

let trial: { script: vm.Script; context: vm.Context } | undefined;

/** Throws unless matching all of `text` ends in time. */
export function requireQuickMatch(pattern: RegExp, text: string, machine: Machine, node: ts.Node): void {
  if (text.length < 20 || !MAY_BACKTRACK.test(pattern.source)) return;
  machine.spend(node, 100);
  trial ??= { script: new vm.Script('text.replace(pattern, "")'), context: vm.createContext() };
  Object.assign(trial.context, { text, pattern: new RegExp(pattern) });
  try {
    trial.script.runInContext(trial.context, { timeout: BUDGET.matchSeconds * 1000 });
  } catch {
    throw overBudget(node, `takes more than ${BUDGET.matchSeconds} seconds to match`);
  }
}
