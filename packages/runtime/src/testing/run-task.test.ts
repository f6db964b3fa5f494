import { expect, test } from "vitest";
import { z } from "zod";
import { context, dag, type Flow, skip, task } from "@taskflow/sdk/entries/index";
import { runTask } from "./run-task.js";

@dag({ id: "prices", schedule: "@daily", params: z.object({ factor: z.number().default(2) }) })
class Prices {
  @task() async rate(): Promise<number> {
    throw new Error("no network");
  }

  @task({ retries: 3 }) async convert(amount: number) {
    const { params, dataInterval, dagId, log, xcom } = context();
    if (amount === 0) skip("nothing");
    log.info(dagId, dataInterval.start.toISOString());
    await xcom.push("seen", amount);
    return amount * (params.factor as number) * (await this.rate());
  }

  flow(this: Flow<Prices>) {
    this.convert(1);
  }
}

test("runTask calls one method with a context, and gives how it ended", async () => {
  const run = await runTask(Prices, "convert", { args: [5], logicalDate: "2024-03-02", stubs: { rate: () => 3 } });
  expect(run).toMatchObject({ state: "success", result: 30, xcoms: { seen: 5 } });
  expect(run.logs).toContain("prices 2024-03-01T00:00:00.000Z");
  expect(await runTask(Prices, "convert", { args: [0] })).toMatchObject({ state: "skipped" });
  expect(await runTask(Prices, "convert", { args: [1] })).toMatchObject({
    state: "failed",
    error: { message: "no network" },
  });
  await expect(runTask(Prices, "convert", { params: { factor: "x" } })).rejects.toThrow("params.factor");
  await expect(runTask(Prices, "nothing" as never)).rejects.toThrow('"nothing" is none');
});

test("runTask takes a class that is no DAG", async () => {
  class Library {
    isNew() {
      return context().isLatest;
    }
  }
  expect((await runTask(Library, "isNew", { isLatest: false })).result).toBe(false);
});

test("runTask refuses a misspelt option or stub, which would run the real method", async () => {
  // @ts-expect-error There is no such option.
  await expect(runTask(Prices, "convert", { arg: [1] })).rejects.toThrow('Did you mean "args"?');
  // @ts-expect-error There is no such method.
  await expect(runTask(Prices, "convert", { stubs: { rates: () => 3 } })).rejects.toThrow('Did you mean "rate"?');
});

test("runTask fails a task whose result a run could not store, and gives a result only on success", async () => {
  const save = (): void => {};
  class Library {
    @task() stored(): unknown {
      return { save };
    }
    @task({ pushXCom: false }) dropped(): unknown {
      return { save };
    }
    plain(): unknown {
      return { save };
    }
    @task() swallows(): number {
      try {
        return skip("nothing");
      } catch {
        return 1;
      }
    }
  }
  expect(await runTask(Library, "stored")).toMatchObject({
    state: "failed",
    result: undefined,
    error: { message: expect.stringContaining("result.save is a function") },
  });
  expect(await runTask(Library, "dropped")).toMatchObject({ state: "success", result: { save } });
  expect(await runTask(Library, "plain")).toMatchObject({ state: "success", result: { save } });
  expect(await runTask(Library, "swallows")).toMatchObject({ state: "skipped", result: undefined });
});
