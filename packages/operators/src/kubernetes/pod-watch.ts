import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import type { Cluster } from "./cluster.js";
import type { JobAddress } from "./kubernetes-job.js";
import { JOB_LABEL } from "./objects.js";

/** Milliseconds before the next list, after a watch has dropped or failed. */
const PAUSE = 250;
const LONGEST_PAUSE = 5000;

/** A Job's pod. Lists tell its state and a watch only says when to list again, so a lost event or version does no harm. */
export class PodWatch {
  /** The last that was seen of the pod, which may be gone. */
  lastPod: V1Pod | undefined;
  private resourceVersion: string | undefined;
  private pause = PAUSE;
  private readonly labelSelector: string;

  constructor(
    private readonly cluster: Cluster,
    private readonly address: JobAddress,
    private readonly signal: AbortSignal,
  ) {
    this.labelSelector = `${JOB_LABEL}=${address.name}`;
  }

  async read(): Promise<V1Pod | undefined> {
    const { cluster, labelSelector, signal } = this;
    const { namespace } = this.address;
    const list = (await cluster.request(
      "list the Job's pods",
      () => cluster.core.listNamespacedPod({ namespace, labelSelector }),
      { signal },
    ))!;
    this.resourceVersion = list.metadata?.resourceVersion;
    // Kubernetes may, rarely, start a second pod for a Job.
    const name = this.lastPod?.metadata?.name;
    const pod = name === undefined ? list.items[0] : list.items.find(({ metadata }) => metadata?.name === name);
    this.lastPod = pod ?? this.lastPod;
    return pod;
  }

  /** Resolves once the pod may have changed since `read`, and after `longest` milliseconds at the latest. */
  async changed(longest: number): Promise<void> {
    const { labelSelector, resourceVersion, signal } = this;
    const heard = new AbortController();
    let dropped = false;
    const onEnd = (): void => {
      dropped = !heard.signal.aborted;
      heard.abort();
    };
    const onEvent = (type: string, pod: V1Pod): void => {
      if (type === "ERROR") return onEnd();
      if (type !== "BOOKMARK" && pod.metadata?.name === (this.lastPod ?? pod).metadata?.name) this.lastPod = pod;
      heard.abort();
    };
    const pods = `/api/v1/namespaces/${encodeURIComponent(this.address.namespace)}/pods`;
    const opening = this.cluster.watcher.watch(pods, { labelSelector, resourceVersion }, onEvent, onEnd).catch(onEnd);
    await sleep(longest, null, { signal: AbortSignal.any([signal, heard.signal]) }).catch(() => {});
    void opening.then((request) => request?.abort());
    const pause = dropped ? Math.min(this.pause, longest) : 0;
    this.pause = dropped ? Math.min(2 * this.pause, LONGEST_PAUSE) : PAUSE;
    await sleep(pause, null, { signal }).catch(() => {});
    signal.throwIfAborted();
  }
}
