// Taskflow and its peers. `open` starts a contender's servers on empty state, and gives the commands that drive it.
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { benchRoot, npm } from "./product.mjs";
import { newFolder, remove } from "./scratch.mjs";
import { startPostgres, startRedis } from "./servers.mjs";

/** The peers' node_modules, installed once for each content of bench/package.json. */
function installPeers() {
  const manifest = readFileSync(path.join(benchRoot, "package.json"));
  const hash = createHash("sha256").update(manifest).digest("hex").slice(0, 12);
  const cache = path.join(tmpdir(), `taskflow-peers-${process.getuid()}-${hash}`);
  if (!existsSync(path.join(cache, "installed"))) {
    console.error(`Installing the peers in ${cache}`);
    mkdirSync(cache, { recursive: true });
    writeFileSync(path.join(cache, "package.json"), manifest);
    npm(cache, "install", "--no-package-lock");
    writeFileSync(path.join(cache, "installed"), "");
  }
  return path.join(cache, "node_modules");
}

function peer(name, driver, { server, node = process.execPath, env, largest }) {
  return {
    name,
    largest,
    async open(defer, wrap) {
      const cwd = newFolder(driver);
      defer(() => remove(cwd));
      cpSync(path.join(benchRoot, "drivers"), cwd, { recursive: true });
      symlinkSync(installPeers(), path.join(cwd, "node_modules"));
      const started = await server?.(wrap);
      if (started) defer(started.stop);
      const command = [node, "--no-warnings", `${driver}.mjs`];
      return {
        command,
        cold: [...command, "cold"],
        options: { cwd, env: { ...started?.env, ...env } },
        pids: started ? [started.pid] : [],
      };
    },
  };
}

export const bullmq = peer("BullMQ, Redis", "bullmq", { server: startRedis });
export const bullmqOnPostgres = peer("BullMQ, PostgreSQL", "bullmq", { server: startPostgres });
export const dbos = peer("DBOS", "dbos", { server: startPostgres });
export const dbosQueued = peer("DBOS, queued", "dbos", { server: startPostgres, env: { QUEUED: "1" } });
// It needs node:sqlite, so Node 24, and a run may hold at most 1,000 steps.
export const openWorkflow = peer("OpenWorkflow", "openworkflow", {
  node: "node_modules/node/bin/node",
  largest: { fanout: 998, waits: 998, sharedWaits: 998 },
});

/** No engine. It lies in a project, where it finds Taskflow's SQLite driver. */
export function bareLoop(product) {
  return {
    name: "Bare loop",
    async open(defer) {
      const { cwd } = product.project("bare");
      defer(() => remove(cwd));
      const command = [process.execPath, "drivers/bare.mjs"];
      return { command, cold: [...command, "cold"], options: { cwd, env: {} }, pids: [] };
    },
  };
}

/** Taskflow on SQLite or, given `workers`, with PostgreSQL as its store and its broker. */
export async function taskflow(product, { workers = 0 } = {}) {
  const [empty, work] = [product.project("peers"), product.project("work")];
  await Promise.all([empty.build(), work.build()]);
  return {
    name: "Taskflow",
    async open(defer, wrap, workload) {
      const project = ["steps", "logged", "waits", "sharedWaits", "pipeline"].includes(workload) ? work : empty;
      defer(project.reset);
      const [env, pids] = [{}, []];
      if (workers > 0) {
        const postgres = await startPostgres(wrap);
        defer(postgres.stop);
        pids.push(postgres.pid);
        Object.assign(env, postgres.env, { TASKFLOW_DATABASE_URL: postgres.url, TASKFLOW_BROKER_URL: postgres.url });
      }
      for (let started = 0; started < workers; started++) {
        const worker = product.project("worker").taskflow(["worker"], env);
        defer(() => worker.stop());
        pids.push(worker.pid);
        await worker.prints(/ serves /);
      }
      return {
        command: [process.execPath, "drivers/taskflow.mjs"],
        cold: [...product.cli, "run", "etl", "--param", "x=0", "--manifest", "build/manifest.json", "--json"],
        options: { cwd: project.cwd, env },
        pids,
      };
    },
  };
}
