/** The objects that a call creates. */
import type { V1Container, V1EnvVar, V1Job, V1PodSpec, V1Secret } from "@kubernetes/client-node";
import { findScope } from "@taskflow/sdk/scope";
import type { ImageRun } from "../jobs/image-run.js";
import type { KubernetesJobOptions } from "./kubernetes-job.js";

export const CONTAINER = "main";
/** The label by which a Job's pod is found. */
export const JOB_LABEL = "taskflow/job";
/** The cluster removes a finished Job that no attempt came back for after this many seconds. */
const LEFTOVER_LIFE = 7 * 24 * 3600;
const PULL_POLICIES = { missing: "IfNotPresent", always: "Always", never: "Never" };

export function jobObject(name: string, run: ImageRun, options: KubernetesJobOptions): V1Job {
  const podSpec = (options.podSpec ?? {}) as Partial<V1PodSpec>;
  const given = (options.containerSpec ?? {}) as { env?: V1EnvVar[]; resources?: { limits?: Record<string, string> } };
  // Kubernetes expands $(NAME) in a command, and reads $$ as $.
  const asText = (words: string[]): string[] => words.map((word) => word.split("$").join("$$"));
  const limits = {
    ...(run.memory && { memory: `${run.memory}` }),
    ...(run.cpus && { cpu: `${Math.ceil(run.cpus * 1000)}m` }),
  };
  const env = Object.keys(run.env).map((key) => ({ name: key, valueFrom: { secretKeyRef: { name, key } } }));
  const container: V1Container = {
    imagePullPolicy: PULL_POLICIES[run.pull],
    ...given,
    name: CONTAINER,
    image: run.image,
    ...(run.entrypoint.length > 0 && { command: asText(run.entrypoint) }),
    ...(run.command.length > 0 && { args: asText(run.command) }),
    ...(run.cwd !== undefined && { workingDir: run.cwd }),
    env: [...env, ...(given.env ?? [])],
    resources: { ...given.resources, limits: { ...given.resources?.limits, ...limits } },
  };
  const labels = { ...options.labels, "app.kubernetes.io/managed-by": "taskflow", [JOB_LABEL]: name };
  const context = findScope()?.context;
  const origin = context && {
    "taskflow/dag": context.dagId,
    "taskflow/run": context.runId,
    "taskflow/task": context.taskId,
  };
  const annotations = { ...options.annotations, ...origin };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, labels, annotations },
    spec: {
      // The task's own retries decide whether it runs again.
      backoffLimit: 0,
      ttlSecondsAfterFinished: LEFTOVER_LIFE,
      template: {
        metadata: { labels, annotations },
        spec: { ...podSpec, restartPolicy: "Never", containers: [container, ...(podSpec.containers ?? [])] },
      },
    },
  };
}

/** Holds `env`, so that no value shows in the Job or its pod. The cluster removes it with its Job. */
export function secretObject(job: V1Job, run: ImageRun): V1Secret {
  const { name, uid } = job.metadata!;
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: name!, ownerReferences: [{ apiVersion: "batch/v1", kind: "Job", name: name!, uid: uid! }] },
    immutable: true,
    stringData: run.env,
  };
}
