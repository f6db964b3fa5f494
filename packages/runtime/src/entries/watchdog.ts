/** The process of a `Watchdog`. It reads permits until its supervisor has gone. */
import { createInterface } from "node:readline";
import { LONGEST_TIMEOUT } from "@taskflow/sdk/duration";
import { signalGroup } from "../runners/process/process-group.js";
import { monotonicNow } from "../runners/process/protocol.js";
import type { Permit } from "../runners/process/watchdog.js";

process.on("SIGTERM", () => {});
let timer: NodeJS.Timeout | undefined;
// The watchdog before this one may have died while the groups were paused.
let isPaused = true;

function enforce(permit: Permit): void {
  const left = permit.until - monotonicNow();
  if (left <= 0 || isPaused) for (const group of permit.groups) signalGroup(group, left <= 0 ? "SIGSTOP" : "SIGCONT");
  isPaused = left <= 0;
  clearTimeout(timer);
  if (!isPaused) timer = setTimeout(enforce, Math.min(left, LONGEST_TIMEOUT), permit).unref();
}

for await (const line of createInterface(process.stdin)) enforce(JSON.parse(line) as Permit);
