import { registerJobKind } from "@taskflow/sdk/job-records";
import type { Parsed, Schema } from "@taskflow/sdk/schema";
import type { ImageOptions } from "../jobs/image.js";
import { lazy } from "../lazy.js";
import type { ContainerId } from "./engine.js";

/** A folder or file of the machine, or a named volume, at `target` inside the container. */
export type Mount = ({ source: string } | { volume: string }) & { target: string; readOnly?: boolean };

/** How an image runs on Docker or Podman. */
export interface ContainerOptions extends ImageOptions {
  /** A relative `source` starts from the project's root. Default: none. */
  mounts?: readonly Mount[] | undefined;
  /** Such as `"none"` or `"host"`. Default: the engine's own. */
  network?: string | undefined;
  /** Such as `"1000:1000"`. Default: the image's own. */
  user?: string | undefined;
  /** More flags for `docker create`, such as `["--gpus", "all"]`. Default: none. */
  flags?: readonly string[] | undefined;
  /** The client, alone or with its own flags. Default: `TASKFLOW_CONTAINER_ENGINE`, or else `docker` or `podman` from the PATH. */
  engine?: string | readonly string[] | undefined;
}

const implementation = lazy(() => import("./run.js"));

registerJobKind("container", async ({ started }) => {
  if (started) await (await implementation()).removeContainer(started.id as ContainerId);
});

/** Runs an image on Docker or Podman, and checks and types the JSON in the last line of its stdout with a zod schema. */
export function container<S extends Schema>(options: ContainerOptions & { result: S }): Promise<Parsed<S>>;
/** Runs an image on Docker or Podman, and resolves to the last line of its stdout. Its output is the task's log. */
export function container(options: ContainerOptions): Promise<string>;
export async function container(options: ContainerOptions & { result?: Schema }): Promise<unknown> {
  return (await implementation()).runContainer(options);
}
