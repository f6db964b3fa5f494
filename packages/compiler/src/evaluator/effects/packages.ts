/** Calls of a package's functions, as the analysis sees them. */
import type { ts } from "ts-morph";
import { initializesLazily } from "../memos.js";
import { Analysis, TooLarge } from "./analysis.js";
import { invoke } from "./invoke.js";
import { union, type Objects } from "./sets.js";

/** How much work the analysis of one function may do. */
const WORK_FOR_FUNCTION = 50_000;

/** What each function does when it is given nothing of the project's. */
const EFFECTS = new WeakMap<object, Analysis>();

/**
 * The function counts as unknown code, which may change all that it is given. What it does to the package's own state,
 * as `uniqueId()` does, is worked out once for each function, since a package's code is large.
 */
export function callPackage(analysis: Analysis, fn: object, self: Objects, given: Objects, node: ts.Node): Objects {
  const { heap } = analysis.machine;
  analysis.escape(union(self, given), node);
  if (!analysis.wary) return [analysis.opaque];
  const { writes, assignments } = EFFECTS.get(fn) ?? effectsOf(fn, self, analysis);
  for (const write of writes)
    if (!write.isGuess && heap.isSettled(write.target)) analysis.writes.push({ ...write, node });
  for (const [binding, site] of assignments) if (!initializesLazily(site)) analysis.assign(binding, node);
  return [analysis.opaque];
}

function effectsOf(fn: object, self: Objects, { machine, opaque }: Analysis): Analysis {
  const analysis = new Analysis(machine, true, opaque, WORK_FOR_FUNCTION);
  analysis.entersPackages = true;
  const own = self.filter((each) => machine.heap.packages.owners.has(each));
  try {
    analysis.complete(() => invoke(analysis, fn, own, {}));
  } catch (error) {
    // What it has found by then is taken to be all.
    if (!(error instanceof TooLarge)) throw error;
  }
  EFFECTS.set(fn, analysis);
  return analysis;
}
