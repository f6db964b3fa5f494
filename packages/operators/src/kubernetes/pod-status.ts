/** What the status of a Job and its pod says of the container. */
import type { V1ContainerStateTerminated, V1Job, V1Pod } from "@kubernetes/client-node";
import { CONTAINER } from "./objects.js";

export type Progress =
  | { state: "pending"; why: string }
  | { state: "running" }
  | { state: "exited"; exit: V1ContainerStateTerminated }
  /** `why` follows the Job's name in the error. */
  | { state: "lost"; why: string };

/** The first failure to pull is `ErrImagePull`, and the kubelet goes on to `ImagePullBackOff`. */
const NO_IMAGE = ["ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];

const explain = (detail: { reason?: string; message?: string } | undefined): string =>
  [detail?.reason, detail?.message].filter(Boolean).join(": ");

export function progressOf({ metadata, status = {} }: V1Pod): Progress {
  const main = status.containerStatuses?.find(({ name }) => name === CONTAINER)?.state;
  const condition = (type: string, is: string): { reason?: string; message?: string } | undefined =>
    status.conditions?.find((each) => each.type === type && each.status === is);

  if (main?.terminated || status.phase === "Failed") {
    // A program that is told to stop may well exit with 0, with its work half done.
    const disruption = status.reason ? status : condition("DisruptionTarget", "True");
    if (disruption) return { state: "lost", why: `lost its pod (${explain(disruption)}).` };
    if (metadata?.deletionTimestamp) return { state: "lost", why: "lost its pod, which was deleted." };
    if (main?.terminated) return { state: "exited", exit: main.terminated };
    const init = status.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
    return {
      state: "lost",
      why: `failed before its container started${init ? `, in the init container ${init.name}` : ""}.`,
    };
  }
  for (const { image, state } of [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]) {
    if (!NO_IMAGE.includes(state?.waiting?.reason ?? "")) continue;
    const fix = "Check its name, and the imagePullSecrets of `podSpec`";
    return { state: "lost", why: `cannot get the image "${image}" (${explain(state?.waiting)}). ${fix}.` };
  }
  if (main?.running) return { state: "running" };
  return { state: "pending", why: explain(main?.waiting ?? condition("PodScheduled", "False")) || "Pending" };
}

/** For a Job that has no pod. `lastPod` is the last that was seen of one. */
export function progressWithoutPod(job: V1Job | undefined, lastPod: V1Pod | undefined): Progress {
  if (!job) return { state: "lost", why: "was deleted before its result was read." };
  const last = lastPod && progressOf(lastPod);
  if (last?.state === "lost") return last;
  const ending = job.status?.conditions?.find(
    ({ type, status }) => status === "True" && ["Failed", "Complete"].includes(type),
  );
  if (last || ending)
    return { state: "lost", why: `lost its pod before its result was read (${explain(ending) || "it was deleted"}).` };
  return {
    state: "pending",
    why: "The Job has no pod. `kubectl describe job` shows whether a quota or a policy refuses it",
  };
}
