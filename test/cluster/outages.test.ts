import { Broker } from "@taskflow/runtime/runners/remote/broker";
import { WorkerJobs } from "@taskflow/runtime/store/jobs";
import { registerOwner } from "@taskflow/runtime/store/owners";
import type { Database } from "@taskflow/runtime/store/database";
import { openDatabase } from "@taskflow/runtime/store/open";
import { TABLES } from "@taskflow/runtime/store/rows";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { describeWith, startPostgres, startRedis } from "../support/servers.js";

describeWith(["postgres", "redis"], "around an outage", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let db: Database;
  beforeAll(async () => void (db = await openDatabase((postgres = await startPostgres()).url)));
  afterAll(() => db.close().finally(() => postgres.close()));

  async function register(kind: "serve" | "worker") {
    const owner = await registerOwner(db, undefined, kind, () => {});
    onTestFinished(() => owner.leave(true));
    return owner;
  }

  it("a newcomer fences nobody off until PostgreSQL has been up for a lease", async () => {
    vi.stubEnv("TASKFLOW_LEASE", "1h");
    onTestFinished(() => void vi.unstubAllEnvs());
    const [old, newcomer] = [await register("serve"), await register("serve")];
    await db.run("UPDATE owners SET expires_at = 0 WHERE id = ?", [old.id]);
    await newcomer.fenceDead();
    expect(await db.all("SELECT id FROM owners ORDER BY id")).toEqual([{ id: old.id }, { id: newcomer.id }]);
  });

  it("a worker that repeats its claim gets the job, so that it reports on it to whoever adopts the run", async () => {
    const [scheduler, worker] = [await register("serve"), await register("worker")];
    const job = { id: 1, build: "", runs: [], attempts: [], baseUrl: "" };
    for (const id of ["claimed", "free"])
      await db.upsert(TABLES.jobs, [{ id, owner: scheduler.id, queue: "default", job: JSON.stringify(job) }]);
    const jobs = new WorkerJobs(db, worker.id);
    await jobs.claim("claimed");
    await scheduler.leave(false);
    expect([await jobs.claim("claimed"), await jobs.claim("free")]).toEqual([job, undefined]);
  });

  it("tickets do not pile up while Redis is away, and flow again when it is back", async () => {
    const redis = await startRedis();
    await redis.stop();
    const broker = await Broker.open(redis.url, db, () => {});
    onTestFinished(() => broker.close().finally(() => redis.close()));
    const send = (id: string) => broker.send({ id, build: "", queue: "default", isolation: "process" });
    send("first");
    const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 60_000);
    for (let count = 0; count < 100; count++) send("stale");
    later.mockRestore();

    await redis.restart();
    const taken = new Set<string>();
    await broker.consume("default", 1, async ({ id }) => void taken.add(id));
    await expect.poll(() => (send("fresh"), [...taken])).toEqual(["first", "fresh"]);
  });
});
