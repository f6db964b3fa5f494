import { messageOf } from "@taskflow/sdk/errors";
import type { Schema } from "@taskflow/sdk/schema";
import { failedExit, identityOf, type ImageRun, prepareImageRun, resultOf } from "../jobs/image-run.js";
import { type Ending, type Following, runJob } from "../jobs/life.js";
import type { ContainerOptions } from "./container.js";
import { createContainer } from "./create.js";
import { chooseEngine, client, clientFailure, type ContainerId, inspectContainer, removeContainer } from "./engine.js";
import { ContainerLog } from "./logs.js";

export { removeContainer };

/** The statuses, in Docker's and Podman's words, of a container that has not started and of one that has exited. */
const UNSTARTED = ["created", "configured", "initialized"];
const EXITED = ["exited", "stopped", "dead"];

export async function runContainer(options: ContainerOptions & { result?: Schema }): Promise<unknown> {
  const { mounts, network, user, flags, key, signal } = options;
  const engine = chooseEngine(options.engine);
  const run = await prepareImageRun("container", options, flags);
  const ending = await runJob<ContainerId, string>({
    name: "container",
    input: [identityOf(run), engine, mounts, network, user, flags],
    key,
    signal,
    // The name is recorded before the container exists, so no crash can leave one that cannot be found.
    start: (token) => ({ engine, name: token }),
    follow: async (following) => (await ensureStarted(following, run, options)) ?? awaitExit(following, run),
    remove: removeContainer,
  });
  return resultOf(ending, options.result);
}

/** Takes the container from wherever an earlier attempt left it to running. Gives an ending if it cannot start. */
async function ensureStarted(
  { id, isNew, stop, log }: Following<ContainerId>,
  run: ImageRun,
  options: ContainerOptions,
): Promise<Ending<never> | undefined> {
  const state = isNew ? undefined : await inspectContainer(id, stop);
  if (state && !UNSTARTED.includes(state.Status)) {
    log(`Attached to the container ${id.name}, which is ${state.Status}.`);
    return undefined;
  }
  // A client that was killed may have left half a container, which holds the name.
  if (!isNew) await removeContainer(id);
  const refusal = await createContainer(id, run, options, stop).catch(messageOf);
  stop.throwIfAborted();
  if (refusal !== undefined) return { error: refusal, unstarted: true };
  const started = await client(id, ["start", id.name], { signal: stop });
  return started.status === 0 ? undefined : { error: clientFailure(id, "start", started).message };
}

async function awaitExit({ id, detach: signal }: Following<ContainerId>, run: ImageRun): Promise<Ending<string>> {
  const output = new ContainerLog(id);
  const exited = new AbortController();
  const following = output.follow(exited.signal);
  const waited = await client(id, ["wait", id.name], { signal }).finally(() => (exited.abort(), following));
  const state = await inspectContainer(id, signal);
  if (!state) return { error: `The container ${id.name} of ${run.image} was removed before its result was read.` };
  if (!EXITED.includes(state.Status)) throw clientFailure(id, "wait for", waited);
  const { stdout, stderr } = await output.readAll(signal);
  return state.ExitCode === 0 ? { result: stdout.read() } : failedExit(run, state.ExitCode, state.OOMKilled, stderr);
}
