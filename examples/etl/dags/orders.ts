import { mkdir, writeFile } from "node:fs/promises";
import { chain, context, dag, task, type Flow } from "taskflow-ts";
import { bash, http, sql, template } from "taskflow-ts/operators";
import { z } from "zod";

const OrderParams = z.object({ day: z.iso.date().default("2024-03-01") });
const Order = z.object({
  id: z.int(),
  customer: z.string(),
  items: z.array(z.object({ price: z.number(), count: z.int() })),
});
const Total = z.object({ shop: z.string(), orders: z.int(), cents: z.int() });

interface Row {
  id: number;
  shop: string;
  customer: string;
  cents: number;
}

@dag({ id: "orders", params: OrderParams, defaults: { email: "data-team@example.com", emailOnRetry: false } })
export class Orders {
  @task()
  listShops() {
    return http({ connection: "shop", path: "/shops", response: z.array(z.string()) });
  }

  @task({ pool: "shop", retries: 1, retryDelay: "500ms" })
  async transform(shop: string): Promise<Row[]> {
    const orders = await http({
      connection: "shop",
      path: template("/shops/{{ shop }}/orders", { shop }),
      query: { day: template("{{ params.day }}") },
      response: z.array(Order),
    });
    return orders.map(({ id, customer, items }) => {
      const cents = items.reduce((sum, { price, count }) => sum + Math.round(price * 100) * count, 0);
      return { id, shop, customer, cents };
    });
  }

  /** Replaces the day's rows in one transaction, so a second run changes nothing. */
  @task()
  load(shops: Row[][]) {
    const { day } = context(OrderParams).params;
    const rows = shops.flat().map(({ id, shop, customer, cents }) => [id, day, shop, customer, cents]);
    return sql("warehouse").transaction(async (tx) => {
      await tx`CREATE TABLE IF NOT EXISTS orders (id INTEGER, day TEXT, shop TEXT, customer TEXT, cents INTEGER)`;
      await tx`DELETE FROM orders WHERE day = ${day}`;
      return rows.length === 0 ? 0 : tx.run`INSERT INTO orders VALUES ${rows}`;
    });
  }

  @task()
  async report() {
    const totals = await sql("warehouse").rows(Total)(template.file("sql/totals.sql"));
    const file = `out/totals ${context(OrderParams).params.day}.json`;
    await mkdir("out", { recursive: true });
    await writeFile(file, JSON.stringify(totals, null, 2));
    return file;
  }

  @task()
  compress(file: string) {
    return bash`gzip -f ${file} && ls ${file}.gz`;
  }

  flow(this: Flow<Orders>) {
    const loaded = this.load(this.transform.expand(this.listShops()));
    const report = this.report();
    chain(loaded, report);
    return { loaded, archive: this.compress(report) };
  }
}
