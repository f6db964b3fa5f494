import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { createProject } from "../test/support/project.js";

const read = (file: string) => readFileSync(new URL(file, import.meta.url), "utf8");
const files = [
  "taskflow.config.ts",
  "tsconfig.json",
  ...readdirSync(new URL("dags", import.meta.url)).map((name) => `dags/${name}`),
];
const { root, write, json } = createProject(Object.fromEntries(files.map((file) => [file, read(file)])));

test("folder_report analyses a folder's files and writes its report", async () => {
  write({
    "my files/a.txt": "one\ntwo\n",
    "my files/deep/b|c.txt": "one\ntwo\n",
    "my files/é.md": "# é\n",
    "my files/.hidden": "x\n",
  });
  const { result } = await json("run", "folder_report", "--param", "folder=my files");
  expect(result).toMatchObject({ files: 3, lines: 5 });
  const report = readFileSync(result.report, "utf8");
  expect(report).toContain("| .txt | 2 | 4 | 16 |");
  expect(report).toContain("- a.txt, deep/b\\|c.txt");
});

test("training_metrics passes both reads on, and they never overlap", async () => {
  const { runId, result } = await json("run", "training_metrics");
  expect(result).toMatchObject({ customers: 20, orders: 30 });
  const logs: { taskId: string; text: string }[] = await json("logs", runId);
  const logOf = (id: string) => logs.find(({ taskId }) => taskId === id)?.text ?? "";
  expect(logOf("logMetrics")).toContain("customers=20, orders=30");
  const [earlier, later] = ["readCustomers", "readOrders"]
    .map((id) => logOf(id).match(/\d{4}-[\d-]+T[\d:.]+Z/g) ?? [])
    .sort((a, b) => a.join().localeCompare(b.join()));
  expect([...earlier!, ...later!]).toHaveLength(4);
  expect(Date.parse(later![0]!)).toBeGreaterThanOrEqual(Date.parse(earlier![1]!));
});

test("grouped_etl joins the last tasks of two groups to the first of the third", async () => {
  const { tasks, edges } = await json("graph", "grouped_etl");
  expect(tasks).toHaveLength(7);
  expect(edges.map((edge: string[]) => edge.join(" > ")).sort()).toEqual([
    "data_extraction.download > data_extraction.parse",
    "data_extraction.parse > data_extraction.validate",
    "data_extraction.validate > data_loading.insert",
    "data_loading.insert > data_loading.verify",
    "data_transformation.migrate > data_loading.insert",
    "data_transformation.planTable > data_transformation.migrate",
  ]);
  expect(await json("run", "grouped_etl")).toMatchObject({ result: "3 rows loaded" });
});

test("captions maps over 20 files and keeps their order", async () => {
  const { result, tasks } = await json("run", "captions", "--param", "username=ada");
  expect(result).toEqual({ count: 20, first: "photo-1.png by ada (007)", last: "photo-20.png by ada (007)" });
  expect(tasks).toHaveLength(22);
});

test("alerts runs three times, with two retry alerts and one of failure", async () => {
  const { runId, tasks } = await json("run", "alerts");
  expect(tasks).toMatchObject([{ state: "failed", attempts: 3 }]);
  const lines = readFileSync(path.join(root, ".taskflow/alerts.jsonl"), "utf8").trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toEqual(
    ["onRetry", "onRetry", "onFailure"].map((type, index) => ({
      type,
      dagId: "alerts",
      runId,
      taskId: "callFlakyService",
      attempt: index + 1,
      error: `The service did not answer attempt ${index + 1}.`,
    })),
  );
});
