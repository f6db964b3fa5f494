import { setTimeout as sleep } from "node:timers/promises";
import { dag, task, type Flow, type Params } from "taskflow-ts";
import { z } from "zod";

const Size = z.object({ n: z.number(), failing: z.number().default(-1) });

class Items {
  @task()
  list(n: number): number[] {
    return Array.from({ length: n }, (_, index) => index);
  }

  @task()
  count(items: number[]): number {
    return items.length;
  }
}

@dag({ id: "mapped", params: Size })
export class Mapped extends Items {
  @task()
  double({ x, failing }: { x: number; failing: number }): number {
    if (x === failing) throw new Error(`Item ${x} is bad.`);
    return 2 * x;
  }

  flow(this: Flow<Mapped>, { n, failing }: Params<typeof Size>) {
    return this.count(this.double.partial({ failing }).expand({ x: this.list(n) }));
  }
}

@dag({ id: "waits", params: Size })
export class Waits extends Items {
  @task({ isolation: "shared", pool: "waits" })
  wait(x: number): Promise<number> {
    return sleep(1000, x);
  }

  flow(this: Flow<Waits>, { n }: Params<typeof Size>) {
    return this.count(this.wait.expand(this.list(n)));
  }
}
