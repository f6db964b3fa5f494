import { approval, chain, context, dag, match, task, variable, type Flow, type Params } from "taskflow-ts";
import { http } from "taskflow-ts/operators";
import { z } from "zod";

const OrderParams = z.object({ regions: z.array(z.string()).default(["eu", "us"]) });
const Order = z.object({ id: z.string(), cents: z.int() });
type Order = z.infer<typeof Order>;

/** Adds up each region's orders and books the total. A large total needs a person's approval. */
@dag({ id: "orders", schedule: "@daily", params: OrderParams })
export class Orders {
  @task({ retries: 3, retryDelay: "10m" })
  fetchOrders(region: string): Promise<Order[]> {
    const day = context().dataInterval.start.toISOString().slice(0, 10);
    return http({ connection: "shop", path: "/orders", query: { region, day }, response: z.array(Order) });
  }

  @task()
  total(regions: Order[][]): number {
    return regions.flat().reduce((cents, order) => cents + order.cents, 0);
  }

  @task()
  async needsReview(cents: number): Promise<boolean> {
    return cents > (await variable.get("review_above", z.number().default(1_000_000)));
  }

  @task()
  async book(cents: number): Promise<void> {
    await http({ connection: "ledger", method: "POST", path: "/entries", json: { cents } });
  }

  flow(this: Flow<Orders>, params: Params<typeof OrderParams>) {
    const cents = this.total(this.fetchOrders.expand(params.regions));
    const reviewed = match(this.needsReview(cents), {
      true: () => approval("review", { prompt: "Book today's orders?" }),
      false: () => undefined,
    });
    chain(reviewed, this.book(cents));
    return cents;
  }
}
