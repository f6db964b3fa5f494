import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { installationRoot } from "@taskflow/sdk/installation";
import { build as bundle } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { isRunning } from "../../../../../test/support/running.js";
import { temporaryFolder } from "../../../../../test/support/project.js";
import { line } from "./protocol.js";
import { RUN } from "./fixtures/harness.js";
import { setUp } from "./fixtures/setup.js";
import { recoveredFrom } from "../recovered.js";
import { Journal, readJournals } from "./journal.js";

const outcomesIn = async (folder: string) =>
  recoveredFrom(await readJournals(folder)).map(({ result }) => result.outcome.type);

/** Bundles `fixtures/scheduler.ts` into a folder that looks like the installation. */
async function schedulerScript() {
  const folder = temporaryFolder();
  fs.symlinkSync(path.join(installationRoot, "node_modules"), path.join(folder, "node_modules"));
  const installation = path.join(folder, "installation.js");
  fs.writeFileSync(installation, `export const installationRoot = ${JSON.stringify(installationRoot)};`);
  const outfile = path.join(folder, "scheduler.mjs");
  await bundle({
    entryPoints: [path.join(import.meta.dirname, "fixtures/scheduler.ts")],
    alias: { "@taskflow/sdk/installation": installation },
    external: ["esbuild", "pino"],
    bundle: true,
    platform: "node",
    format: "esm",
    outfile,
  });
  return outfile;
}

test("after kill -9 of the scheduler, a spinning task and its child die, and the journal says what happened", async () => {
  const { runner, root, build, file } = setUp();
  const scheduler = spawn(process.execPath, [await schedulerScript(), root, build], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void scheduler.kill("SIGKILL"));
  await once(scheduler.stdout, "data");
  await expect.poll(() => fs.existsSync(file("pids"))).toBe(true);
  scheduler.kill("SIGKILL");

  const recovered = await runner.recover("doomed");
  expect(JSON.parse(fs.readFileSync(file("pids"), "utf8")).map(isRunning)).toEqual([false, false]);
  expect(recovered.map(({ taskId, result }) => [taskId, result.outcome])).toEqual([
    ["echo", { type: "success", value: '["recorded"]' }],
    ["spins", expect.objectContaining({ type: "interrupted" })],
    ["pid", { type: "unstarted" }],
    ["pid", { type: "unstarted" }],
  ]);
  await runner.forget("doomed");
  expect(await runner.recover("doomed")).toEqual([]);
});

/** A journal of a process that is gone, with one job of the attempt `a`. */
function journalOf(folder: string, job: number, rest = "") {
  const journal = new Journal(folder, job, 2 ** 30);
  const attempts = [{ run: 0, taskId: "a", mapIndex: [], attempt: 1, inputs: [] }];
  journal.announce(job, { runs: [RUN], attempts });
  fs.appendFileSync(journal.file, rest);
  return journal.file;
}

test("an attempt that one job gave back and a later one started is not taken for unstarted", async () => {
  const folder = temporaryFolder();
  journalOf(folder, 9);
  expect(await outcomesIn(folder)).toEqual(["unstarted"]);
  journalOf(folder, 10, `${line({ type: "started", job: 10, index: 0, at: 0, loading: false })}{"type":"ended","jo`);
  expect(await outcomesIn(folder)).toEqual(["interrupted"]);
});

test("an attempt whose DAG was still loading has not begun", async () => {
  const folder = temporaryFolder();
  journalOf(folder, 1, line({ type: "started", job: 1, index: 0, at: 0, loading: true }));
  expect(await outcomesIn(folder)).toEqual(["unstarted"]);
});

test("a journal from before a reboot proves nothing", async () => {
  const folder = temporaryFolder();
  const file = journalOf(folder, 1);
  fs.renameSync(file, file.replace(/[^.]+$/, "another-boot"));
  expect(await outcomesIn(folder)).toEqual([]);
});
