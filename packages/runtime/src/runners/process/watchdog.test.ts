import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { monotonicNow } from "./protocol.js";
import { Watchdog } from "./watchdog.js";

test.runIf(process.platform === "linux")(
  "pauses a task when the lease runs out, with no word from its supervisor, and continues it at a renewal",
  async () => {
    const task = spawn("sleep", ["600"], { detached: true });
    const lease = { safeUntil: monotonicNow() + 300, onRenewed() {} };
    const watchdog = new Watchdog(lease, new Set([task.pid!]));
    onTestFinished(() => {
      watchdog.close();
      task.kill("SIGKILL");
    });
    const isPaused = () => readFileSync(`/proc/${task.pid}/stat`, "utf8").includes(") T ");
    watchdog.tell();
    await expect.poll(isPaused).toBe(true);
    lease.safeUntil = monotonicNow() + 600_000;
    lease.onRenewed();
    await expect.poll(isPaused).toBe(false);
  },
);
