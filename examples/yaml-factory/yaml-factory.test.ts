import { symlinkSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { copyExample } from "../../test/support/example.js";
import { installationRoot } from "../../test/support/installation.js";

test("each folder of YAML is a DAG, and a mistake is shown in its file", async () => {
  const env = { STAGE: "staging", TASKFLOW_CONN_WAREHOUSE: "sqlite:.taskflow/warehouse.db" };
  const { root, json, write } = copyExample("yaml-factory", env);
  symlinkSync(path.join(installationRoot, "node_modules/yaml"), path.join(root, "node_modules/yaml"));
  expect(await json("run", "sales")).toMatchObject({
    state: "success",
    tasks: [{ id: "create" }, { id: "load" }, { id: "no_empty_orders" }],
  });
  expect(await json("dags", "list")).toMatchObject([
    { dagId: "sales", paused: true },
    { dagId: "stock", paused: false },
  ]);

  write({ "pipelines/stock/count.yaml": "sql: SELECT 1\nkind: qery\n" });
  expect((await json("build")).diagnostics).toMatchObject([{ span: { file: "pipelines/stock/count.yaml", line: 2 } }]);
});
