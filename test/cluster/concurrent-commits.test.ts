import type { Need } from "@taskflow/runtime/machine/limits/limit";
import type { Ready, Write } from "@taskflow/runtime/machine/types";
import { RemoteWorker } from "@taskflow/runtime/runners/remote/remote-worker";
import { openStore } from "@taskflow/runtime/store";
import type { Database, Lock } from "@taskflow/runtime/store/database";
import { WorkerJobs } from "@taskflow/runtime/store/jobs";
import { readLog } from "@taskflow/runtime/logs/read";
import { HeldLogs } from "@taskflow/runtime/runners/remote/held-logs";
import { DatabaseLogStore } from "@taskflow/runtime/store/logs";
import { openDatabase } from "@taskflow/runtime/store/open";
import { deleteMarked } from "@taskflow/runtime/store/retention";
import { INSTANCES, type InstanceRow } from "@taskflow/runtime/store/rows";
import { RunStore } from "@taskflow/runtime/store/run-store";
import { takeTickets } from "@taskflow/runtime/store/tickets";
import { valueStore } from "@taskflow/runtime/store/values";
import { markDraining, registerWorker } from "@taskflow/runtime/store/workers";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { dagOf, node } from "../scheduler/support/manifests.js";
import { Stage } from "../scheduler/support/stage.js";
import { startLink } from "../support/link.js";
import { temporaryFolder } from "../support/project.js";
import { register } from "../support/owners.js";
import { describeWith, startPgbouncer, startPostgres } from "../support/servers.js";

const EMPTY: Ready = { runs: [], instances: [], writes: [], operations: [], reserved: [], concluded: [] };
const put = (table: string, row: object) => ({ table, row, remove: false }) as Write;

function instance(run_id: string, state: string) {
  const blank = Object.fromEntries(INSTANCES.columns.map((column) => [column, null]));
  return { ...blank, run_id, task_id: "t", map_key: "", attempt: 1, state } as InstanceRow;
}

