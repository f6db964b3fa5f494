// Chains of twenty tasks that each wait 5 ms. Those of `logging` also log a line.
import { setTimeout as sleep } from "node:timers/promises";
import { dag, task, type Flow } from "taskflow-ts";

export const chains = ["silent", "logging"].map((id) => {
  @dag({ id, defaults: { isolation: "shared" } })
  class Chain {
    @task()
    async step(x: number, logs: boolean): Promise<number> {
      if (logs) console.log(`Step ${x}`);
      await sleep(5);
      return x + 1;
    }

    flow(this: Flow<Chain>) {
      let x = this.step(0, id === "logging");
      for (let hop = 1; hop < 20; hop++) x = this.step(x, id === "logging");
      return x;
    }
  }
  return Chain;
});
