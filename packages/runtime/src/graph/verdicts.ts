/** Decides whether a node runs in a row, from the tasks that it is linked to. It changes nothing. */
import type { FinalState } from "@taskflow/sdk/states";
import type { Link, Node, TaskNode } from "./layout.js";
import { reach, type TaskPlan } from "./plan.js";
import { ANY_END, type Ends, FAILURE, failsWithAnyUpstream, judge, SKIPPED, stateOf, SUCCESS } from "./rules.js";
import { GOES_ON, STOPS, type Tables, WHOLE } from "./tables.js";
import type { Ending, InstanceId, StoredValue } from "./types.js";
import type { Values } from "./values.js";

/** What a mapped task or group with no items amounts to. It has no instance to record that. */
export const NO_ITEMS: Ending = { state: "success" };

type Cause = InstanceId & { state: FinalState };

export class Verdicts {
  private causes: Map<string, Cause> | undefined;
  private followed: Map<TaskNode, Map<StoredValue, Set<TaskPlan>>> | undefined;

  constructor(
    private readonly tables: Tables,
    private readonly values: Values,
  ) {}

  /**
   * For a task whose holds have ended. `block` is why the group around it has no list. In order of precedence: a
   * branch, short-circuit or match that rules it out; any failure; any skip.
   */
  task(node: TaskNode, row: number, block: Ending | undefined): Ending | "run" | "wait" {
    const upstreams = this.tables.upstreams(node, row);
    const verdict = judge(node.rule, upstreams);
    let otherwise: Ending | "run" = block ?? "run";
    if (node.holds.length > 0 || block) {
      const choice = this.choice(node, row, block === NO_ITEMS);
      if (choice) return choice;
      const setup = this.setup(node, row);
      const source = this.source(node, row) ?? block;
      if (setup?.state === "upstream_failed") return setup;
      if (source?.state === "upstream_failed") return source;
      const mayFail = verdict === "wait" || (verdict !== "run" && verdict.state === "upstream_failed");
      if (setup && !(mayFail && failsWithAnyUpstream(node.rule))) return setup;
      otherwise = source ?? "run";
    }
    if (verdict === "wait") return verdict;
    if (verdict === "run") return otherwise;
    const { rule } = node;
    const links = node.upstream.filter((link) => rule !== "all_done_setup_success" || isSetup(link));
    const cause = this.cause(links, row, verdict.because);
    return { state: verdict.state, reason: { type: "trigger_rule", rule, ...(cause && { cause }) } };
  }

  /** Why a mapped group whose holds have ended can have no list, if that is so. */
  group(node: Node, row: number): Ending | undefined {
    return this.choice(node, row, false) ?? this.source(node, row);
  }

  /** The first instance of a task, in or below a row, that ended in one of these ways. */
  find(node: TaskNode, depth: number, row: number, ends: Ends): Cause {
    const status = this.tables.status(node, depth, row);
    const level = node.home.path[depth]!;
    if (status & WHOLE) {
      return { taskId: node.task.id, mapIndex: this.tables.mapIndex(level, row), state: stateOf(status & ends) };
    }
    // Every item of a group downstream may ask, and must not search each time.
    const key = `${node.task.index} ${depth} ${row} ${ends}`;
    let cause = this.causes?.get(key);
    if (!cause) {
      let child = this.tables.first(node.home.path[depth + 1]!, row);
      while (!(this.tables.status(node, depth + 1, child) & ends)) child++;
      (this.causes ??= new Map()).set(key, (cause = this.find(node, depth + 1, child, ends)));
    }
    return cause;
  }

