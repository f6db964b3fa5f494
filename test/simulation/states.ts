/** Tasks that keep what they were first given in their instance's state, as a task that copies pages does. */
import type { InstanceId } from "@taskflow/runtime/graph/types";
import type { Database } from "@taskflow/runtime/store/database";
import { type StateStore, stateStore } from "@taskflow/runtime/store/instance-state";
import { valueStore } from "@taskflow/runtime/store/values";
import { idOf } from "./cache.js";
import type { Attempt } from "./invariants.js";
import { KEEPER } from "./project.js";
import type { Repairs } from "./repairs.js";

export const keepsState = ({ plan, task }: Attempt) =>
  task.id === KEEPER || (plan.dag.id === "main" && !task.manifest.options.cache && task.index % 3 === 0);

export class States {
  /** Hears of each attempt that has written a state. */
  onWrite: (attempt: Attempt) => void = () => {};
  readonly #store: StateStore;
  readonly #values: ReturnType<typeof valueStore>;

  constructor(
    db: Database,
    private readonly repairs: Repairs,
  ) {
    this.#store = stateStore(db, (write) => db.transaction(write));
    this.#values = valueStore(db, (write) => db.transaction(write));
  }

  async began(attempt: Attempt, pulled: InstanceId[]) {
    const [kept] = await this.#store.readState(idOf(attempt));
    if (kept) return this.repairs.carry(attempt.name, JSON.parse(kept.value));
    const given = JSON.stringify(this.repairs.givenTo(attempt.name));
    await this.#values.storePulls(idOf(attempt), pulled).catch(() => {});
    // The store refuses the write of an attempt that has been given up.
    await this.#store.writeState(idOf(attempt), "value", "given", given).catch(() => {});
    this.onWrite(attempt);
  }
}
