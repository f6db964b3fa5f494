import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { container, type ContainerOptions } from "@taskflow/operators/entries/operators";
import { signalOf } from "@taskflow/sdk/signals";
import { variable } from "@taskflow/sdk/variable";
import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { z } from "zod";
import { temporaryFolder } from "../support/project.js";
import { describeWith, findProgram } from "../support/servers.js";
import { statesOf } from "../support/states.js";
import { enterTask } from "../support/task-scope.js";
import { tracedProject } from "../support/traced.js";

const folder = temporaryFolder();
/** Podman on a store of its own. It notes each command line. */
const engine = path.join(folder, "podman");
const podman = (...args: string[]) => execFileSync(engine, args, { encoding: "utf8" }).trim();
const containers = () => podman("ps", "--all", "--quiet");
// The default limits on files and processes are more than a nested container may ask for.
const BASE = {
  image: "localhost/tiny",
  network: "none",
  pull: "never",
  flags: ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"],
} as const;
const shell = (script: string, more: Partial<ContainerOptions> = {}) => ({
  ...BASE,
  engine,
  command: ["sh", "-c", script],
  ...more,
});

const DAGS = `
import { container } from "taskflow-ts/operators";
const script = "hostname >> /gates/starts; echo early $0; until [ -e /gates/go ]; do sleep 0.05; done; echo late; hostname";
const run = () => container({ ...${JSON.stringify(BASE)}, command: ["sh", "-c", script, "trace.ts"], mounts: [{ source: process.env.TRACE_FOLDER!, target: "/gates" }] });
@dag({ id: "kept" })
export class Kept {
  @task({ retries: 1, retryDelay: 0 }) work() { trace("start"); return run(); }
  flow(this: Flow<Kept>) { return this.work(); }
}
@dag({ id: "once" })
export class Once {
  @task() work() { trace("once"); return run(); }
  flow(this: Flow<Once>) { return this.work(); }
}`;

