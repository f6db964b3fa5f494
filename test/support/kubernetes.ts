/**
 * A stand-in for the parts of a Kubernetes API server that `kubernetesJob` uses, after the API's reference: Jobs,
 * Secrets, lists and watches of pods, and their logs. The test plays the kubelet.
 */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { temporaryFolder } from "./project.js";

/** An object of the API, as JSON. */
interface Resource {
  metadata: {
    name: string;
    namespace?: string | undefined;
    uid?: string;
    resourceVersion?: string;
    labels: Record<string, string>;
    ownerReferences?: { uid: string }[];
  };
}

interface Job extends Resource {
  spec: { template: Resource & { spec: { containers: [{ name: string; image: string }] } } };
}

const TOKEN = "dummy-token";
const ROUTE = /^\/(?:api|apis\/batch)\/v1\/namespaces\/([^/]+)\/(\w+)(?:\/([^/]+))?(\/log)?$/;

export class Pod {
  readonly metadata: Resource["metadata"];
  status: {
    phase: string;
    conditions?: object[];
    containerStatuses?: { state: { running?: object; terminated?: object }; [field: string]: unknown }[];
  } = { phase: "Pending" };
  readonly lines: { time: string; text: string }[] = [];
  readonly followers = new Set<ServerResponse>();

  constructor(
    private readonly cluster: TestCluster,
    readonly job: Job,
  ) {
    const { name, namespace } = job.metadata;
    this.metadata = { name: `${name}-x7k2p`, namespace, labels: job.spec.template.metadata.labels };
  }

  get state() {
    return this.status.containerStatuses?.[0]!.state ?? {};
  }

  set(phase: string, state: object, more: object = {}) {
    const [{ name, image }] = this.job.spec.template.spec.containers;
    this.status = {
      phase,
      containerStatuses: [{ name, image, imageID: "", ready: false, restartCount: 0, state }],
      ...more,
    };
    this.cluster.announce("MODIFIED", this);
  }

  start() {
    this.set("Running", { running: {} });
  }

  /** Every two lines share a time, and all share a second. */
  print(...texts: string[]) {
    for (const text of texts) {
      const line = { time: `2027-01-02T03:04:05.${String(this.lines.length >> 1).padStart(9, "0")}Z`, text };
      this.lines.push(line);
      for (const follower of this.followers) follower.write(`${line.time} ${text}`);
    }
  }

  exit(exitCode: number, terminated: object = {}, more: object = {}) {
    for (const follower of this.followers) follower.end();
    this.set(exitCode === 0 ? "Succeeded" : "Failed", { terminated: { exitCode, ...terminated } }, more);
  }

  toJSON() {
    return { kind: "Pod", apiVersion: "v1", metadata: this.metadata, status: this.status };
  }
}

export class TestCluster {
  readonly kubeconfig = path.join(temporaryFolder(), "kubeconfig");
  readonly jobs = new Map<string, Resource>();
  readonly secrets = new Map<string, Resource>();
  readonly pods = new Set<Pod>();
  /** Every pod that there has been. */
  readonly history: Pod[] = [];
  readonly watches = new Map<ServerResponse, string>();
  /** Each answers one request, such as "POST jobs". "lose" acts on it, then drops the connection. */
  readonly faults: [request: string, answer: number | "lose" | "expired"][] = [];
  private readonly events: { type: string; object: Resource }[] = [];
  private readonly server = createServer((request, response) => void this.serve(request, response));

