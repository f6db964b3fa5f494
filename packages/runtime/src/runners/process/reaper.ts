import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import path from "node:path";
import { installationRoot } from "@taskflow/sdk/installation";
import type { RunnerContext } from "../types.js";
import { Watchdog } from "./watchdog.js";

/**
 * Each line lists the groups anew. The pipe closes when this process dies, however it dies. If any group was
 * left, the script then runs its arguments.
 */
const SCRIPT = `
trap '' HUP INT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
[ -z "$groups" ] || exec "$@"`;

/** Kills task processes that outlive their scheduler. A worker that spins could not notice its death by itself. */
export class Reaper {
  private readonly groups = new Set<number>();
  private shell: { input: Socket; exited: Promise<void>; ref(): void } | undefined;

  private readonly watchdog: Watchdog | undefined;

  constructor(
    private readonly project: { home: string; database?: string | undefined },
    lease?: RunnerContext["lease"],
  ) {
    this.watchdog = lease && new Watchdog(lease, this.groups);
  }

  watch(group: number): void {
    this.groups.add(group);
    this.tell();
  }

  /** Once the group is gone, as its id may then be reused. */
  forget(group: number): void {
    if (this.groups.delete(group) && this.shell) this.tell();
  }

  /** Resolves once the reaper has exited. */
  async close(): Promise<void> {
    const { shell } = this;
    this.watchdog?.close();
    shell?.ref();
    shell?.input.end();
    await shell?.exited;
  }

  private tell(): void {
    this.shell ??= this.start();
    this.shell.input.write(`${[...this.groups].join(" ")}\n`);
    this.watchdog?.tell();
  }

  private start(): NonNullable<Reaper["shell"]> {
    const { home, database } = this.project;
    const salvage = database ? [process.execPath, path.join(installationRoot, "dist/salvage.js"), home] : [];
    const child = spawn("/bin/sh", ["-c", SCRIPT, "taskflow-reaper", ...salvage], {
      cwd: database ? undefined : "/",
      env: database ? { ...process.env, TASKFLOW_DATABASE_URL: database } : {},
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    const exited = new Promise<void>((resolve) => {
      child.on("error", () => resolve());
      child.on("exit", (_code, signal) => {
        this.shell = undefined;
        if (signal && this.groups.size > 0) this.tell();
        resolve();
      });
    });
    const input = (child.stdin as Socket).on("error", () => {}).unref();
    child.unref();
    return { input, exited, ref: () => child.ref() };
  }
}
