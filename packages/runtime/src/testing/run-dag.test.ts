import {
  approval,
  chain,
  connection,
  context,
  dag,
  type Flow,
  match,
  notYet,
  type Params,
  PolicyViolation,
  skip,
  task,
  taskGroup,
  triggerDag,
  use,
  variable,
  waitFor,
  type XComArg,
} from "@taskflow/sdk/entries/index";
import { afterEach, describe, expect, expectTypeOf, test, vi } from "vitest";
import { z } from "zod";
import { runDag } from "./run-dag.js";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

const Settings = z.object({ user: z.string().min(1).default("kk") });
const failures: unknown[] = [];

class Warehouse {
  @task() vacuum(table: string): string {
    throw new Error(`There is no warehouse for ${table}.`);
  }
}

@dag({ params: Settings, schedule: "@daily", timezone: "Europe/Berlin" })
class Captions {
  @task({
    retries: 2,
    retryDelay: "1h",
    email: ["ops@example.com"],
    onFailure: (event) => failures.push(event.error?.message),
  })
  listFiles(): Promise<string[]> {
    throw new Error("offline");
  }

  @task({ pool: "gpu" })
  async caption({ file, user }: { file: string; user: string }) {
    const { log, xcom, label } = context();
    if (file === "blank.png") skip("nothing to see");
    label(file);
    log.info(`captioning ${file}`);
    await xcom.push("seen", new Set([file]));
    return `${user}:${file}`;
  }

  @task({ triggerRule: "none_failed" })
  pack(captions: (string | undefined)[]) {
    return captions.length;
  }

  @taskGroup()
  publish(this: Flow<Captions>, captions: XComArg<string[]>) {
    return this.pack(captions);
  }

  flow(this: Flow<Captions>, params: Params<typeof Settings>) {
    return this.publish(this.caption.partial({ user: params.user }).expand({ file: this.listFiles() }));
  }
}

/** A DAG of one task. */
function single<R>(body: () => R, options?: Parameters<typeof task>[0]) {
  @dag()
  class Single {
    @task(options) only(): R {
      return body();
    }
    flow(this: Flow<{ only(): unknown }>) {
      return this.only();
    }
  }
  return Single;
}

test("a run gives its result, and each task's state, result, logs and XComs", async () => {
  const run = await runDag(Captions, { params: { user: "ada" }, stubs: { listFiles: () => ["a.png", "blank.png"] } });
  expectTypeOf(run.result).toEqualTypeOf<number>();
  expect(run).toMatchObject({ state: "success", result: 2 });
  expect(run.task("publish.pack")).toMatchObject({ state: "success", attempts: 1 });
  expect(run.task("caption")).toMatchObject({ state: "skipped", attempts: 2, result: ["ada:a.png", undefined] });
  expect(run.task("caption", 0)).toMatchObject({
    label: "a.png",
    xcoms: { seen: new Set(["a.png"]) },
    logs: expect.stringContaining("INFO captioning a.png"),
  });
  expect(run.task("caption", [1]).reason).toContain("nothing to see");
  expect(() => run.task("pack")).toThrow(/no task "pack"/);
  expect(() => run.task("caption", 2)).toThrow(/no item \[2\]/);
});

test("retries take no real time, callbacks fire, and mail is kept and not sent", async () => {
  const run = await runDag(Captions);
  expect(run).toMatchObject({ state: "failed", error: { message: 'Task "listFiles" failed: offline' } });
  expect(run.task("listFiles")).toMatchObject({ attempts: 3, error: { message: "offline" } });
  expect(run.task("caption").state).toBe("upstream_failed");
  expect(run.duration).toBeGreaterThanOrEqual(7_200_000);
  expect(failures).toEqual(["offline"]);
  expect(run.emails.at(-1)).toMatchObject({ to: ["ops@example.com"], event: { type: "onFailure" } });
});

test("a map over nothing succeeds with []", async () => {
  const run = await runDag(Captions, { stubs: { listFiles: () => [] } });
  expect(run.task("caption")).toMatchObject({ state: "success", result: [], attempts: 0 });
});

test("a catch does not undo notYet() or skip()", async () => {
  let checks = 0;
  const guarded = (body: () => unknown, fallback: () => unknown) =>
    single(() => {
      try {
        return body();
      } catch {
        return fallback();
      }
    });
  const sensor = () => (++checks % 3 === 0 ? "found" : notYet());
  expect((await runDag(guarded(sensor, () => null))).result).toBe("found");
  expect((await runDag(guarded(sensor, skip))).result).toBe("found");
  expect((await runDag(guarded(skip, () => null))).task("only").state).toBe("skipped");
  const broken = await runDag(guarded(skip, () => JSON.parse("{")));
  expect(broken.task("only").error?.name).toBe("SyntaxError");
});

