import { dag, task, type Flow, type Params, type TaskOptions } from "taskflow-ts";
import { Items, Size } from "./items.js";

/** A DAG that maps one task over 0..n-1. */
export function each(id: string, options: TaskOptions, work: (x: number) => unknown) {
  @dag({ id, params: Size })
  class Each extends Items {
    @task(options)
    async item(x: number): Promise<number> {
      await work(x);
      return x;
    }

    flow(this: Flow<Each>, { n }: Params<typeof Size>) {
      return this.count(this.item.expand(this.list(n)));
    }
  }
  return Each;
}