  /** How a node ends if a `match`, a branch or a short-circuit rules it out. */
  choice({ holds }: Node, row: number, noItems: boolean): Ending | undefined {
    // The arms come first, so that a task in an unchosen arm is absent whatever else skips it.
    let undecided: Link | undefined;
    for (const link of holds) {
      if (link.kind !== "arm") continue;
      const { from, depth } = link;
      if (!(this.status(link, row) & SUCCESS)) undecided ??= link;
      else if (noItems && depth === link.to.scope.depth) continue;
      else if (this.tables.value(from, this.rowOf(link, row)) !== link.key) return this.ruledOut(link, row);
    }
    for (const link of holds) {
      if (link.kind === "shortCircuit" && (this.status(link, row) & (STOPS | GOES_ON)) === STOPS) {
        return this.ruledOut(link, row);
      }
      if (link.kind === "branch" && !this.follows(link, this.rowOf(link, row))) return this.ruledOut(link, row);
    }
    return undecided && this.passOn([undecided], row, ANY_END);
  }

  private ruledOut(link: Link, row: number): Ending {
    const by = { taskId: link.from.task.id, mapIndex: this.tables.mapIndex(link.from.scope, this.rowOf(link, row)) };
    return { state: "skipped", reason: { type: link.kind === "shortCircuit" ? "short_circuit" : "not_chosen", by } };
  }

  /** A branch that did not succeed chose nothing, and leaves its children to their rules. A mapped one needs one vote. */
  private follows({ from, to }: Link, row: number): boolean {
    const first = from.own ? this.tables.first(from.own, row) : row;
    const count = from.own ? this.tables.length(from.own, row) : 1;
    let refused = false;
    for (let at = first; at < first + count; at++) {
      const choice = this.tables.value(from, at);
      if (choice === undefined) continue;
      if (this.chosenBy(from, choice).has(to.task!)) return true;
      refused = true;
    }
    return !refused;
  }

  /** The children that a branch named, and those that are also downstream of one of them. */
  private chosenBy(branch: TaskNode, choice: StoredValue): Set<TaskPlan> {
    this.followed ??= new Map();
    let known = this.followed.get(branch);
    if (!known) this.followed.set(branch, (known = new Map()));
    let chosen = known.get(choice);
    if (!chosen) {
      const ids = new Set([this.values.read(choice)].flat());
      const last = branch.task.downstream.at(-1)!.index;
      const within = (task: TaskPlan): boolean => task.index <= last;
      const named = [...reach([branch.task], "downstream", within)].filter((task) => ids.has(task.id));
      known.set(choice, (chosen = new Set([...named, ...reach(named, "downstream", within)])));
    }
    return chosen;
  }

  private setup({ holds }: Node, row: number): Ending | undefined {
    const setups = holds.filter((link) => link.kind === "setup");
    const cause = this.cause(setups, row, FAILURE) ?? this.cause(setups, row, SKIPPED);
    return cause && { state: stateAfter(cause), reason: { type: "setup", cause } };
  }

  /** A source with some failed items still has a list. One that failed or was skipped as a whole has none. */
  source({ holds }: Node, row: number): Ending | undefined {
    const sources = holds.filter((link) => link.kind === "source" && this.status(link, row) & WHOLE);
    return this.passOn(sources, row, SKIPPED);
  }

  /** Ends as the default rule would after these links. */
  private passOn(links: readonly Link[], row: number, skips: Ends): Ending | undefined {
    const cause = this.cause(links, row, FAILURE) ?? this.cause(links, row, skips);
    return cause && { state: stateAfter(cause), reason: { type: "trigger_rule", rule: "all_success", cause } };
  }

  private cause(links: readonly Link[], row: number, ends: Ends): Cause | undefined {
    const link = links.find((candidate) => this.status(candidate, row) & ends);
    return link && this.find(link.from, link.depth, this.rowOf(link, row), ends);
  }

  private status(link: Link, row: number): number {
    return this.tables.status(link.from, link.depth, this.rowOf(link, row));
  }

  private rowOf({ to, depth }: Link, row: number): number {
    return this.tables.ancestor(to.scope, row, depth);
  }
}

function stateAfter({ state }: Cause): FinalState {
  return state === "skipped" ? state : "upstream_failed";
}

export function isSetup({ from }: Link): boolean {
  return from.task.manifest.role === "setup";
}
