/** What each wiring function does to the graph. */
import type { Expr } from "../manifest.js";
import type { TaskClass } from "../metadata.js";
import type { Wiring } from "./active.js";
import type { Builder } from "./builder.js";
import { flowProxy } from "./flow-proxy.js";
import { callGroup } from "./groups.js";
import { isList } from "./mapping.js";
import { addApproval, addEmpty, addMatch, addTriggerDag, addWaitFor, givenId } from "./nodes.js";
import { checkOptions } from "./rules.js";
import { GROUP_CALL_RULES } from "./settings.js";
import { describe, MOST_PARTS, TOO_LARGE_VALUE, UNDEFINED } from "./values.js";

export function createWiring(builder: Builder): Wiring {
  const flows = new Map<unknown, object>();
  const derived = (caller: string, expr: Expr): object => builder.reference({ expr, name: `${caller}()` });
  const refuse = (message: string, fix: string): object => {
    builder.report({ code: "invalid-argument", message, fix });
    return derived("unknown", UNDEFINED);
  };
  const lists = (caller: string, values: unknown[]): Expr[] =>
    values.map((value, index) => {
      if (!isList(value))
        refuse(`${caller} takes lists, not ${describe(value)}.`, "Pass arrays, or references to them.");
      return builder.expr(value, `List ${index + 1} of ${caller}`);
    });

  return {
    chain(steps) {
      const filled = steps.map((step) => builder.verticesOf(step)).filter((vertices) => vertices.length > 0);
      for (let index = 1; index < filled.length; index++) builder.connect(filled[index - 1]!, filled[index]!);
    },
    group(id, body, options) {
      if (typeof body !== "function") {
        return refuse(`The body of a group is a function, not ${describe(body)}.`, 'Write group("id", () => { ... }).');
      }
      const { id: _id, ...rules } = GROUP_CALL_RULES;
      const declared = checkOptions(options, rules, builder.report);
      const name = givenId(builder, "group", id).label;
      return callGroup(builder, { name, body: () => body(), declared, source: builder.position() }, [], []);
    },
    use(tasks) {
      if (typeof tasks !== "function")
        return refuse(`use takes a class, not ${describe(tasks)}.`, "Write use(TheClass).");
      if (!flows.has(tasks)) flows.set(tasks, flowProxy(builder, tasks as TaskClass));
      return flows.get(tasks);
    },
    zip: (values) => derived("zip", { kind: "zip", lists: lists("zip", values) }),
    zipLongest: (fill, values) =>
      derived("zipLongest", { kind: "zip", lists: lists("zipLongest", values), fill: builder.expr(fill, "The fill") }),
    concat(values) {
      // A loop that adds one list at a time would otherwise nest as deep as it is long.
      const flat = lists("concat", values).flatMap((list) => (list.kind === "concat" ? list.lists : list));
      if (flat.length <= MOST_PARTS) return derived("concat", { kind: "concat", lists: flat });
      builder.report(TOO_LARGE_VALUE);
      return derived("concat", UNDEFINED);
    },
    entries(record) {
      if (typeof record !== "object" || record === null) {
        return refuse(`entries takes an object, not ${describe(record)}.`, "Pass an object, or a reference to one.");
      }
      return derived("entries", { kind: "entries", of: builder.expr(record, "The argument of entries") });
    },
    empty: (id, options) => addEmpty(builder, id, options),
    match: (on, arms, options) => addMatch(builder, on, arms, options),
    triggerDag: (other, options) => addTriggerDag(builder, other, options),
    waitFor: (other, options) => addWaitFor(builder, other, options),
    approval: (id, options) => addApproval(builder, id, options),
  };
}
