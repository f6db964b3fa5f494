import { once } from "node:events";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { copyExample } from "../../test/support/example.js";
import { startServe, WITH_TOKEN } from "../../test/support/serve.js";

test("one file fails alone, and clearing it finishes the run", async () => {
  const project = copyExample("accounts", WITH_TOKEN);
  const api = execa(process.execPath, ["api.mjs"], { cwd: project.root, reject: false });
  onTestFinished(() => void api.kill());
  const url = String(await once(api.stdout, "data")).trim();
  await project.taskflow("connections", "set", "files", url);

  const { runId, tasks } = await project.json("run", "accounts");
  expect(tasks.filter(({ state }: { state: string }) => state !== "success")).toMatchObject([
    { id: "account.download", mapIndex: [1, 1], state: "failed", attempts: 1 },
    { id: "account.subtotal", mapIndex: [1], state: "upstream_failed" },
    { id: "report", state: "upstream_failed" },
  ]);
  expect((await project.taskflow("why", runId)).stdout).toMatch(/\(globex\/feb\.csv\) failed.*in quarantine/);

  await fetch(`${url}/release`, { method: "POST" });
  const serve = await startServe(project);
  await project.taskflow("tasks", "clear", runId, "account.download", "--map-index", "1.1");
  const run = await serve.ended(runId);
  expect(run.result).toEqual({ acme: 30, globex: 600, initech: 0 });
  expect(run.tasks?.filter(({ attempts }) => attempts > 1)).toMatchObject([{ mapIndex: [1, 1] }]);
});
