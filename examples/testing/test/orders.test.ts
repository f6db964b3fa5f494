import { context } from "taskflow-ts";
import { runDag } from "taskflow-ts/testing";
import { expect, test, vi } from "vitest";
import { Orders } from "../dags/orders.js";

const fetchOrders = async (region: string) => [{ id: `${region}-1`, cents: 250 }];

test("a task is an ordinary method", () => {
  expect(new Orders().total([[{ id: "a", cents: 5 }], [{ id: "b", cents: 7 }]])).toBe(12);
});

test("a small total is booked without review", async () => {
  const book = vi.fn();
  const run = await runDag(Orders, { params: { regions: ["eu", "us", "jp"] }, stubs: { fetchOrders, book } });
  expect(run.result).toBe(750);
  expect(run.task("review").state).toBe("skipped");
  expect(book).toHaveBeenCalledExactlyOnceWith(750);
});

test("a rejected review books nothing", async () => {
  const run = await runDag(Orders, {
    stubs: { fetchOrders },
    variables: { review_above: 100 },
    approvals: { review: false },
  });
  expect(run.state).toBe("failed");
  expect(run.task("book").state).toBe("upstream_failed");
});

test("a region that fails is retried by itself", async () => {
  const run = await runDag(Orders, {
    stubs: {
      fetchOrders(region) {
        if (region === "us" && context().attempt < 3) throw new Error("The shop is down.");
        return fetchOrders(region);
      },
      book() {},
    },
  });
  expect(run.state).toBe("success");
  expect(run.task("fetchOrders").items.map(({ attempts }) => attempts)).toEqual([1, 3]);
});
