import { spawnSync } from "node:child_process";
import { closeSync, fsyncSync, openSync, writeSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { newFolder } from "./scratch.mjs";
import { postgresProgram } from "./servers.mjs";
import { figure, median } from "./table.mjs";

function syncMilliseconds() {
  const file = openSync(path.join(newFolder("disk"), "pages"), "w");
  const times = Array.from({ length: 200 }, () => {
    const start = performance.now();
    writeSync(file, Buffer.alloc(4096, 1));
    fsyncSync(file);
    return performance.now() - start;
  });
  closeSync(file);
  return median(times);
}

const versionOf = (program) => /\d+\.[\d.]+/.exec(spawnSync(program, ["--version"]).stdout ?? "")?.[0] ?? "missing";

/** The hardware and the software, in two sentences. */
export function describeMachine() {
  const [cores, gigabytes] = [os.availableParallelism(), Math.round(os.totalmem() / 2 ** 30)];
  return (
    `${cores} cores (${os.cpus()[0].model}, ${os.arch()}), ${gigabytes} GB, a disk that syncs in ` +
    `${figure(syncMilliseconds())} ms; load average ${figure(os.loadavg()[0])} at the start.\n` +
    `${os.type()} ${os.release()}, Node ${process.versions.node}, PostgreSQL ${versionOf(postgresProgram("postgres"))}, ` +
    `Redis ${versionOf("redis-server")}.`
  );
}
