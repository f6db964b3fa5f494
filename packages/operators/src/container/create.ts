import { randomUUID } from "node:crypto";
import { closeSync, openSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { projectFile } from "@taskflow/sdk/project-file";
import { findScope } from "@taskflow/sdk/scope";
import type { ImageRun } from "../jobs/image-run.js";
import { logOutput } from "../program.js";
import type { ContainerOptions, Mount } from "./container.js";
import { client, clientFailure, type ContainerId } from "./engine.js";

/** Both clients read an env file by lines of up to 64 KiB. */
const LONGEST_LINE = 60_000;
const NO_IMAGE =
  /image not known|no such image|pull|manifest|initializing source|short-name|reference format|registry/i;

/** Makes the container without starting it. Gives the reason if the engine refuses. */
export async function createContainer(
  id: ContainerId,
  run: ImageRun,
  options: ContainerOptions,
  signal: AbortSignal,
): Promise<string | undefined> {
  // Values travel in a file, so that none is in a command line, and none such as PATH or DOCKER_HOST affects the client.
  // One that such a file cannot hold is taken from the client's environment.
  const variables = Object.entries(run.env);
  const fits = ([, value]: [string, string]): boolean =>
    !/[\r\n]/.test(value) && Buffer.byteLength(value) < LONGEST_LINE;
  const inherited = Object.fromEntries(variables.filter((each) => !fits(each)));
  const stdin = namelessFile(
    variables
      .filter(fits)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(""),
  );

  const [entrypoint, ...entrypointArgs] = run.entrypoint;
  const context = findScope()?.context;
  const labels = context ? [`dag=${context.dagId}`, `run=${context.runId}`, `task=${context.taskId}`] : [];
  const flags = {
    name: id.name,
    label: labels.map((label) => `taskflow.${label}`),
    // Makes Podman's `rm --force` kill at once, as Docker's does.
    "stop-timeout": 0,
    // Not every driver can give its log back.
    "log-driver": "json-file",
    "env-file": "/dev/stdin",
    env: Object.keys(inherited),
    mount: options.mounts?.map(mountText),
    pull: run.pull,
    memory: run.memory,
    cpus: run.cpus,
    workdir: run.cwd,
    network: options.network,
    user: options.user,
    entrypoint,
  };
  const words = Object.entries(flags).flatMap(([flag, values]) =>
    [values ?? []].flat().map((value) => `--${flag}=${value}`),
  );
  const args = ["create", ...words, ...(options.flags ?? []), run.image, ...entrypointArgs, ...run.command];
  const env = { ...process.env, ...inherited };
  const finished = await client(id, args, { env, stdin, signal, onStderr: logOutput() }).finally(() =>
    closeSync(stdin),
  );
  if (finished.status === 0) return undefined;
  if (!NO_IMAGE.test(finished.stderr)) return clientFailure(id, "create", finished).message;
  const [program] = id.engine;
  return `${program} cannot get the image "${run.image}". Check its name, build or pull it, or sign in with \`${program} login\`.\n${finished.stderr}`;
}

/** The descriptor of a file that has no name by the time that it holds the text, so a crash leaves nothing behind. */
function namelessFile(text: string): number {
  const file = path.join(tmpdir(), `taskflow-${randomUUID()}`);
  const descriptor = openSync(file, "wx+", 0o600);
  unlinkSync(file);
  writeSync(descriptor, text, 0);
  return descriptor;
}

/** The value of `--mount`, which is a line of CSV. Only a read-only mount may be the build's copy of a file. */
function mountText(mount: Mount): string {
  const source =
    "volume" in mount
      ? ["type=volume", `source=${mount.volume}`]
      : ["type=bind", `source=${mount.readOnly ? projectFile(mount.source) : path.resolve(mount.source)}`];
  const fields = [...source, `target=${mount.target}`, ...(mount.readOnly ? ["readonly"] : [])];
  return fields.map((field) => (/[",\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field)).join(",");
}