describeWith("postgres", "schedulers on one PostgreSQL", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let db: Database;
  beforeAll(async () => void (db = await openDatabase((postgres = await startPostgres()).url)));
  afterAll(() => db.close().finally(() => postgres.close()));

  /** An owner that has made its first commit, and so has read the claims. */
  async function scheduler(through = db) {
    const id = (await register(db, "serve")).id;
    const store = new RunStore(through, id, (work) => work());
    const commit = async (batch: Partial<Ready>) => (await store.commit(() => ({ ...EMPTY, ...batch }))).type;
    const claim = (resource: string, held: number, wanted = 0) =>
      put("claims", { owner: id, resource, held, wanted, wanted_priority: 0, wanted_since: 0 });
    const take = (resource: string, size: number, writes = [claim(resource, 1)]) => {
      const needs = [{ resource, size, amount: 1, shared: true } as Need];
      return commit({ writes, reserved: [{ id: 1, build: "", runs: [], attempts: [], baseUrl: "", needs }] });
    };
    await commit({});
    return { id, commit, claim, take };
  }

  async function linked(connections?: number) {
    const link = await startLink(postgres.url);
    const far = await openDatabase(link.url, connections);
    onTestFinished(() => far.close());
    return { link, far };
  }

  /** Keeps a concurrent transaction open, and gives the function that commits it. */
  async function hold(...locks: Lock[]) {
    let committed!: Promise<unknown>;
    const release = await new Promise<() => void>((held) => {
      committed = db.transaction(
        async (tx) => {
          tx.lock(locks);
          await tx.get("SELECT 1");
          await new Promise<void>(held);
        },
        { quiet: true, concurrent: true },
      );
    });
    return () => (release(), committed);
  }

  const waiting = (count: number) =>
    expect.poll(() => db.all("SELECT 1 FROM pg_locks WHERE NOT granted"), { interval: 5 }).toHaveLength(count);
  const stateOf = async (runId: string) =>
    (await db.get<InstanceRow>("SELECT state FROM instances WHERE run_id = ?", [runId]))?.state;
  const push = (host: ReturnType<typeof valueStore>, runId: string, value: string) =>
    host.pushXCom({ runId, taskId: "t", mapIndex: [], attempt: 1 }, "key", value);

  it("take as few round trips for many rows as for one", async () => {
    const { link, far } = await linked(1);
    const { take, commit } = await scheduler(far);
    const trips = async (work: () => Promise<unknown>) => ((link.trips = 0), await work(), link.trips);
    expect(await trips(() => take("pool:trips", 1))).toBe(1);
    expect(await trips(() => commit({ instances: [instance("trips", "running")] }))).toBe(1);
    expect(await trips(() => push(valueStore(far), "trips", "1"))).toBe(1);
    const [logs, log] = [new DatabaseLogStore(far), { runId: "trips", taskId: "t", mapIndex: [], attempt: 1 }];
    for (const line of ["one", "two"]) expect(await trips(() => logs.append(log, Buffer.from(line)))).toBe(1);
    expect(await trips(() => deleteMarked(far, [{ run_id: "trips", build: "" }]))).toBe(1);
    const group = { backfillId: null, countsOrphans: true, waits: () => true, room: () => ({ count: 1, before: 0 }) };
    const ids = ["a", "b", "c", "d"];
    const adoptions = ids.map((runId) => ({ name: "takeOver" as const, args: [runId, ""], runId }));
    const admission = { name: "admitRuns" as const, args: [ids.map((id) => ({ ...group, dagIds: [id] }))], runId: "" };
    expect(await trips(() => commit({ operations: adoptions }))).toBe(2);
    expect(await trips(() => commit({ operations: [admission] }))).toBe(3);
    const quotients = [1, 2, 0, 3].map((n) => () => far.get("SELECT 6 / ? AS n", [n]).catch(() => "failed"));
    link.trips = 0;
    expect(await Promise.all(quotients.map((ask) => ask()))).toEqual([{ n: 6 }, { n: 3 }, "failed", { n: 2 }]);
    expect(link.trips).toBe(1);
  });

  it("store a remote attempt's output with its result, or before it, and soon if it has none", async () => {
    const { link, far } = await linked(1);
    const [{ id: worker }, logs] = [await scheduler(far), new DatabaseLogStore(db)];
    const [jobs, held] = [new WorkerJobs(far, worker), new HeldLogs(new DatabaseLogStore(far))];
    const logOf = (taskId: string) => ({ runId: "held", taskId, mapIndex: [], attempt: 1 });
    const print = (taskId: string, text: string) => held.hold([{ id: logOf(taskId), bytes: Buffer.from(text) }]);
    const textOf = async (taskId: string) => (await readLog(logs, logOf(taskId), 0, 100)).text;
    // The trigger keeps how much output there was when a result was stored.
    await db.transaction((tx) =>
      tx.script(`CREATE FUNCTION note_size() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        UPDATE jobs SET claimed_at = (SELECT max(end_offset) FROM log_chunks WHERE task_id = NEW.id) WHERE id = NEW.id;
        RETURN NULL; END $$;
        CREATE TRIGGER note_size AFTER UPDATE OF done ON jobs FOR EACH ROW EXECUTE FUNCTION note_size()`),
    );
    const end = async (id: string, output: string) => {
      await db.run("INSERT INTO jobs (id, owner, queue, job, worker) VALUES (?, 'o', 'q', '', ?)", [id, worker]);
      link.trips = 0;
      void print(id, output);
      await held.storeBefore([logOf(id)], jobs.report(id, { ended: {}, noted: {} }, true));
      const row = await db.get("DELETE FROM jobs WHERE id = ? RETURNING done, claimed_at AS size", [id]);
      return { ...row!, trips: link.trips, text: await textOf(id) };
    };
    expect(await end("short", "one")).toEqual({ done: 1, size: 3, trips: 1, text: "one" });
    await logs.append(logOf("begun"), Buffer.from("1234567"));
    expect(await end("begun", "two")).toMatchObject({ done: 1, size: 10, text: "1234567two" });
    expect(await end("long", "x".repeat(2_000_000))).toMatchObject({ done: 1, size: 2_000_000 });
    await print("running", "three");
    await expect.poll(() => textOf("running"), { interval: 10 }).toBe("three");
  });

  it("do not wait for each other, but a commit of an asset's event or an ordinary transaction waits for all", async () => {
    const { take, commit } = await scheduler();
    const release = await hold({ kind: "dag", name: "other" }, { kind: "resource", name: "pool:other" });
    expect(await take("pool:default_pool", 128)).toBe("ok");
    expect(await commit({ instances: [instance("free", "running")] })).toBe("ok");
    await push(valueStore(db), "free", "1");
    const event = { uri: "u", dag_id: "d", run_id: "free", task_id: "t", map_key: "", created_at: 0 };
    const alone = [
      commit({ writes: [put("assetEvents", { ...event, logical_date: 0, interval_start: 0, metadata: null })] }),
      db.transaction(async () => "ok"),
    ];
    await waiting(2);
    await release();
    expect(await Promise.all(alone)).toEqual(["ok", "ok"]);
  });

  it("give the last slot to one of those that have all seen it free", async () => {
    const rivals = await Promise.all([1, 2, 3, 4].map(() => scheduler()));
    const release = await hold({ kind: "resource", name: "pool:last" });
    const outcomes = Promise.all(rivals.map(({ take }) => take("pool:last", 1)));
    await waiting(4);
    await release();
    expect((await outcomes).sort()).toEqual(["ok", "outdated", "outdated", "outdated"]);
    expect(await db.all("SELECT held FROM claims WHERE resource = 'pool:last'")).toEqual([{ held: 1 }]);
  });

  it("decide again after another's start or wish, or a change to a pool, and write nothing once fenced off", async () => {
    const [one, other] = [await scheduler(), await scheduler()];
    await other.commit({
      writes: [put("starts", { resource: "rate:r", started_by: 1, owner: other.id, attempts: 2 })],
    });
    expect([await one.take("rate:r", 2), await one.take("rate:r", 3)]).toEqual(["outdated", "ok"]);

    expect(await one.take("pool:wished", 1)).toBe("ok");
    await other.commit({ writes: [other.claim("pool:wished", 0, 1)] });
    // The second is decided with the wish in sight.
    expect([await one.take("pool:wished", 1, []), await one.take("pool:wished", 1, [])]).toEqual(["outdated", "ok"]);

    await db.run("UPDATE pools SET rate_limit = 1, rate_per = 1000");
    expect([await one.commit({}), await one.commit({})]).toEqual(["outdated", "ok"]);

    await db.run("DELETE FROM owners WHERE id = ?", [one.id]);
    const late = { instances: [instance("fenced", "success")] };
    expect([await one.commit(late), await one.commit(late)]).toEqual(["outdated", "fenced"]);
    expect(await stateOf("fenced")).toBeUndefined();
  });

  it("refuse a push that meets the commit which ends its attempt", async () => {
    const { commit, claim } = await scheduler();
    await commit({ instances: [instance("ending", "running")] });
    const release = await hold({ kind: "resource", name: "pool:slow" });
    const ended = commit({ instances: [instance("ending", "up_for_retry")], writes: [claim("pool:slow", 1)] });
    await waiting(1);
    const pushed = push(valueStore(db), "ending", "1").catch((error: Error) => error.message);
    await waiting(2);
    await release();
    expect([await ended, await pushed]).toEqual(["ok", expect.stringContaining("has ended")]);
  });

  it("ignore a commit or a push that arrives after its sender has gone on", async () => {
    const { link, far } = await linked();
    const { commit } = await scheduler(far);
    link.fault = "delayed";
    expect(await commit({ instances: [instance("late", "queued")] })).toBe("unavailable");
    expect(await commit({ instances: [instance("late", "running")] })).toBe("ok");
    await link.deliver();
    expect(await stateOf("late")).toBe("running");

    const host = valueStore(far);
    link.fault = "delayed";
    await expect(push(host, "late", "old")).rejects.toThrow("Connection terminated");
    await push(host, "late", "new");
    await link.deliver();
    expect(await db.all("SELECT value FROM xcoms WHERE run_id = 'late'")).toEqual([{ value: "new" }]);
  });

  it("find out whether a commit that got no answer has handed a job over, and hand none to a worker that drains", async () => {
    const { link, far } = await linked();
    const [{ id: owner, commit }, worker] = [await scheduler(far), (await register(db, "worker")).id];
    await registerWorker(db, worker, { name: "w", queues: ["q"], concurrency: 1 });
    const hand = (id: string, to: string | null = worker) => {
      const handover = { worker: to, ticket: JSON.stringify({ id, queue: "q" }) };
      return commit({ writes: [put("jobs", { id, owner, queue: "q", job: "{}", handover })] });
    };
    link.fault = "unanswered";
    expect(await hand("ticketed", null)).toBe("ok");
    expect(await takeTickets(db, "q", 2)).toEqual([{ id: "ticketed", queue: "q" }]);
    await commit({});
    link.fault = "unanswered";
    expect(await hand("arrived")).toBe("ok");
    await commit({});
    link.fault = "delayed";
    expect(await hand("late")).toBe("unavailable");
    await link.deliver();
    await hand("returned");
    await new WorkerJobs(db, worker).giveBack("returned");
    await markDraining(db, worker);
    await hand("refused");
    // A worker that is fenced off could not report, so its word that a job never began counts for nothing.
    await db.run("DELETE FROM owners WHERE id = ?", [worker]);
    await new WorkerJobs(db, worker).giveBack("arrived");
    expect(await db.all("SELECT id, worker, done FROM jobs ORDER BY id")).toEqual([
      { id: "arrived", worker, done: 0 },
      { id: "refused", worker: "", done: 1 },
      { id: "returned", worker: "", done: 1 },
      { id: "ticketed", worker: null, done: 0 },
    ]);
  });

  it("get back a job whose signal never reached its worker, or that the worker leaves behind", async () => {
    const [home, url] = [temporaryFolder(), await postgres.createDatabase()];
    const store = await openStore({ root: home, home, configFile: undefined, database: url, broker: url });
    onTestFinished(() => store.close());
    const worker = await RemoteWorker.start(store, { name: "w", queues: ["q"], concurrency: 1 }, () => {});
    const hand = (id: string) =>
      store.db.run("INSERT INTO jobs (id, owner, queue, job, worker) SELECT ?, '', 'q', '{}', id FROM workers", [id]);
    const revoked = () => store.db.all("SELECT id FROM jobs WHERE worker = '' AND done = 1 ORDER BY id");
    await hand("lost");
    await expect.poll(revoked).toEqual([{ id: "lost" }]);
    await hand("left");
    await worker.stop({ drain: false });
    expect(await revoked()).toEqual([{ id: "left" }, { id: "lost" }]);
  });

  async function race(url: string) {
    const tasks = (options: object) => ["a", "b", "c"].map((id) => node(id, { options }));
    const dags = [
      dagOf("pooled", tasks({ pool: "two" })),
      dagOf("capped", [node("a", { options: { maxActive: 1 } })]),
      dagOf("admitted", tasks({}), { maxActiveRuns: 2 }),
      dagOf("rated", [node("a", { options: { pool: "rated" } })]),
      dagOf("free", tasks({})),
      dagOf("grouped", [node("a", { group: "g" })], { groups: [{ id: "g", maxActive: 1 }] }),
    ];
    const pools = { default_pool: { slots: 9 }, two: { slots: 2 }, rated: { slots: 99, rate: { limit: 5, per: 6e4 } } };
    const stage = await Stage.open(dags, { pools }, url);
    const servers = await Promise.all([1, 2, 3, 4].map(() => stage.start()));
    const seen: (typeof stage.running)[] = [];
    stage.onStart = (attempt) => {
      seen.push(stage.running);
      setTimeout(() => attempt.end({ type: "success" }), seen.length % 7);
    };
    const requests = dags.flatMap(({ id }) => "12345678".split("").map((key) => ({ dagId: id, idempotencyKey: key })));
    const created = await Promise.all(
      requests.map((request, at) => Promise.all([at, at + 1].map((n) => servers[n % 4]!.scheduler.trigger(request)))),
    );
    for (const [one, other] of created) expect([one!.runId, one!.created]).toEqual([other!.runId, !other!.created]);
    const left = () =>
      stage.db.all("SELECT DISTINCT dag_id, count(*) FROM runs WHERE ended_at IS NULL GROUP BY dag_id");
    await expect.poll(left).toEqual([{ dag_id: "rated", count: 3 }]);
    expect(seen).toHaveLength(8 * 11 + 5);

    const dagIds = new Map(created.map(([run], at) => [run!.runId, requests[at]!.dagId]));
    const runsOf = (attempts: typeof stage.running, ...ids: string[]) =>
      attempts.map(({ runId }) => runId).filter((runId) => ids.includes(dagIds.get(runId)!));
    const most = (count: (attempts: typeof stage.running) => number) => Math.max(...seen.map(count));
    expect(most((attempts) => runsOf(attempts, "pooled").length)).toBeLessThanOrEqual(2);
    for (const id of ["capped", "grouped"]) expect(most((attempts) => runsOf(attempts, id).length)).toBe(1);
    expect(most((attempts) => new Set(runsOf(attempts, "admitted")).size)).toBeLessThanOrEqual(2);
    expect(most((attempts) => runsOf(attempts, "capped", "admitted", "free", "grouped").length)).toBeLessThanOrEqual(9);
  }

  it("keep to every limit, and create each run once, when four race", async () =>
    race(await postgres.createDatabase()));

  describeWith("pgbouncer", "behind PgBouncer in transaction mode", () => {
    it("do the same", async () => {
      const pooler = await startPgbouncer(postgres.port, "transaction");
      onTestFinished(() => pooler.close());
      await race((await postgres.createDatabase()).replace(`:${postgres.port}/`, `:${pooler.port}/`));
    });
  });
});
