import { Redis } from "ioredis";
import { Client } from "pg";
import { expect, it, onTestFinished } from "vitest";
import { describeWith, startPostgres, startRedis } from "./servers.js";

describeWith("postgres", "a test PostgreSQL", () => {
  it("keeps its port and its data across a restart", async () => {
    const server = await startPostgres();
    onTestFinished(server.close);
    const url = await server.createDatabase();
    const query = async (text: string) => {
      const client = new Client(url);
      await client.connect();
      return (await client.query(text).finally(() => client.end())).rows;
    };
    await query("CREATE TABLE t AS SELECT 1 AS n");
    await server.stop();
    await expect(query("SELECT 1")).rejects.toThrow("ECONNREFUSED");
    await server.restart();
    expect(await query("SELECT n FROM t")).toEqual([{ n: 1 }]);
  });
});

describeWith("redis", "a test Redis", () => {
  it("keeps its port and, if asked, its data across a restart", async () => {
    const server = await startRedis({ persist: true });
    onTestFinished(server.close);
    const redis = new Redis(server.url).on("error", () => {});
    onTestFinished(() => redis.disconnect());
    await redis.set("n", "1");
    await server.restart();
    expect(await redis.get("n")).toBe("1");
  });
});
