/** The command line of Docker or Podman, in what both accept. */
import { existsSync } from "node:fs";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import { type Finished, type ProgramOptions, runProgram } from "../program.js";
import type { ContainerOptions } from "./container.js";

/** All that it takes to find a container again. */
export interface ContainerId {
  /** The client, with its own flags. */
  engine: readonly string[];
  name: string;
}

/** Part of what `inspect` gives. */
export interface ContainerState {
  Status: string;
  ExitCode: number;
  OOMKilled: boolean;
}

const NO_SUCH_CONTAINER = /no such (?:container|object)|no container with/i;
const UNREACHABLE = /(?:cannot|unable to|failed to|trying to) connect to (?:the )?(?:docker|podman)/i;
const CHOOSE = "or name the client in `engine` or TASKFLOW_CONTAINER_ENGINE.";

export function chooseEngine(given: ContainerOptions["engine"]): readonly string[] {
  const words = [given ?? process.env.TASKFLOW_CONTAINER_ENGINE?.match(/\S+/g) ?? []].flat();
  if (words.length > 0) return words;
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const found = ["docker", "podman"].find((name) => folders.some((folder) => existsSync(path.join(folder, name))));
  if (found) return [found];
  throw new TaskflowError("failed", `Neither docker nor podman is on the PATH. Install one, ${CHOOSE}`);
}

/** Runs one command of the client. Throws if there is no client or no engine behind it. */
export async function client(
  { engine: [program = "", ...flags] }: ContainerId,
  args: readonly string[],
  options: Omit<ProgramOptions, "missing">,
): Promise<Finished> {
  const missing = `The container engine "${program}" is not installed. Install Docker or Podman, ${CHOOSE}`;
  const finished = await runProgram(program, [...flags, ...args], { ...options, missing });
  if (finished.status === 0 || !UNREACHABLE.test(finished.stderr)) return finished;
  throw new TaskflowError(
    "failed",
    `${program} cannot reach its engine. Start it and let this user use it, ${CHOOSE}\n${finished.stderr}`,
  );
}

export function clientFailure({ engine, name }: ContainerId, doing: string, { stderr }: Finished): TaskflowError {
  return new TaskflowError("failed", `${engine[0]} could not ${doing} the container ${name}:\n${stderr}`);
}

/** Nothing if there is no such container. */
export async function inspectContainer(id: ContainerId, signal: AbortSignal): Promise<ContainerState | undefined> {
  const finished = await client(id, ["container", "inspect", "--format", "{{json .State}}", id.name], { signal });
  if (finished.status === 0) return JSON.parse(finished.stdout) as ContainerState;
  if (NO_SUCH_CONTAINER.test(finished.stderr)) return undefined;
  throw clientFailure(id, "inspect", finished);
}

/** Kills and removes it, if it exists. That goes on even if the task's process is killed meanwhile. */
export async function removeContainer(id: ContainerId): Promise<void> {
  const finished = await client(id, ["rm", "--force", "--volumes", id.name], { detached: true });
  if (finished.status !== 0 && !NO_SUCH_CONTAINER.test(finished.stderr)) throw clientFailure(id, "remove", finished);
}
