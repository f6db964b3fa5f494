import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { openBroker } from "@taskflow/runtime/runners/remote/broker";
import { WorkerJobs } from "@taskflow/runtime/store/jobs";
import type { Database } from "@taskflow/runtime/store/database";
import { openPostgres } from "@taskflow/runtime/store/postgres";
import { openDatabase } from "@taskflow/runtime/store/open";
import { isOutage } from "@taskflow/runtime/store/patience";
import { TABLES } from "@taskflow/runtime/store/rows";
import { Listener } from "@taskflow/runtime/store/signals";
import pg from "pg";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { register } from "../support/owners.js";
import { describeWith, startPgbouncer, startPostgres, startRedis } from "../support/servers.js";

describeWith(["postgres", "redis"], "around an outage", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let db: Database;
  beforeAll(async () => void (db = await openDatabase((postgres = await startPostgres()).url)));
  afterAll(() => db.close().finally(() => postgres.close()));

  it("a newcomer fences nobody off until PostgreSQL has been up for a lease", async () => {
    vi.stubEnv("TASKFLOW_LEASE", "1h");
    onTestFinished(() => void vi.unstubAllEnvs());
    const [old, newcomer] = [await register(db, "serve"), await register(db, "serve")];
    await db.run("UPDATE owners SET expires_at = 0 WHERE id = ?", [old.id]);
    await newcomer.fenceDead();
    expect(await db.all("SELECT id FROM owners ORDER BY id")).toEqual([{ id: old.id }, { id: newcomer.id }]);
  });

  it("a newcomer lets those renew whose leases ran out before it came, and then fences off the rest", async () => {
    vi.stubEnv("TASKFLOW_LEASE", "1s");
    onTestFinished(() => void vi.unstubAllEnvs());
    await db.get("SELECT pg_sleep_until(pg_postmaster_start_time() + interval '1 s')");
    const [cutOff, dead] = [await register(db, "serve"), await register(db, "serve")];
    const newcomer = await register(db, "serve");
    dead.lease!.isDeserved = () => false;
    await db.run("UPDATE owners SET expires_at = 0 WHERE id <> ?", [newcomer.id]);
    const remaining = async () => {
      await newcomer.fenceDead();
      return db.all("SELECT id FROM owners ORDER BY id");
    };
    await expect.poll(remaining).toEqual([{ id: cutOff.id }, { id: newcomer.id }]);
  });

  it("a worker that repeats its claim gets the job, so that it reports on it to whoever adopts the run", async () => {
    const [scheduler, worker] = [await register(db, "serve"), await register(db, "worker")];
    const job = { id: 1, build: "", runs: [], attempts: [], baseUrl: "" };
    for (const id of ["claimed", "free"])
      await db.upsert(TABLES.jobs, [{ id, owner: scheduler.id, queue: "default", job: JSON.stringify(job) }]);
    const jobs = new WorkerJobs(db, worker.id);
    await jobs.claim("claimed");
    await scheduler.leave(false);
    expect([(await jobs.claim("claimed"))?.job, await jobs.claim("free")]).toEqual([job, undefined]);
  });

  async function open(url: string) {
    const opened = await openDatabase(url);
    onTestFinished(() => opened.close());
    return opened;
  }

  it("a lease is renewed only while it is deserved", async () => {
    vi.stubEnv("TASKFLOW_LEASE", "200ms");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { id, lease } = await register(db, "serve");
    const isExpired = () => db.get(`SELECT 1 FROM owners WHERE id = ? AND expires_at < ${db.dialect.now}`, [id]);
    const lapsed = (lease!.onLapsed = vi.fn());
    lease!.isDeserved = () => false;
    await expect.poll(async () => (await isExpired()) && lapsed.mock.calls.length).toBeGreaterThan(0);
    lease!.isDeserved = () => true;
    await expect.poll(isExpired).toBeUndefined();
  });

  it("a query or a transaction on a connection that has gone silent times out, and the next one works", async () => {
    const links = new Set<Socket>();
    const proxy = createServer((near) => {
      links.add(near.on("error", () => {}));
      near.pipe(connect(postgres.port, "127.0.0.1").on("error", () => {})).pipe(near);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void proxy.close());
    vi.stubEnv("TASKFLOW_QUERY_TIMEOUT", "1s");
    onTestFinished(() => void vi.unstubAllEnvs());
    const far = await open(postgres.url.replace(String(postgres.port), String((proxy.address() as AddressInfo).port)));
    for (const work of [
      () => far.get("SELECT 1"),
      () => far.transaction((tx) => tx.get("SELECT 1"), { quiet: true }),
    ]) {
      for (const link of links) link.unpipe().resume();
      await expect(work()).rejects.toThrow("did not answer in time");
      expect(await far.get("SELECT 1 AS one")).toEqual({ one: 1 });
    }
  });

  it("a role with a schema of its own and one connection needs nothing more, and waits for that connection", async () => {
    await db.run("CREATE ROLE tenant LOGIN CONNECTION LIMIT 2");
    const url = (await postgres.createDatabase()).replace("postgres@", "tenant@");
    await expect(openDatabase(url)).rejects.toThrow('CREATE SCHEMA AUTHORIZATION "tenant"');
    const admin = new pg.Client(url.replace("tenant@", "postgres@"));
    await admin.connect();
    await admin
      .query("CREATE SCHEMA own AUTHORIZATION tenant; ALTER ROLE tenant CONNECTION LIMIT 1")
      .finally(() => admin.end());
    const own = await open(`${url}?options=-c%20search_path%3Down`);
    const asked = Array.from({ length: 30 }, () => own.get("SELECT current_schema() AS name FROM migrations LIMIT 1"));
    expect(await Promise.all(asked)).toEqual(asked.map(() => ({ name: "own" })));
  });

  it("waits while the server turns connections away, for whatever reason", async () => {
    await db.run("CREATE ROLE barred LOGIN");
    await db.run("CREATE DATABASE barred");
    for (const [bar, lift] of [
      ["ALTER DATABASE barred ALLOW_CONNECTIONS false", "ALTER DATABASE barred ALLOW_CONNECTIONS true"],
      ["ALTER ROLE barred NOLOGIN", "ALTER ROLE barred LOGIN"],
      ["ALTER DATABASE barred RENAME TO moved", "ALTER DATABASE moved RENAME TO barred"],
      ["REVOKE CONNECT ON DATABASE barred FROM PUBLIC", "GRANT CONNECT ON DATABASE barred TO PUBLIC"],
    ] as const) {
      await db.run(bar);
      const barred = openPostgres(postgres.url.replace("postgres@", "barred@").replace(/postgres$/, "barred"));
      await expect(
        barred.get("SELECT 1").finally(() => barred.close()),
        bar,
      ).rejects.toSatisfy(isOutage);
      await db.run(lift);
    }
  });

  it("waits after a lost prepared statement, a deadlock, or a timeout of the session or the transaction", async () => {
    for (const code of ["26000", "40P01", "57P05", "25P04"])
      await expect(db.run(`DO $$ BEGIN RAISE SQLSTATE '${code}'; END $$`), code).rejects.toSatisfy(isOutage);
  });

  it("refuses a database that is not UTF-8", async () => {
    await db.run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    const latin = postgres.url.replace(/postgres$/, "latin");
    await expect(openDatabase(latin)).rejects.toThrow("encoding is LATIN1");
    const older = openPostgres(latin);
    await older.run("CREATE TABLE migrations AS SELECT 1 AS version").finally(() => older.close());
    await expect(openDatabase(latin)).rejects.toThrow(/encoding is LATIN1.*pg_dump/);
  });

  describeWith("pgbouncer", "behind PgBouncer", () => {
    it.each(["session", "transaction"] as const)("the store and its broker work in %s mode", async (mode) => {
      const pooler = await startPgbouncer(postgres.port, mode);
      onTestFinished(() => pooler.close());
      const pooled = await open(pooler.url);
      const count = "SELECT count(*) AS pools FROM pools WHERE slots > ?";
      const reads = Array.from({ length: 40 }, (_, at) =>
        at % 2 ? pooled.get(count, [0]) : pooled.transaction((tx) => tx.get(count, [0])),
      );
      expect(await Promise.all(reads)).toEqual(reads.map(() => ({ pools: 1 })));

      const broker = await openBroker(pooler.url, pooled, () => {});
      const listener = new Listener(pooler.url, pooled, broker.signals!.channels);
      onTestFinished(() => broker.close().finally(() => listener.close()));
      await listener.start();
      expect(listener.hears).toBe(mode === "session");
      const taken: string[] = [];
      await broker.consume(mode, 1, async ({ id }) => void taken.push(id));
      for (const id of ["a", "b"]) broker.send({ id, build: "", queue: mode, isolation: "process" });
      await expect.poll(() => taken.toSorted()).toEqual(["a", "b"]);
    });
  });

  describeWith("openssl", "sslmode", () => {
    it("means what it does to libpq", async () => {
      const at = (name: string) => `${postgres.folder}/${name}`;
      const certify = (name: string) => {
        const subject = ["-subj", `/CN=${name}`, "-addext", "subjectAltName=IP:127.0.0.1"];
        const files = ["-keyout", at(`${name}.key`), "-out", at(`${name}.crt`)];
        execFileSync("openssl", ["req", "-x509", "-newkey", "ed25519", "-nodes", ...subject, ...files], {
          stdio: "ignore",
        });
        chownSync(at(`${name}.key`), statSync(postgres.folder).uid, -1);
        return `sslrootcert=${at(`${name}.crt`)}`;
      };
      const isEncrypted = async (query: string, host = "127.0.0.1") => {
        const opened = await openDatabase(`${postgres.url.replace("127.0.0.1", host)}?${query}`).catch(() => undefined);
        const sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        return opened ? (await opened.get<{ ssl: boolean }>(sql).finally(() => opened.close()))!.ssl : "refused";
      };
      const each = (extra = "", host?: string) => {
        const modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
        return Promise.all(modes.map((mode) => isEncrypted(`sslmode=${mode}&${extra}`, host)));
      };
      expect(await each()).toEqual([false, false, false, "refused", "refused", "refused"]);

      const [right, wrong] = [certify("server"), certify("other")];
      for (const sql of ["ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()"]) await db.run(sql);
      await expect.poll(() => isEncrypted("")).toBe(true);
      expect(await each()).toEqual([false, false, true, true, "refused", "refused"]);
      expect(await each(right)).toEqual([false, false, true, true, true, true]);
      expect(await each(right, "localhost")).toEqual([false, false, true, true, true, "refused"]);
      expect(await each(wrong)).toEqual([false, false, false, "refused", "refused", "refused"]);

      const rules = (await db.get<{ hba_file: string }>("SHOW hba_file"))!.hba_file;
      const setRules = (text: string) => (writeFileSync(rules, text), db.run("SELECT pg_reload_conf()"));
      const usual = readFileSync(rules, "utf8");
      await setRules(usual.replaceAll(/^host\b/gm, "hostssl"));
      try {
        await expect.poll(() => isEncrypted("sslmode=disable")).toBe("refused");
        await expect(openDatabase(`${postgres.url}?${wrong}`)).rejects.toThrow(
          /self-signed certificate \(with TLS\), and then no pg_hba.conf entry.* sslrootcert=FILE/,
        );
      } finally {
        await setRules(usual);
      }
    });
  });

  it("tickets do not pile up while Redis is away, and flow again when it is back", async () => {
    const redis = await startRedis();
    await redis.stop();
    const broker = await openBroker(redis.url, db, () => {});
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
