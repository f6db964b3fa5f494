import type { V1ContainerStateTerminated, V1Job } from "@kubernetes/client-node";
import { exactDuration, toMilliseconds } from "@taskflow/sdk/duration";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { Schema } from "@taskflow/sdk/schema";
import { failedExit, identityOf, type ImageRun, prepareImageRun, resultOf } from "../jobs/image-run.js";
import { type Ending, type Following, runJob } from "../jobs/life.js";
import { Cluster, Refusal } from "./cluster.js";
import type { JobAddress, KubernetesJobOptions } from "./kubernetes-job.js";
import { jobObject, secretObject } from "./objects.js";
import { PodLog } from "./pod-log.js";
import { progressOf, progressWithoutPod } from "./pod-status.js";
import { PodWatch } from "./pod-watch.js";

/** The longest wait for an event of the pod, in milliseconds. While there is no pod, only the Job shows a failure. */
const [WATCH_WITH_POD, WATCH_WITHOUT_POD] = [30_000, 2000];
/** The kubelet keeps only this many bytes of a termination message. */
const LONGEST_MESSAGE = 4096;

export async function runKubernetesJob(options: KubernetesJobOptions & { result?: Schema }): Promise<unknown> {
  const { kubeconfig, labels, annotations, podSpec, containerSpec, key, signal } = options;
  const run = await prepareImageRun("kubernetesJob", options);
  const startTimeout = toMilliseconds(options.startTimeout ?? "10m", "kubernetesJob's startTimeout");
  const cluster = await Cluster.connect(options);
  const context = cluster.config.getCurrentContext();
  const namespace = options.namespace ?? cluster.config.getContextObject(context)?.namespace ?? "default";
  const ending = await runJob<JobAddress, string>({
    name: "kubernetesJob",
    input: [identityOf(run), context, namespace, labels, annotations, podSpec, containerSpec],
    key,
    signal,
    // The name is recorded before the Job exists, so no crash can leave one that cannot be found.
    start: (name) => ({ kubeconfig, context, namespace, name }),
    follow: async (following) =>
      (await ensureCreated(cluster, following, run, options)) ?? awaitExit(cluster, following, run, startTimeout),
    remove: (address) => deleteJob(address, cluster),
  });
  return resultOf(ending, options.result);
}

/** Deletes a Job, if it exists. The cluster then stops and removes its pod, and removes its Secret. */
export async function deleteJob(address: JobAddress, connected?: Cluster): Promise<void> {
  const cluster = connected ?? (await Cluster.connect(address));
  const { name, namespace } = address;
  const send = (): Promise<unknown> =>
    cluster.batch.deleteNamespacedJob({ name, namespace, propagationPolicy: "Background" });
  await cluster.request(`delete the Job ${name}`, send, { tolerated: 404 });
}

function readJob(cluster: Cluster, { name, namespace }: JobAddress, signal: AbortSignal): Promise<V1Job | undefined> {
  return cluster.request("read the Job", () => cluster.batch.readNamespacedJob({ name, namespace }), {
    signal,
    tolerated: 404,
  });
}

/** Creates what an earlier attempt has not. Gives an ending if the cluster refuses. */
async function ensureCreated(
  cluster: Cluster,
  { id, isNew, stop: signal, log }: Following<JobAddress>,
  run: ImageRun,
  options: KubernetesJobOptions,
): Promise<Ending<never> | undefined> {
  const { name, namespace } = id;
  const create = <T>(what: string, send: () => Promise<T>): Promise<T | undefined> =>
    cluster.request(`create ${what} in the namespace ${namespace}`, send, { signal, tolerated: 409 });
  const found = isNew ? undefined : await readJob(cluster, id, signal);
  if (found) log(`Attached to the Job ${namespace}/${name}.`);
  try {
    const body = jobObject(name, run, options);
    const created = found ?? (await create("a Job", () => cluster.batch.createNamespacedJob({ namespace, body })));
    // A request whose answer was lost has been repeated, and has met the Job that it made.
    const job = created ?? (await readJob(cluster, id, signal));
    if (job && Object.keys(run.env).length > 0) {
      await create("the Secret for `env`", () =>
        cluster.core.createNamespacedSecret({ namespace, body: secretObject(job, run) }),
      );
    }
  } catch (error) {
    if (error instanceof Refusal && !found) return { error: error.message, unstarted: true };
    throw error;
  }
  return undefined;
}

async function awaitExit(
  cluster: Cluster,
  { id, detach: signal, log }: Following<JobAddress>,
  run: ImageRun,
  startTimeout: number,
): Promise<Ending<string>> {
  const job = `The Job ${id.namespace}/${id.name}`;
  const watch = new PodWatch(cluster, id, signal);
  const startBy = Date.now() + startTimeout;
  let [output, lastWhy]: [PodLog | undefined, string] = [undefined, ""];
  try {
    for (;;) {
      const pod = await watch.read();
      const progress = pod ? progressOf(pod) : progressWithoutPod(await readJob(cluster, id, signal), watch.lastPod);
      if (progress.state === "lost") return { error: `${job} ${progress.why}` };
      let longest = pod ? WATCH_WITH_POD : WATCH_WITHOUT_POD;
      if (progress.state === "pending") {
        if (Date.now() >= startBy)
          return {
            error: `${job} did not start within its startTimeout of ${exactDuration(startTimeout)}. ${progress.why}`,
          };
        if (pod && progress.why !== lastWhy) log(`${job} is pending. ${(lastWhy = progress.why)}`);
        longest = Math.min(longest, startBy - Date.now());
      } else {
        output ??= new PodLog(cluster, id.namespace, pod!.metadata!.name!);
        if (progress.state === "exited") return await endingOf(progress.exit, output, run, signal);
        output.follow();
      }
      await watch.changed(longest);
    }
  } finally {
    await output?.close();
  }
}

async function endingOf(
  { exitCode, reason, message = "" }: V1ContainerStateTerminated,
  output: PodLog,
  run: ImageRun,
  signal: AbortSignal,
): Promise<Ending<string>> {
  const unread = await output.finish(signal);
  if (exitCode !== 0) return failedExit(run, exitCode, reason === "OOMKilled", output.tail + message);
  if (Buffer.byteLength(message) >= LONGEST_MESSAGE) {
    return {
      exitCode,
      error: `The container's termination message was cut to ${LONGEST_MESSAGE} bytes. Print a larger result as the last line of the log.`,
    };
  }
  if (message !== "") return { result: message.replace(/\r?\n$/, "") };
  if (unread === undefined) return { result: output.lastLine.read() };
  const [cause] = messageOf(unread).split("\n");
  throw new TaskflowError(
    "failed",
    `The Job has succeeded, but its log, which holds its result, cannot be read (${cause}). Check that this account may get pods/log.`,
  );
}