test("wrong params, stubs and wiring are refused, in types too", async () => {
  await expect(runDag(Captions, { params: { user: "" } })).rejects.toThrow(/params\.user/);
  // @ts-expect-error The schema wants a string.
  await expect(runDag(Captions, { params: { user: 1 } })).rejects.toThrow(/params\.user/);
  // @ts-expect-error There is no such param.
  await expect(runDag(Captions, { params: { usr: "ada" } })).rejects.toThrow(/params\.usr.*Did you mean "user"/);
  // @ts-expect-error There is no such method.
  await expect(runDag(Captions, { stubs: { listFile: () => [] } })).rejects.toThrow(/Did you mean "listFiles"/);
  // @ts-expect-error There is no such option.
  await expect(runDag(Captions, { stub: {} })).rejects.toThrow(/runDag names "stub".*Did you mean "stubs"/);
  // @ts-expect-error A group is wiring.
  await expect(runDag(Captions, { stubs: { publish: () => 1 } })).rejects.toThrow(/not a method of Captions/);
  // @ts-expect-error The method gives a list.
  const run = await runDag(Captions, { stubs: { listFiles: () => 5 } });
  expect(run.task("caption").error?.message).toContain("got the number 5");

  @dag()
  class Loop {
    @task() a(): void {}
    flow(this: Flow<Loop>) {
      const [first, second] = [this.a(), this.a()];
      chain(first, second, first);
    }
  }
  await expect(runDag(Loop)).rejects.toThrow(/a -> a__1 -> a/);
});

test("stubsById reaches one call, and the tasks of another class", async () => {
  @dag()
  class Nightly {
    @task() size(): "small" | "large" {
      return "large";
    }
    flow(this: Flow<Nightly>) {
      const { vacuum } = use(Warehouse);
      return match(this.size(), { small: () => vacuum("a"), large: () => vacuum("b") });
    }
  }
  const run = await runDag(Nightly, { stubsById: { vacuum__1: (table: string) => `cleaned ${table}` } });
  expect([run.result, run.task("vacuum").state]).toEqual(["cleaned b", "skipped"]);
});

test("a task sees the given Variables, connections and date, and not the environment's", async () => {
  vi.stubEnv("TASKFLOW_CONN_DB", "postgres://production");
  const run = await runDag(Captions, {
    variables: { limits: { max: 3 } },
    connections: { db: "postgres://test:hunter22@localhost/test" },
    logicalDate: "2024-07-02",
    stubs: {
      async listFiles() {
        context().log.info((await connection("db")).password);
        await variable.set("cursor", await variable.get("limits", z.object({ max: z.number() })));
        return [context().dataInterval.start.toISOString()];
      },
    },
  });
  expect(run.task("listFiles")).toMatchObject({
    result: ["2024-06-30T22:00:00.000Z"],
    logs: expect.stringMatching(/INFO \*\*\*\n$/),
  });
  expect(run.variables).toEqual({ limits: { max: 3 }, cursor: { max: 3 } });
});

test("DAG and task policies change and refuse, as in a build", async () => {
  @dag()
  class Flaky {
    @task() load() {
      if (context().attempt < 3) throw new Error("not yet");
    }
    flow(this: Flow<Flaky>) {
      this.load();
    }
  }

  const retried = await runDag(Flaky, { config: { policies: { task: (each) => void (each.retries = 2) } } });
  expect(retried.task("load")).toMatchObject({ state: "success", attempts: 3 });
  const refuse = () => Promise.reject(new PolicyViolation("It needs an owner."));
  await expect(runDag(Flaky, { config: { policies: { dag: refuse } } })).rejects.toThrow(
    'policies.dag refuses the DAG "Flaky": It needs an owner.',
  );
});

test("the config's pools, listeners, policy and XCom backend apply", async () => {
  const kept: unknown[] = [];
  const heard: unknown[] = [];
  let [active, most] = [0, 0];
  const run = await runDag(Captions, {
    stubs: {
      listFiles: () => ["a", "b", "c", "d"],
      async caption({ file }) {
        most = Math.max(most, ++active);
        await context().taskStates();
        active--;
        return file;
      },
    },
    config: {
      pools: { gpu: { slots: 2 } },
      policies: { taskInstance: (instance) => void (instance.poolSlots = 2) },
      listeners: [
        { onRunSuccess: (event) => heard.push(event.dagId) },
        { onRunSuccess: () => Promise.reject(new Error("down")) },
      ],
      xcomBackend: {
        write: (value) => String(kept.push(value) - 1),
        read: (handle) => kept[Number(handle)],
        delete() {},
      },
    },
  });
  expect([run.result, most, heard, kept.length]).toEqual([4, 1, ["Captions"], 6]);
  expect(run.callbackErrors).toMatchObject([{ message: "down" }]);
});

