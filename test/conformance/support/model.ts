/**
 * The semantics of a run, written for clarity and sharing no code with the core. It takes the tasks one at a time,
 * each after all its upstreams have ended, and recomputes everything from the list of finished instances.
 */
import { decode } from "@taskflow/sdk/codec";
import type { DagManifest, Expr, TaskManifest } from "@taskflow/sdk/manifest";
import type { FinalState, MapIndex, TriggerRule } from "@taskflow/sdk/states";

/** How an instance's code ends, after any retries. */
export type Behaviour = (
  task: TaskManifest,
  mapIndex: MapIndex,
  args: unknown[],
) => { state: FinalState; value?: unknown };

export interface Ended {
  taskId: string;
  mapIndex: MapIndex;
  state: FinalState;
  /** Present if its code ran. */
  args?: unknown[] | undefined;
}

export interface RunOutcome {
  state: string;
  instances: Ended[];
  result?: unknown;
}

/** The index of the stand-in for a map that has no items. */
const NONE = -1;
type End = FinalState | "absent" | "no_items";

interface Scope {
  index: number[];
  levels: string[];
  items: Record<string, unknown>;
  /** Why it is a stand-in. */
  block?: End | undefined;
}

interface Instance {
  index: number[];
  end: End;
  value?: unknown;
  args?: unknown[];
}

