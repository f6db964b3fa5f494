// The workloads that every peer also runs.
import { dag, task, type Flow, type Params } from "taskflow-ts";
import { z } from "zod";

function chainOf(length: number) {
  @dag({ id: `chain_${length}` })
  class Chain {
    @task()
    increment(x: number): number {
      return x + 1;
    }

    flow(this: Flow<Chain>) {
      let x = this.increment(0);
      for (let hop = 1; hop < length; hop++) x = this.increment(x);
      return x;
    }
  }
  return Chain;
}

export const chains = [10, 100, 1000].map(chainOf);

const Size = z.object({ n: z.number() });

@dag({ id: "fanout", params: Size })
export class Fanout {
  @task()
  list(n: number): number[] {
    return Array.from({ length: n }, (_, index) => index);
  }

  @task()
  double(x: number): number {
    return 2 * x;
  }

  @task()
  total(xs: number[]): number {
    return xs.reduce((sum, x) => sum + x, 0);
  }

  flow(this: Flow<Fanout>, params: Params<typeof Size>) {
    return this.total(this.double.expand(this.list(params.n)));
  }
}

const Input = z.object({ x: z.number() });

@dag({ id: "etl", params: Input })
export class Etl {
  @task()
  extract(x: number): number {
    return x;
  }

  @task()
  transform(x: number): number {
    return 2 * x;
  }

  @task()
  load(x: number): number {
    return x + 1;
  }

  flow(this: Flow<Etl>, params: Params<typeof Input>) {
    return this.load(this.transform(this.extract(params.x)));
  }
}
