import { writeFileSync } from "node:fs";
import { kubernetesJob, type KubernetesJobOptions } from "@taskflow/operators/entries/operators";
import { expect, it } from "vitest";
import { z } from "zod";
import { statesOf } from "../support/states.js";
import { enterTask } from "../support/task-scope.js";
import { tracedProject } from "../support/traced.js";
import { type Pod, TestCluster } from "../support/kubernetes.js";

async function setUp() {
  const cluster = await TestCluster.start();
  const base = { kubeconfig: cluster.kubeconfig, image: "tools:1" };
  const run = (more: Partial<KubernetesJobOptions> = {}) =>
    kubernetesJob({ ...base, ...more }).catch((error: Error) => error.message);
  return {
    cluster,
    base,
    run,
    task: enterTask(),
    left: () => cluster.jobs.size + cluster.pods.size + cluster.secrets.size,
  };
}

it("creates one Job, with its environment in a Secret, and logs each line once through lost answers and dropped streams", async () => {
  const { cluster, base, task, left } = await setUp();
  cluster.faults.push(["POST jobs", "lose"], ["GET pods", 503], ["WATCH pods", "expired"]);
  const done = kubernetesJob({
    ...base,
    command: ["convert", "$(HOME) $$"],
    env: { TOKEN: "hunter22" },
    limits: { memory: "1GiB", cpus: 0.5 },
    podSpec: { serviceAccountName: "loader", volumes: [{ name: "scratch", emptyDir: {} }] },
    containerSpec: {
      volumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
      resources: { requests: { cpu: "100m" } },
    },
    result: z.object({ rows: z.int() }),
  });
  const pod = await cluster.pod();
  expect(pod.job).toMatchObject({ metadata: { namespace: "etl" }, spec: { backoffLimit: 0 } });
  expect(pod.job.spec.template.spec).toMatchObject({
    restartPolicy: "Never",
    serviceAccountName: "loader",
    containers: [
      {
        args: ["convert", "$$(HOME) $$$$"],
        env: [{ name: "TOKEN", valueFrom: { secretKeyRef: { name: pod.job.metadata.name, key: "TOKEN" } } }],
        resources: { limits: { memory: "1073741824", cpu: "500m" }, requests: { cpu: "100m" } },
        volumeMounts: [{ mountPath: "/scratch" }],
      },
    ],
  });
  expect(JSON.stringify(pod.job)).not.toContain("hunter22");
  expect([...cluster.secrets.values()]).toMatchObject([{ stringData: { TOKEN: "hunter22" } }]);

  pod.start();
  pod.print("same\n", "same\n", "same\n");
  await expect.poll(() => task.log).toContain("same\nsame\nsame\n");
  cluster.dropStreams();
  pod.print("same\n", "naïve\n");
  await expect.poll(() => task.log).toContain("naïve");
  cluster.dropStreams();
  cluster.faults.push(["GET log", 500]);
  pod.print('{"rows":3}');
  pod.exit(0);
  expect(await done).toEqual({ rows: 3 });
  expect(task.log.replace(/^The Job .* is pending.*\n/, "")).toBe('same\nsame\nsame\nsame\nnaïve\n{"rows":3}');
  expect([cluster.history.length, left()]).toEqual([1, 0]);
});

const DRAINED = { conditions: [{ type: "DisruptionTarget", status: "True", reason: "EvictionByEvictionAPI" }] };

it.each<[string, (pod: Pod, cluster: TestCluster) => void, RegExp]>([
  ["writes a termination message", (pod) => (pod.print("noise\n"), pod.exit(0, { message: "42\n" })), /^42$/],
  ["writes one that is cut", (pod) => pod.exit(0, { message: "1".repeat(4096) }), /was cut to 4096 bytes/],
  ["fails", (pod) => (pod.print("no table\n"), pod.exit(2)), /exit code 2:\nno table/],
  ["runs out of memory", (pod) => pod.exit(137, { reason: "OOMKilled" }), /out of memory. Raise limits.memory/],
  [
    "is evicted",
    (pod) => pod.exit(137, {}, { reason: "Evicted", message: "The node was low on memory." }),
    /Evicted: The node was low/,
  ],
  ["exits with 0 as its node is drained", (pod) => pod.exit(0, {}, DRAINED), /lost its pod \(EvictionByEvictionAPI/],
  ["is deleted", (pod, cluster) => cluster.remove(pod), /lost its pod before its result was read/],
  [
    "cannot pull its image",
    (pod) => pod.set("Pending", { waiting: { reason: "ImagePullBackOff" } }),
    /cannot get the image "tools:1".*imagePullSecrets/,
  ],
])("says so and leaves nothing when its pod %s", async (_, play, expected) => {
  const { cluster, run, left } = await setUp();
  const done = run();
  play(await cluster.pod(), cluster);
  expect(await done).toMatch(expected);
  expect(left()).toBe(0);
});

it("is deleted by a timeout or a cancel, and if it never starts", async () => {
  const { cluster, run, task, left } = await setUp();
  const unscheduled = run({ startTimeout: "500ms" });
  await expect.poll(() => cluster.history).toHaveLength(1);
  const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message: "Insufficient cpu." }];
  cluster.history[0]!.status = { phase: "Pending", conditions };
  expect(await unscheduled).toMatch(/startTimeout of 500ms. Unschedulable: Insufficient cpu/);
  const stopped = run();
  (await cluster.pod(1)).start();
  task.abort.abort(new Error("timed out"));
  expect([await stopped, left()]).toEqual(["timed out", 0]);
});

it("names a refusal, a server that is away, and a kubeconfig that is wrong", async () => {
  const { cluster, run, left } = await setUp();
  cluster.faults.push(["POST secrets", 403]);
  expect(await run({ env: { A: 1 } })).toMatch(/refused to create the Secret .* \(403\): secrets is not to be had/);
  expect(left()).toBe(0);
  expect(await run({ context: "prod" })).toContain('context "prod". Set `context` to one of: test');
  cluster.stop();
  expect(await run()).toMatch(/Kubernetes at http:\/\/127.0.0.1:\d+ did not create a Job/);
  writeFileSync(cluster.kubeconfig, "users: [\n  token: hunter22 ]]");
  expect(await run()).toMatch(/^The kubeconfig cannot be read: (?![^]*hunter22)/);
});

it("is attached to again after kill -9 of its worker", async () => {
  const cluster = await TestCluster.start();
  const project = tracedProject(`
    import { kubernetesJob } from "taskflow-ts/operators";
    @dag({ id: "kept" })
    export class Kept {
      @task({ retries: 1, retryDelay: 0 })
      work() { trace("start"); return kubernetesJob({ image: "tools:1", env: { A: 1 }, kubeconfig: ${JSON.stringify(cluster.kubeconfig)} }); }
      flow(this: Flow<Kept>) { return this.work(); }
    }`);
  const running = project.json("run", "kept");
  const pod = await cluster.pod();
  pod.start();
  process.kill((await project.reached("start", "work")).pid, "SIGKILL");
  pod.print("done\n");
  await project.reached("start", "work", 2);
  pod.exit(0);
  const run = await running;
  expect([statesOf(run), run.result, cluster.history.length, cluster.jobs.size]).toEqual([
    { work: "success 2" },
    "done",
    1,
    0,
  ]);
});
