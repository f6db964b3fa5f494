import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import path from "node:path";
import { installationRoot } from "@taskflow/sdk/installation";
import type { RunnerContext } from "../types.js";

/** One line to the watchdog: the process groups of tasks, and the `monotonicNow()` until which they may run. */
export interface Permit {
  groups: number[];
  until: number;
}

/**
 * Pauses task processes before the lease runs out, and lets them go on when it is renewed. So they never run beside the
 * attempts that replace them, and an outage of the database fails none. A process of its own does this
 * (`entries/watchdog.ts`), since this one may be frozen.
 */
export class Watchdog {
  private child: ChildProcess | undefined;

  constructor(
    private readonly lease: NonNullable<RunnerContext["lease"]>,
    private readonly groups: ReadonlySet<number>,
  ) {
    lease.onRenewed = () => this.tell();
  }

  /** For when the groups have changed. */
  tell(): void {
    if (this.groups.size > 0) this.child ??= this.start();
    const permit: Permit = { groups: [...this.groups], until: this.lease.safeUntil };
    this.child?.stdin?.write(`${JSON.stringify(permit)}\n`);
  }

  /** For when no group is left. */
  close(): void {
    this.child?.kill("SIGKILL");
  }

  /** One that dies is replaced at the next renewal. */
  private start(): ChildProcess {
    const script = path.join(installationRoot, "dist/watchdog.js");
    const child = spawn(process.execPath, ["--v8-pool-size=1", script], {
      cwd: "/",
      env: { ...process.env, NODE_OPTIONS: "" },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    const forget = (): void => void (this.child = undefined);
    (child.stdin as Socket | undefined)?.on("error", () => {}).unref();
    child.on("error", forget).on("exit", forget).unref();
    return child;
  }
}