describe("time", () => {
  test("a sensor is checked until it is ready, or until its timeout", async () => {
    let checks = 0;
    const ready = await runDag(single(() => (++checks < 50 ? notYet({ every: "1h" }) : "found")));
    expect([ready.result, ready.task("only").attempts]).toEqual(["found", 1]);
    const never = await runDag(single(() => notYet({ every: "1h", timeout: "2d" })));
    expect(never.task("only").error?.name).toBe("SensorTimeout");
  });

  test("a timeout ends an attempt that never would", async () => {
    const run = await runDag(single(() => new Promise(() => context().signal.throwIfAborted()), { timeout: 20 }));
    expect(run.task("only").error?.name).toBe("TimeoutError");
  });

  test("a test's fake timers do not stop the run", async () => {
    vi.useFakeTimers({ now: new Date("2024-01-01") });
    const run = await runDag(
      single(() => (context().attempt > 1 ? context().logicalDate : Promise.reject(new Error())), { retries: 1 }),
    );
    expect(run.result).toEqual(new Date("2024-01-01"));
  });
});

describe("people and other DAGs", () => {
  @dag({ params: z.object({ tag: z.string().default("latest") }) })
  class Deploy {
    flow(params: XComArg<{ tag: string }>) {
      return params.tag;
    }
  }

  @dag()
  class Release {
    flow() {
      const answer = approval("release", { prompt: "Ship it?", form: z.object({ tag: z.string() }) });
      chain(waitFor(Deploy, { offset: "1d" }), answer);
      return triggerDag(Deploy, { params: { tag: answer.tag }, wait: true });
    }
  }

  test("another DAG succeeds at once, unless it is part of the test", async () => {
    const approvals = { release: { tag: "v2" } };
    const alone = await runDag(Release, { approvals });
    const together = await runDag(Release, { approvals, dags: [Deploy] });
    for (const run of [alone, together])
      expect(run).toMatchObject({ state: "success", triggered: [{ dagId: "Deploy", params: { tag: "v2" } }] });
    expect(together.result).toMatchObject({ result: "v2" });
  });

  test("an approval can be rejected or stubbed, and its form is checked", async () => {
    expect((await runDag(Release, { approvals: { release: false } })).task("release").state).toBe("failed");
    expect((await runDag(Release, { stubsById: { release: () => ({ tag: "v3" }) } })).triggered[0]?.params).toEqual({
      tag: "v3",
    });
    await expect(runDag(Release, { approvals: { release: { tag: 2 } } })).rejects.toThrow(/values\.tag/);
  });

  test("a run that would wait for ever says what for", async () => {
    await expect(runDag(Release)).rejects.toThrow(/can never end[^]*release: .*Ship it\?/);
  });
});

test("a run has the triggers that the test gives, and attaches only to its outlets", async () => {
  @dag({ schedule: { assets: ["orders"] } })
  class Consumer {
    @task() read() {
      return context().triggers.map(({ asset, logicalDate, metadata }) => [asset, logicalDate.getTime(), metadata]);
    }
    @task({ allowFailure: true }) write() {
      context().attach("report", 1);
    }
    flow(this: Flow<Consumer>) {
      this.write();
      return this.read();
    }
  }
  const run = await runDag(Consumer, { triggers: [{ asset: "orders", logicalDate: new Date(5), metadata: 2n }] });
  expect(run.result).toEqual([["orders", 5, 2n]]);
  expect(run.task("write").error?.message).toContain('"report" is not among the outlets of "write"');
  expect((await runDag(Consumer)).result).toEqual([]);
});

test("a run per date has the dates of its triggers, and reports its own updates", async () => {
  @dag({ schedule: { assets: ["a", "b"], perDate: true } })
  class Daily {
    @task({ inlets: ["a", "b"], outlets: ["report"] }) write() {
      context().attach("report", { rows: 2 });
    }
    flow(this: Flow<Daily>) {
      this.write();
    }
  }
  const dataInterval = { start: new Date("2026-01-01"), end: new Date("2026-01-02") };
  const triggers = [{ asset: "a", dataInterval }, { asset: "b" }];
  expect((await runDag(Daily, { triggers })).updates).toMatchObject([
    { asset: "report", taskId: "write", dataInterval, metadata: { rows: 2 } },
  ]);
  await expect(runDag(Daily, { triggers, logicalDate: "2026-01-03" })).rejects.toThrow("all its triggers must have");
});
