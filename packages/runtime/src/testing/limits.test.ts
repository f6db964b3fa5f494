import {
  chain,
  context,
  dag,
  fail,
  type Flow,
  group,
  task,
  taskGroup,
  type XComArg,
} from "@taskflow/sdk/entries/index";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { runDag } from "./run-dag.js";

test("a rate counts retries, and its waits take no real time", async () => {
  @dag()
  class Calls {
    @task({ pool: "api", retries: 1, retryDelay: 0 })
    call(n: number) {
      if (n < 2 && context().attempt === 1) throw new Error("Busy.");
    }
    flow(this: Flow<Calls>) {
      this.call.expand([0, 1, 2, 3, 4]);
    }
  }
  const run = await runDag(Calls, { config: { pools: { api: { slots: 8, rate: { limit: 2, per: "1h" } } } } });
  expect([run.state, Math.floor(run.duration / 3_600_000)]).toEqual(["success", 3]);
});

test("a hit in the cache does not count against a rate", async () => {
  @dag()
  class Calls {
    @task({ pool: "api", cache: "7d" })
    call(n: number) {
      return n;
    }
    flow(this: Flow<Calls>) {
      this.call.expand([0, 1, 2]);
    }
  }
  const config = { pools: { api: { slots: 8, rate: { limit: 1, per: "1h" } } } } as const;
  const first = await runDag(Calls, { config });
  const second = await runDag(Calls, { config, cacheFrom: first });
  expect([first, second].map(({ duration }) => Math.floor(duration / 3_600_000))).toEqual([2, 0]);
});

test("a busy key holds up no other, and an instance without a key fails alone", async () => {
  const order: unknown[] = [];
  const pad = "x".repeat(200_000);
  @dag()
  class Tenants {
    @task() list() {
      return [...Array.from({ length: 5 }, () => ({ tenant: "busy" })), { tenant: 7 }, {}];
    }
    @task() large() {
      return { tenant: "large", pad };
    }
    @task({ maxActiveBy: { field: "tenant", limit: 1 }, pools: { db: 1, gpu: 2 } })
    async work({ tenant }: { tenant?: unknown }) {
      await sleep(15);
      order.push(tenant);
    }
    flow(this: Flow<Tenants>) {
      this.work.expand(this.list());
      this.work.override({ id: "single" })(this.large());
    }
  }
  const run = await runDag(Tenants);
  expect(order.filter((tenant) => tenant !== "large")).toEqual(["busy", 7, "busy", "busy", "busy", "busy"]);
  expect(run.task("single").state).toBe("success");
  expect(run.task("work", 6)).toMatchObject({
    state: "failed",
    attempts: 0,
    error: { message: expect.stringContaining('"tenant"') },
  });
});

test("a group runs again from its first task, after its teardown, and readers get only the last try", async () => {
  const log: string[] = [];
  const note = () => void log.push([context().taskId, ...context().mapIndex].join(" "));
  @dag({ defaults: { onFailure: () => void log.push("alert"), onRetry: () => void log.push("retry") } })
  class Loads {
    @task.setup() connect() {
      note();
    }
    @task.teardown() disconnect() {
      note();
    }
    @task.setup() open() {
      note();
    }
    @task.teardown() close() {
      note();
    }
    @task() fetch(item: string) {
      return `${item}${context().attempt}`;
    }
    @task() load(text: string) {
      if (text === "b1" || text === "b2") throw new Error("Corrupt.");
    }
    @task() read(texts: string[]) {
      note();
      return texts;
    }
    @taskGroup({ retries: 2, maxActive: 1 })
    each(this: Flow<Loads>, item: XComArg<string>) {
      const [open, text, close] = [this.open(), this.fetch(item), this.close()];
      chain(open, text, this.load(text), close);
      chain(open, close);
      return text;
    }
    flow(this: Flow<Loads>) {
      const [connect, texts, disconnect] = [this.connect(), this.each.expand(["a", "b", "c"]), this.disconnect()];
      chain(connect, texts, disconnect);
      chain(connect, disconnect);
      return this.read(texts);
    }
  }
  const run = await runDag(Loads);
  expect(run).toMatchObject({ state: "success", result: ["a1", "b3", "c1"] });
  expect(run.duration).toBeGreaterThanOrEqual(20_000);
  const tries = [0, 1, 1, 1, 2].flatMap((item) => [`each.open ${item}`, `each.close ${item}`]);
  expect(log.filter((line) => line.startsWith("each"))).toEqual(tries);
  expect(log.filter((line) => !line.startsWith("each")).sort()).toEqual([
    "connect",
    "disconnect",
    "read",
    "retry",
    "retry",
  ]);
});

test("nested groups multiply their tries, and fail() or allowFailure spends none", async () => {
  @dag({ defaults: { retryDelay: 0 } })
  class Nested {
    @task() first() {}
    @task({ retries: 1 }) broken() {
      throw new Error("Broken.");
    }
    @task() hopeless() {
      fail("No use.");
    }
    flow(this: Flow<Nested>) {
      group(
        "outer",
        () =>
          chain(
            this.first(),
            group("inner", () => this.broken(), { retries: 2 }),
          ),
        { retries: 1 },
      );
      group("final", () => [this.hopeless(), this.broken.override({ allowFailure: true, retries: 0 })()], {
        retries: 3,
      });
    }
  }
  const { state, tasks } = await runDag(Nested);
  expect([state, Object.fromEntries(tasks.map(({ id, attempts }) => [id, attempts]))]).toEqual([
    "failed",
    { "outer.first": 2, "outer.inner.broken": 12, "final.hopeless": 1, "final.broken": 1 },
  ]);
});

test("the build refuses limits that cannot hold", async () => {
  @dag()
  class Wrong {
    @task() work(_input?: unknown) {}
    @task.setup() open() {}
    @task.teardown() close() {}
    flow(this: Flow<Wrong>) {
      const work = (id: string, options = {}) => this.work.override({ id, ...options });
      work("both", { pool: "a", pools: { b: 1 } })();
      work("none", { pools: {} })();
      work("nothing", { pools: { db: 0 }, outlets: ["a", ""] })();
      work("cut", { outlets: ["a\0b"], inlets: ["\ud800"] })();
      work("typo", { maxActiveBy: { field: "tennant", limit: 1 } }).expand([{ tenant: "a" }]);
      const [a, b] = group("loop", () => [work("a")(), work("b")()], { retries: 1 });
      chain(a, work("between")(), b);
      chain(
        group("half", () => this.open(), { retries: 1 }),
        this.close(),
      );
      group("past", () => work("later", { dependsOnPast: true })(work("sooner")()), { maxActive: 1 });
      group("zero", () => work("z")(), { maxActive: 0 });
    }
  }
  const { message } = await runDag(Wrong).then(
    () => new Error("It ran."),
    (error: Error) => error,
  );
  for (const part of [
    "both pools and pool",
    '"pools" must be',
    "not { db: 0 }.",
    'not ["a", ""].',
    'not ["a\\u0000b"].',
    'not ["\\ud800"].',
    'Did you mean "tenant"',
    '"loop.b" waits for "between"',
    'only one of the setup "half.open"',
    '"past.later" has dependsOnPast',
    '"maxActive" must be',
  ])
    expect(message).toContain(part);
});
