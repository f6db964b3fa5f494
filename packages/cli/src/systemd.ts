import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";

/** Whether systemd stops the service with this `/proc/<pid>/cgroup` by sending SIGTERM to each of its processes. */
export function signalsEveryProcess(cgroups: string): boolean {
  const [, slices, unit] = /^(?:0:|\d+:name=systemd):(.*)\/([^/\n]+\.service)$/m.exec(cgroups) ?? [];
  if (unit === undefined) return false;
  const manager = slices!.includes("/user@") ? "--user" : "--system";
  const args = [manager, "show", "--property=KillMode", "--", unit];
  return spawnSync("systemctl", args, { encoding: "utf8", timeout: 5000 }).stdout?.trim() === "KillMode=control-group";
}

/** Under such a service, has `bash` scripts ignore SIGTERM, so that they can finish while this process drains. */
export function shieldScripts(): void {
  // systemd sets this for each service.
  if (process.env.INVOCATION_ID && signalsEveryProcess(readFileSync("/proc/self/cgroup", "utf8")))
    process.env.TASKFLOW_BASH_SIGTERM ??= "ignore";
}