  static async start() {
    const cluster = new TestCluster();
    await once(cluster.server.listen(0, "127.0.0.1"), "listening");
    const server = `http://127.0.0.1:${(cluster.server.address() as AddressInfo).port}`;
    const config = {
      clusters: [{ name: "local", cluster: { server, "insecure-skip-tls-verify": true } }],
      users: [{ name: "tester", user: { token: TOKEN } }],
      contexts: [{ name: "test", context: { cluster: "local", user: "tester", namespace: "etl" } }],
      "current-context": "test",
    };
    writeFileSync(cluster.kubeconfig, JSON.stringify(config));
    onTestFinished(() => cluster.stop());
    return cluster;
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  /** The pod of the nth Job, once it is being watched. */
  async pod(n = 0) {
    await expect
      .poll(() => this.history[n] && [...this.watches.values()].some((each) => selects(each, this.history[n]!)))
      .toBe(true);
    return this.history[n]!;
  }

  announce(type: string, pod: Pod) {
    pod.metadata.resourceVersion = String(this.events.length + 1);
    const event = { type, object: structuredClone(pod.toJSON()) };
    this.events.push(event);
    for (const [watch, selector] of this.watches) if (selects(selector, pod)) watch.write(`${JSON.stringify(event)}\n`);
  }

  remove(pod: Pod) {
    this.pods.delete(pod);
    this.announce("DELETED", pod);
  }

  /** Cuts each watch, and each log in the middle of a line. */
  dropStreams() {
    for (const watch of this.watches.keys()) watch.destroy();
    for (const { followers } of this.pods) {
      for (const follower of followers) follower.write("2027-01-02T03:04:05.9Z hal", () => follower.destroy());
      followers.clear();
    }
  }

  private async serve(request: IncomingMessage, response: ServerResponse) {
    const { pathname, searchParams: query } = new URL(request.url!, "http://server");
    const [, namespace, resource, name = "", log] = ROUTE.exec(pathname) ?? [];
    const what = query.has("watch") ? "WATCH pods" : `${request.method} ${log ? "log" : resource}`;
    const at = this.faults.findIndex(([faulty]) => faulty === what);
    const fault = at < 0 ? undefined : this.faults.splice(at, 1)[0]![1];
    const send = (code: number, body: object) => {
      if (fault === "lose") response.destroy();
      else response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(body));
    };
    const status = (code: number, message: string) => ({
      kind: "Status",
      apiVersion: "v1",
      status: "Failure",
      message,
      code,
    });
    const refuse = (code: number, message: string) => send(code, status(code, message));
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return refuse(401, "Unauthorized");
    if (typeof fault === "number") return refuse(fault, `${resource} is not to be had`);
    if (fault === "expired") return send(200, { type: "ERROR", object: status(410, "too old resource version") });

    const selector = query.get("labelSelector") ?? "";
    if (what === "WATCH pods") return this.watch(response, selector, Number(query.get("resourceVersion")));
    if (what === "GET pods") {
      const items = [...this.pods].filter((pod) => pod.metadata.namespace === namespace && selects(selector, pod));
      return send(200, { kind: "PodList", metadata: { resourceVersion: String(this.events.length) }, items });
    }
    if (what === "GET log") {
      const pod = [...this.pods].find(({ metadata }) => metadata.name === name);
      if (!pod?.state.running && !pod?.state.terminated) return refuse(pod ? 400 : 404, "no log");
      const since = query.get("sinceTime")?.slice(0, -1) ?? "";
      response.writeHead(200).flushHeaders();
      for (const { time, text } of pod.lines) if (time >= since) response.write(`${time} ${text}`);
      if (query.get("follow") !== "true" || pod.state.terminated) return response.end();
      pod.followers.add(response.on("close", () => pod.followers.delete(response)));
      return;
    }

    const objects = resource === "jobs" ? this.jobs : this.secrets;
    if (request.method === "POST") {
      const object = (await json(request)) as Job;
      if (!/^[a-z0-9][a-z0-9-]{0,62}$/.test(object.metadata.name)) return refuse(422, "metadata.name: Invalid value");
      if (objects.has(object.metadata.name)) return refuse(409, "already exists");
      objects.set(Object.assign(object.metadata, { namespace, uid: randomUUID() }).name, object);
      if (resource === "jobs") this.createPod(object);
      return send(201, object);
    }
    const object = objects.get(name);
    if (!object) return refuse(404, `${resource} "${name}" not found`);
    if (request.method === "DELETE") this.deleteJob(object, query.get("propagationPolicy"));
    return send(200, object);
  }

  private watch(response: ServerResponse, selector: string, version: number) {
    response.writeHead(200, { "content-type": "application/json" }).flushHeaders();
    for (const event of this.events.slice(version))
      if (selects(selector, event.object)) response.write(`${JSON.stringify(event)}\n`);
    this.watches.set(
      response.on("close", () => this.watches.delete(response)),
      selector,
    );
  }

  private createPod(job: Job) {
    const pod = new Pod(this, job);
    this.pods.add(pod);
    this.history.push(pod);
    this.announce("ADDED", pod);
  }

  /** Without a policy, a Job of batch/v1 leaves what it owns. */
  private deleteJob(job: Resource, policy: string | null) {
    this.jobs.delete(job.metadata.name);
    if (policy !== "Background" && policy !== "Foreground") return;
    for (const pod of this.pods) if (pod.job === job) this.remove(pod);
    for (const [name, { metadata }] of this.secrets)
      if (metadata.ownerReferences?.[0]!.uid === job.metadata.uid) this.secrets.delete(name);
  }
}

function selects(selector: string, { metadata }: Resource) {
  const [label = "", value] = selector.split("=");
  return metadata.labels[label] === value;
}
