// Shapes of graphs, and ways to wait.
import { chain, context, dag, match, notYet, task, taskGroup, triggerDag } from "taskflow-ts";
import type { Flow, Params, XComArg } from "taskflow-ts";
import { Items, Size } from "../items.js";

class Steps extends Items {
  @task()
  step(x: number): number {
    return x;
  }
}

@dag({ id: "nested", params: Size })
export class Nested extends Steps {
  @task()
  total(counts: number[]): number {
    return counts.reduce((sum, count) => sum + count, 0) / 10;
  }

  @taskGroup()
  book(this: Flow<Nested>, _book: XComArg<number>) {
    return this.count(this.step.expand(this.list(10)));
  }

  flow(this: Flow<Nested>, { n }: Params<typeof Size>) {
    return this.total(this.book.expand(this.list(n)));
  }
}

@dag({ id: "branches", params: Size })
export class Branches extends Steps {
  @task()
  parity(x: number): "even" | "odd" {
    return x % 2 === 0 ? "even" : "odd";
  }

  @taskGroup()
  route(this: Flow<Branches>, x: XComArg<number>) {
    return match(this.parity(x), { even: () => this.step(x), odd: () => this.step(0) });
  }

  flow(this: Flow<Branches>, { n }: Params<typeof Size>) {
    return this.count(this.route.expand(this.list(n)));
  }
}

@dag({ id: "contended", params: Size, defaults: { pool: "narrow" } })
export class Contended extends Steps {
  flow(this: Flow<Contended>, { n }: Params<typeof Size>) {
    const items = this.list(n);
    const light = this.step.override({ priority: 1 }).expand(items);
    const heavy = this.step.override({ poolSlots: 2 }).expand(items);
    const count = this.count(light);
    chain(heavy, count);
    return count;
  }
}

@dag({ id: "sensors", params: Size })
export class Sensors extends Items {
  @task()
  async poke(x: number): Promise<number> {
    const { logicalDate } = context();
    return Date.now() > logicalDate.getTime() + 500 ? x : notYet({ every: "500ms" });
  }

  flow(this: Flow<Sensors>, { n }: Params<typeof Size>) {
    return this.count(this.poke.expand(this.list(n)));
  }
}

@dag({ id: "daily", schedule: "@daily", startDate: "2000-01-01" })
export class Daily extends Steps {
  flow(this: Flow<Daily>) {
    return this.step(this.step(this.step(1)));
  }
}

@dag({ id: "in_order", schedule: "@daily", startDate: "2000-01-01", defaults: { dependsOnPast: true } })
export class InOrder extends Daily {}

@dag({ id: "triggers", params: Size })
export class Triggers extends Steps {
  @taskGroup()
  child(this: Flow<Triggers>, x: XComArg<number>) {
    const done = this.step(x);
    chain(triggerDag(Daily, { wait: true }), done);
    return done;
  }

  flow(this: Flow<Triggers>, { n }: Params<typeof Size>) {
    return this.count(this.child.expand(this.list(n)));
  }
}