export function runModel(dag: DagManifest, params: unknown, behave: Behaviour): RunOutcome {
  const tasks = new Map(dag.tasks.map((task) => [task.id, task]));
  const finished = new Map<string, Instance[]>();
  const root: Scope = { index: [], levels: [], items: {} };

  function groupsAround(id: string | undefined): string[] {
    const group = dag.groups.find((each) => each.id === id);
    return group ? [...groupsAround(group.parent), ...(group.map ? [group.id] : [])] : [];
  }
  const levelsOf = (task: TaskManifest) => [...groupsAround(task.group), ...(task.map ? [task.id] : [])];
  const shared = (levels: string[], scope: Scope) => levels.filter((id) => scope.levels.includes(id)).length;

  const ancestors = new Map<string, Set<string>>();
  for (const { id, upstream } of dag.tasks)
    ancestors.set(id, new Set(upstream.flatMap((up) => [up, ...ancestors.get(up)!])));
  const precedes = (a: string, b: string) => ancestors.get(b)!.has(a);

  /** The instances of a task in the same items as the scope. */
  function visible(id: string, scope: Scope): Instance[] {
    const prefix = scope.index.slice(0, shared(levelsOf(tasks.get(id)!), scope));
    return finished.get(id)!.filter(({ index }) => prefix.every((at, depth) => index[depth] === at));
  }

  function nest(instances: Instance[], depth: number): unknown {
    if (instances[0]!.index.length === depth) return instances[0]!.value;
    const indexes = [...new Set(instances.map(({ index }) => index[depth]))].filter((at) => at !== NONE);
    return indexes.map((at) =>
      nest(
        instances.filter(({ index }) => index[depth] === at),
        depth + 1,
      ),
    );
  }

  function evaluate(expr: Expr, scope: Scope): unknown {
    const value = (part: Expr) => evaluate(part, scope);
    const list = (part: Expr) => asList(value(part));
    switch (expr.kind) {
      case "value":
        return decode(expr.value);
      case "params":
        return params;
      case "item":
        return scope.items[expr.of];
      case "result":
        return nest(visible(expr.task, scope), shared(levelsOf(tasks.get(expr.task)!), scope));
      case "field":
        return (value(expr.of) as Record<string, unknown> | undefined)?.[expr.key];
      case "array":
        return expr.items.map(value);
      case "object":
        return Object.fromEntries(expr.fields.map(([key, field]) => [key, value(field)]));
      case "merge":
        return { ...asRecord(value(expr.fixed)), ...asRecord(value(expr.item)) };
      case "entries":
        return Object.entries(asRecord(value(expr.of)));
      case "concat":
        return expr.lists.flatMap(list);
      case "zip": {
        const lists = expr.lists.map(list);
        const length = Math[expr.fill ? "max" : "min"](...lists.map((each) => each.length));
        return Array.from({ length }, (_, at) =>
          lists.map((each) => (at < each.length ? each[at] : value(expr.fill!))),
        );
      }
      case "product":
        return expr.lists
          .map(([key, each]) => [key, list(each)] as const)
          .reduce<object[]>(
            (all, [key, items]) => all.flatMap((one) => items.map((item) => ({ ...one, [key]: item }))),
            [{}],
          );
      case "collect": {
        const outer = scopesOf(groupsAround(expr.group).slice(0, -1));
        const parent = outer.find(({ index }) => index.every((at, depth) => scope.index[depth] === at))!;
        return expandGroup(expr.group, parent)
          .filter(({ block }) => !block)
          .map((item) => evaluate(expr.each, item));
      }
      case "match": {
        const arm = expr.arms.find(([key]) => key === visible(expr.task, scope)[0]!.value);
        return arm && value(arm[1]);
      }
    }
  }

  /** How the sources of a list rule it out: only one that ended as a whole, without items of its own, does. */
  function sourceEnd(map: Expr, scope: Scope): End | undefined {
    const ids = [...JSON.stringify(map).matchAll(/"task":"([^"]+)"/g)].map((found) => found[1]!);
    const whole = ids.flatMap((id) => {
      const depth = shared(levelsOf(tasks.get(id)!), scope);
      return visible(id, scope).filter(({ index }) => index.slice(depth).every((at) => at === NONE));
    });
    return passOn(whole);
  }

  function expand(id: string, map: Expr, scope: Scope, refusal: End | undefined, always = false): Scope[] {
    const inner = (at: number, item: unknown, block?: End): Scope => ({
      index: [...scope.index, at],
      levels: [...scope.levels, id],
      items: { ...scope.items, [id]: item },
      block,
    });
    if (refusal && !always) return [inner(NONE, undefined, refusal)];
    try {
      const items = asList(evaluate(map, scope));
      return items.length > 0
        ? items.map((item, at) => inner(at, item, refusal))
        : [inner(NONE, undefined, refusal ?? "no_items")];
    } catch {
      return [inner(NONE, undefined, refusal ?? "failed")];
    }
  }

  function expandGroup(id: string, scope: Scope): Scope[] {
    const { map } = dag.groups.find((group) => group.id === id)!;
    const member = dag.tasks.find((task) => levelsOf(task).includes(id))!;
    const outside = (match: TaskManifest) => !levelsOf(match).includes(id);
    return expand(id, map!, scope, scope.block ?? armEnd(member, scope, outside) ?? sourceEnd(map!, scope));
  }

  function scopesOf(groups: string[]): Scope[] {
    return groups.reduce((scopes, id) => scopes.flatMap((scope) => expandGroup(id, scope)), [root]);
  }

  function armEnd(task: TaskManifest, scope: Scope, counts = (_match: TaskManifest) => true): End | undefined {
    const ends = dag.tasks.flatMap((match): End[] => {
      const arm = match.kind === "match" && counts(match) && match.arms.find(([, ids]) => ids.includes(task.id));
      if (!arm) return [];
      const { end, value } = visible(match.id, scope)[0]!;
      if (end === "no_items") return [];
      return end !== "success" ? [isFailure(end) ? "upstream_failed" : "skipped"] : value === arm[0] ? [] : ["absent"];
    });
    return (["absent", "upstream_failed", "skipped"] as const).find((end) => ends.includes(end));
  }

  function ruledOut(task: TaskManifest, scope: Scope): boolean {
    return dag.tasks.some((gate) => {
      if (gate.kind !== "branch" && gate.kind !== "shortCircuit") return false;
      const direct = task.upstream.includes(gate.id);
      if (!precedes(gate.id, task.id) || groupsAround(gate.group).some((id) => !scope.levels.includes(id)))
        return false;
      const choices = visible(gate.id, scope)
        .filter(({ end }) => end === "success")
        .map(({ value }) => value);
      if (choices.length === 0) return false;
      if (gate.kind === "shortCircuit") {
        return task.role !== "teardown" && (direct || gate.ignoreTriggerRules) && !choices.some(Boolean);
      }
      const spared = task.role === "teardown" && task.upstream.some((id) => tasks.get(id)!.role === "setup");
      const followed = (choices.flatMap((choice) => choice ?? []) as string[]).some(
        (id) => id === task.id || (precedes(gate.id, id) && precedes(id, task.id)),
      );
      return direct && !spared && !followed;
    });
  }

  function setupEnd(task: TaskManifest, scope: Scope): End | undefined {
    if (task.role === "teardown" || task.options.triggerRule === "always") return undefined;
    const setups = dag.tasks.filter((setup) => {
      if (setup.role !== "setup" || !precedes(setup.id, task.id) || task.upstream.includes(setup.id)) return false;
      const teardowns = dag.tasks.filter((each) => each.role === "teardown" && each.upstream.includes(setup.id));
      return teardowns.length === 0 || teardowns.some((teardown) => precedes(task.id, teardown.id));
    });
    return passOn(setups.flatMap(({ id }) => visible(id, scope)));
  }

  /** How a task ends without running, if it does. */
  function refusal(task: TaskManifest, scope: Scope): End | undefined {
    const arm = armEnd(task, scope);
    if (arm === "absent") return arm;
    if (ruledOut(task, scope)) return "skipped";
    if (arm) return arm;
    const rule = task.options.triggerRule ?? "all_success";
    const ends = (ids: string[]) => ids.flatMap((id) => visible(id, scope)).map(({ end }) => end);
    const setups = ends(task.upstream.filter((id) => tasks.get(id)!.role === "setup"));
    const byRule = task.upstream.length === 0 ? undefined : applyRule(rule, ends(task.upstream), setups);
    const setup = setupEnd(task, scope);
    const source = (task.map && sourceEnd(task.map, scope)) ?? scope.block;
    if (setup === "upstream_failed" || source === "upstream_failed") return "upstream_failed";
    const strict = rule === "all_success" || rule.startsWith("none_failed");
    if (setup) return strict && byRule === "upstream_failed" ? byRule : setup;
    return byRule ?? source;
  }

  function execute(task: TaskManifest, scope: Scope, end: End | undefined): Instance {
    const { index } = scope;
    if (end) return { index, end };
    let args: unknown[];
    try {
      args = task.args.map((arg) => evaluate(arg, scope));
    } catch {
      return { index, end: "failed" };
    }
    if (task.kind === "empty") return { index, end: "success" };
    if (task.kind === "match") {
      const value = String(args[0]);
      return typeof args[0] !== "object" && task.arms.some(([key]) => key === value)
        ? { index, end: "success", value }
        : { index, end: "failed" };
    }
    const { state, value } = behave(task, index, args);
    return { index, end: state, value: state === "success" ? value : undefined, args };
  }

  for (const task of dag.tasks) {
    const instances = scopesOf(groupsAround(task.group)).flatMap((scope) => {
      const end = refusal(task, scope);
      if (!task.map) return execute(task, scope, end);
      const literal = !scope.block && !/"kind":"(result|item|collect|match)"/.test(JSON.stringify(task.map));
      return expand(task.id, task.map, scope, end, literal).map((item) => execute(task, item, item.block));
    });
    finished.set(task.id, instances);
  }

  const instances = [...finished].flatMap(([taskId, all]) =>
    all.flatMap(({ index, end, args }): Ended[] => {
      if (end === "no_items") return [];
      return [{ taskId, mapIndex: index.filter((at) => at !== NONE), state: end === "absent" ? "skipped" : end, args }];
    }),
  );
  const failed = instances.some(({ taskId, state }) => isFailure(state) && !tasks.get(taskId)!.options.allowFailure);
  return {
    state: failed ? "failed" : "success",
    instances,
    result: failed ? undefined : dag.result && evaluate(dag.result, root),
  };
}

