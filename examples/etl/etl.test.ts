import { cpSync, readFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { execa } from "execa";
import { expect, it } from "vitest";
import { createProject } from "../../test/support/project.js";

const here = fileURLToPath(new URL(".", import.meta.url));

function copy() {
  const { root } = createProject();
  for (const name of ["dags", "sql", "taskflow.config.ts"])
    cpSync(path.join(here, name), path.join(root, name), { recursive: true });
  const demo = (...args: string[]) =>
    execa(process.execPath, [path.join(here, "demo.mjs"), "--json", ...args], { cwd: root, reject: false });
  return { root, demo };
}

it("loads a day's orders and reports them, the same when run twice", async () => {
  const { root, demo } = copy();
  await demo();
  const { stdout, stderr, exitCode } = await demo();
  expect(exitCode, stderr).toBe(0);
  const { result } = JSON.parse(stdout);
  expect(result).toEqual({ loaded: 3, archive: "out/totals 2024-03-01.json.gz" });
  expect(JSON.parse(gunzipSync(readFileSync(path.join(root, result.archive))).toString())).toEqual([
    { shop: "Berlin", orders: 2, cents: 4498 },
    { shop: "上海", orders: 1, cents: 3000 },
  ]);
  expect(stderr).not.toContain("Mail to");
});

it("mails the team about each task that fails", async () => {
  const { stderr, exitCode } = await copy().demo("--param", "day=2030-01-01");
  expect(exitCode).toBe(1);
  expect(stderr.match(/Mail to data-team@example.com: \[Taskflow\] Task orders.transform\[\d\] failed/g)).toHaveLength(
    2,
  );
});
