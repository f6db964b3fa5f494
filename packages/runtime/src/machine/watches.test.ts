import { expect, it, onTestFinished, vi } from "vitest";
import { Signal } from "./routines.js";
import { type Topic, Watches } from "./watches.js";

it.each([
  ["sales", "orders", 2],
  ["orders", "sales", 2],
  ["sales", "other", 0],
])("a change to a run of %s wakes those that wait for %s, if that is the same DAG", (changed, dagId, woken) => {
  const watches = new Watches({ formerDags: new Map([["sales", "orders"]]) });
  const topics: Topic[] = [
    { dagId, logicalDate: 1 },
    { dagId, taskId: "load", concerns: () => true },
  ];
  for (const topic of topics)
    watches
      .until(topic, function* () {
        return yield* new Signal().wait();
      })
      .next();
  const raise = vi.spyOn(Signal.prototype, "raise");
  onTestFinished(() => raise.mockRestore());
  watches.runChanged({ run_id: "run", dag_id: changed, logical_date: 1, changed_at: 0 });
  expect(raise).toHaveBeenCalledTimes(woken);
});