describeWith(["podman", "runc", "busybox"], "container", () => {
  beforeAll(() => {
    const store = `--root ${folder}/store --runroot ${folder}/run --tmpdir ${folder}/tmp --storage-driver vfs`;
    const script = `#!/bin/sh\necho "$*" >> ${folder}/commands\nexec podman ${store} --cgroup-manager cgroupfs --events-backend file --runtime runc "$@"\n`;
    writeFileSync(engine, script, { mode: 0o755 });
    const bin = path.join(folder, "rootfs/bin");
    mkdirSync(bin, { recursive: true });
    copyFileSync(findProgram("busybox")!, path.join(bin, "busybox"));
    for (const name of ["sh", "sleep", "cat", "hostname", "seq", "tr", "head"])
      symlinkSync("busybox", path.join(bin, name));
    execFileSync("sh", ["-c", `tar -C rootfs -c . | ./podman import --quiet - localhost/tiny`], {
      cwd: folder,
      stdio: "ignore",
    });
  });
  afterAll(() => void podman("rm", "--all", "--force"));

  it("runs with its environment, mounts and limits, gives a typed result, and shows no secret in a command line", async () => {
    const task = enterTask({ variables: { api_token: "hunter22", private_key: "line one\nline two" } });
    const data = path.join(folder, "dätä, here");
    mkdirSync(data);
    const env = {
      TOKEN: await variable.get("api_token"),
      KEY: await variable.get("private_key"),
      PATH: "/bin",
      ODD: ' #"a=b" ',
    };
    const script = `printf '%s|' "$TOKEN" "$KEY" "$ODD" "$0" "$PWD" > out; echo x > /frozen/x || echo refused >&2; seq 3; printf '{"id":12345678901234567890,"pad":"%s"}' $(head -c 50000 /dev/zero | tr '\\0' x)`;
    const mounts = [
      { source: data, target: "/data" },
      { source: data, target: "/frozen", readOnly: true },
    ];
    const options = {
      env,
      mounts,
      cwd: "/data",
      entrypoint: ["sh", "-c"],
      command: [script, "$(no shell)"],
      limits: { memory: "64MB", cpus: 0.5 },
    };
    const result = await container({ ...shell("", options), result: z.object({ id: z.bigint(), pad: z.string() }) });
    expect(result).toEqual({ id: 12345678901234567890n, pad: "x".repeat(50_000) });
    expect(readFileSync(path.join(data, "out"), "utf8")).toBe(
      'hunter22|line one\nline two| #"a=b" |$(no shell)|/data|',
    );
    expect(task.log.match(/^(?:\d|refused)$/gm)!.sort()).toEqual(["1", "2", "3", "refused"]);

    await expect(container(shell(`login ${env.TOKEN}`))).rejects.toThrow("login ***. Pass it in `env`");
    const commands = readFileSync(path.join(folder, "commands"), "utf8");
    expect(commands).toContain("--memory=67108864 --cpus=0.5");
    expect(commands).not.toMatch(/hunter22|line two/);
    expect(containers()).toBe("");
  });

  it("says why it failed, and leaves nothing", async () => {
    enterTask();
    const failures = [
      expect(container(shell("echo broken >&2; exit 3"))).rejects.toMatchObject({
        exitCode: 3,
        message: expect.stringContaining("code 3:\nbroken"),
      }),
      expect(container(shell("exit 99")).catch(signalOf)).resolves.toMatchObject({ type: "skip" }),
      expect(container(shell("", { command: ["nowhere"] }))).rejects.toThrow(/could not start[^]*nowhere/),
      expect(container(shell("", { image: "localhost/absent" }))).rejects.toThrow(
        'cannot get the image "localhost/absent". Check its name',
      ),
    ];
    await Promise.all(failures);
    expect(containers()).toBe("");
  });

  it("logs as it goes, and is removed by a timeout or a cancel", async () => {
    const task = enterTask();
    const stopped = container(shell("echo alive; sleep 100")).catch((error: unknown) => error);
    await expect.poll(() => task.log).toContain("alive");
    task.abort.abort(new Error("timed out"));
    expect(await stopped).toMatchObject({ message: "timed out" });
    expect(containers()).toBe("");
  });

  it("is attached to again after kill -9, and removed if no attempt will", async () => {
    const project = tracedProject(DAGS, {
      config: '{ include: "trace.ts" }',
      env: { TASKFLOW_CONTAINER_ENGINE: engine },
    });
    const starts = () => readFileSync(path.join(project.environment.TRACE_FOLDER, "starts"), "utf8").trim().split("\n");

    const once = project.start("run", "once");
    await expect.poll(starts).toHaveLength(1);
    process.kill((await project.reached("once", "work")).pid, "SIGKILL");
    await once;
    expect(containers()).toBe("");

    const first = project.start("run", "kept");
    await expect.poll(starts).toHaveLength(2);
    const { pid, runId } = await project.reached("start", "work");
    process.kill(pid, "SIGKILL");
    await project.reached("start", "work", 2);
    first.kill("SIGKILL");
    await first;
    project.open("go");
    const run = await project.json("resume", runId);
    expect([statesOf(run), run.result]).toEqual([{ work: "success 3" }, starts()[1]]);
    expect(starts()).toHaveLength(2);
    expect((await project.taskflow("logs", runId, "work")).stdout).toMatch(
      /Attached to the container.*\nearly trace.ts\nlate/,
    );
    expect(containers()).toBe("");
  });
});

it("names an engine that is missing, and refuses options that are wrong", async () => {
  await expect(container({ image: "a", engine: "no-engine" })).rejects.toThrow(
    '"no-engine" is not installed. Install Docker or Podman',
  );
  await expect(container(shell("", { image: "--privileged" }))).rejects.toThrow("takes an image");
  await expect(container(shell("", { command: "ls -l" as never }))).rejects.toThrow("array of words");
  await expect(container(shell("", { limits: { memory: "lots" } }))).rejects.toThrow('such as "512MB"');
  vi.stubEnv("PATH", path.join(folder, "rootfs")).stubEnv("TASKFLOW_CONTAINER_ENGINE", "");
  await expect(container({ image: "a" }).finally(() => vi.unstubAllEnvs())).rejects.toThrow(
    "Neither docker nor podman",
  );
});
