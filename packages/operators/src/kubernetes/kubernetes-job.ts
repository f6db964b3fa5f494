import type { Duration } from "@taskflow/sdk/duration";
import { registerJobKind } from "@taskflow/sdk/job-records";
import type { Parsed, Schema } from "@taskflow/sdk/schema";
import type { ImageOptions } from "../jobs/image.js";
import { lazy } from "../lazy.js";

/** How an image runs as a Kubernetes Job. */
export interface KubernetesJobOptions extends ImageOptions {
  /** A file's path. Default: `KUBECONFIG`, `~/.kube/config`, or the service account of the pod that the worker is in. */
  kubeconfig?: string | undefined;
  /** Default: the kubeconfig's current one. */
  context?: string | undefined;
  /** Default: the context's, or else `"default"`. */
  namespace?: string | undefined;
  /** For the Job and its pod. Default: none. */
  labels?: Readonly<Record<string, string>> | undefined;
  /** For the pod. Default: none. */
  annotations?: Readonly<Record<string, string>> | undefined;
  /** More fields of the pod's spec, such as `serviceAccountName`, `nodeSelector` and `volumes`. Default: none. */
  podSpec?: Readonly<Record<string, unknown>> | undefined;
  /** More fields of the container, such as `volumeMounts`, `envFrom` and `resources`. Default: none. */
  containerSpec?: Readonly<Record<string, unknown>> | undefined;
  /** How long the container may take to start. Default: `"10m"`. */
  startTimeout?: Duration | undefined;
}

/** All that it takes to find a Job again. */
export interface JobAddress {
  kubeconfig: string | undefined;
  context: string;
  namespace: string;
  name: string;
}

const implementation = lazy(() => import("./run.js"));

registerJobKind("kubernetesJob", async ({ started }) => {
  if (started) await (await implementation()).deleteJob(started.id as JobAddress);
});

/** Runs an image as a Kubernetes Job, and checks and types the JSON of its result with a zod schema. */
export function kubernetesJob<S extends Schema>(options: KubernetesJobOptions & { result: S }): Promise<Parsed<S>>;
/** Runs an image as a Kubernetes Job, and resolves to its termination message, or else to the last line of its log. */
export function kubernetesJob(options: KubernetesJobOptions): Promise<string>;
export async function kubernetesJob(options: KubernetesJobOptions & { result?: Schema }): Promise<unknown> {
  return (await implementation()).runKubernetesJob(options);
}
