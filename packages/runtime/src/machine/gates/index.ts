import type { Ending } from "../../graph/types.js";
import type { ReadyRange } from "../dispatch/range.js";
import type { RoutineGroup, Routine } from "../routines.js";
import type { Instance } from "../run/instance.js";
import type { Watches } from "../watches.js";
import { dependsOnPast } from "./depends-on-past.js";
import type { Gate, GateContext } from "./gate.js";
import { instancePolicy } from "./instance-policy.js";
import { keys } from "./keys.js";

/** A range passes these in order. */
const GATES: readonly Gate[] = [dependsOnPast, keys, instancePolicy];

/** Takes one execution's ranges through the gates. */
export class Gates {
  constructor(
    private readonly routines: RoutineGroup,
    private readonly watches: Watches,
    private readonly exits: { passed(range: ReadyRange): void; ended(instance: Instance, ending: Ending): void },
  ) {}

  enter(range: ReadyRange, from: number = 0): void {
    for (let position = from; position < GATES.length; position++) {
      if (GATES[position]!.applies(range)) return void this.routines.start(this.#check(range, position));
    }
    this.exits.passed(range);
  }

  *#check(range: ReadyRange, position: number): Routine {
    const context: GateContext = { watches: this.watches, showReason: (reason) => (range.holder = { reason }) };
    while (range.count > 0) {
      const verdicts = yield* GATES[position]!.check(range, context);
      if (range.count === 0) return;
      if (verdicts === "pass") return this.enter(range, position + 1);
      for (const verdict of verdicts) {
        const instance = range.takeFirst();
        if ("ending" in verdict) this.exits.ended(instance, verdict.ending);
        else this.enter(Object.assign(range.forInstance(instance), verdict), position + 1);
      }
    }
  }
}
