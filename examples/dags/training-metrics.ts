// Pools and XCom. training_pool has 2 slots: readCustomers takes both, so readOrders never runs beside it.
//   taskflow run training_metrics
import { setTimeout as sleep } from "node:timers/promises";
import { context, dag, type Flow, task } from "taskflow-ts";

interface Customer {
  id: number;
}

interface Order {
  customerId: number;
  amount: number;
}

interface Metrics {
  customers: number;
  orders: number;
  revenue: number;
}

/** Stands in for a slow query. */
async function query<Row>(count: number, row: (index: number) => Row): Promise<Row[]> {
  const { log, signal } = context();
  log.info("Querying.");
  await sleep(200, undefined, { signal });
  log.info(`Got ${count} rows.`);
  return Array.from({ length: count }, (_, index) => row(index));
}

@dag({ id: "training_metrics", description: "Two reads share a pool, and pass their rows on" })
export class TrainingMetrics {
  @task({ pool: "training_pool", poolSlots: 2 })
  readCustomers(): Promise<Customer[]> {
    return query(20, (id) => ({ id }));
  }

  @task({ pool: "training_pool" })
  readOrders(): Promise<Order[]> {
    return query(30, (index) => ({ customerId: index % 20, amount: 10 + index }));
  }

  @task()
  calculateMetrics(customers: Customer[], orders: Order[]): Metrics {
    const revenue = orders.reduce((total, { amount }) => total + amount, 0);
    return { customers: customers.length, orders: orders.length, revenue };
  }

  @task()
  logMetrics({ customers, orders }: Metrics): void {
    context().log.info(`customers=${customers}, orders=${orders}`);
  }

  flow(this: Flow<TrainingMetrics>) {
    const metrics = this.calculateMetrics(this.readCustomers(), this.readOrders());
    this.logMetrics(metrics);
    return metrics;
  }
}