/** Airflow's rules over upstreams that have all ended. `undefined` means that the task runs. */
function applyRule(rule: TriggerRule, all: End[], setups: End[]): End | undefined {
  const present = all.filter((end) => end !== "absent").map((end) => (end === "no_items" ? "success" : end));
  const ends = present.length > 0 ? present : ["success" as const];
  const count = (state: End) => ends.filter((end) => end === state).length;
  const [success, skipped, failures] = [count("success"), count("skipped"), ends.filter(isFailure).length];
  const skipIf = (condition: unknown) => (condition ? "skipped" : undefined);
  switch (rule) {
    case "all_success":
      return failures ? "upstream_failed" : skipIf(skipped);
    case "none_failed":
      return failures ? "upstream_failed" : undefined;
    case "none_failed_min_one_success":
      return failures ? "upstream_failed" : skipIf(!success);
    case "all_failed":
      return skipIf(success + skipped);
    case "all_skipped":
      return skipIf(success + failures);
    case "none_skipped":
      return skipIf(skipped);
    case "all_done_min_one_success":
      return skipIf(skipped) ?? (success ? undefined : "upstream_failed");
    case "all_done_setup_success":
      if (setups.length === 0 || setups.includes("success") || setups.includes("no_items")) return undefined;
      return setups.some(isFailure) ? "upstream_failed" : "skipped";
    case "one_success":
      return success ? undefined : failures ? "upstream_failed" : "skipped";
    case "one_failed":
      return skipIf(!failures);
    case "one_done":
      return skipIf(!success && !count("failed"));
    case "all_done":
    case "always":
      return undefined;
  }
}

function passOn(instances: Instance[]): End | undefined {
  if (instances.some(({ end }) => isFailure(end))) return "upstream_failed";
  return instances.some(({ end }) => end === "skipped") ? "skipped" : undefined;
}

const isFailure = (end: End) => end === "failed" || end === "upstream_failed";

function asList(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw new Error("not a list");
  return value;
}

function asRecord(value: unknown): object {
  if (typeof value !== "object" || !value || Array.isArray(value)) throw new Error("not an object");
  return value;
}
