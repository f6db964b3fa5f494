import { readdirSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { copyExample } from "../../test/support/example.js";

test("a failed table leaves no cluster, and a resume loads only what is missing", async () => {
  const { root, taskflow, json } = copyExample("ingestion");
  const listed = (folder: string) => readdirSync(path.join(root, "out", folder));
  expect(await json("dags", "list")).toMatchObject([{ dagId: "ingest_crm" }, { dagId: "ingest_shop" }]);

  await taskflow("variables", "set", "locked_table", "products");
  const { runId, state } = await json("run", "ingest_shop");
  expect([state, listed("clusters"), listed("lake/shop")]).toEqual(["failed", [], ["customers.json"]]);

  await taskflow("variables", "delete", "locked_table");
  const { result, tasks } = await json("resume", runId);
  expect(result).toEqual({ customers: 3, products: 3, orders: 3 });
  expect(tasks.filter(({ attempts }: { attempts: number }) => attempts > 1)).toMatchObject([
    { id: "createCluster" },
    { id: "products.extract" },
    { id: "deleteCluster" },
  ]);
  expect(listed("clusters")).toEqual([]);
});

test("a mistake in the list of sources fails the build", async () => {
  const { write, taskflow } = copyExample("ingestion");
  write({ "sources.json": '[{ "name": "crm", "kind": "api", "tables": [{ "name": "deals", "after": ["users"] }] }]' });
  expect(await taskflow("build")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("List users before deals"),
  });
});
