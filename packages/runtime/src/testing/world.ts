/** A project that exists only in memory: its build, its secrets, and a record of what its code does. */
import { readFile } from "node:fs/promises";
import { StringDecoder } from "node:string_decoder";
import { assetName } from "@taskflow/sdk/asset-names";
import { encode } from "@taskflow/sdk/codec";
import type { Config } from "@taskflow/sdk/config";
import { parseConnection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Manifest, TaskManifest } from "@taskflow/sdk/manifest";
import type { TaskClass } from "@taskflow/sdk/metadata";
import type { Notifier } from "@taskflow/sdk/notifier";
import { poolsOf, toRate } from "@taskflow/sdk/pools";
import type { VariableText } from "@taskflow/sdk/scope";
import { DEFAULT_POOL, DEFAULT_POOL_SLOTS, LISTENER_METHODS } from "@taskflow/sdk/states";
import { toVariableText } from "@taskflow/sdk/variable";
import { mapKey } from "../graph/map-key.js";
import type { DagPlan } from "../graph/plan.js";
import type { InstanceId } from "../graph/types.js";
import type { Host } from "../runners/types.js";
import { Masker } from "../logs/mask.js";
import { createHost } from "../runners/host.js";
import type { SchedulerStore } from "../shell/types.js";
import { createSecrets } from "../secrets/secrets.js";
import type { TriggerRow } from "../store/rows.js";
import { readRun } from "../store/run-reads.js";
import { saveSetting } from "../store/settings.js";
import type { Database } from "../store/database.js";
import { applyDeclaredPools } from "../store/declared-pools.js";
import type { ReadWatch } from "../worker/cache/watch.js";
import type { WorkScope } from "../worker/scope.js";
import type { LoadedDag, Surroundings } from "../worker/surroundings.js";
import { expectName, loadDag, type Stub, wireDag, type WiredDag } from "./stubs.js";
import type { DagRun, WithFlow, RunDagOptions } from "./types.js";
import { VirtualClock } from "./virtual-clock.js";

const BUILD = "0".repeat(16);
const LOG_TAIL_LINES = 20;

export class World implements Surroundings {
  readonly store: SchedulerStore;
  readonly variables = new Map<string, VariableText>();
  readonly host: Host;
  readonly hasXComBackend: boolean;
  readonly ignoresOverrides = true;
  readonly usesCache: boolean;
  /** It is the same for all tests, so that one run can take the cache of another. */
  readonly cacheSecret = "runDag";
  readWatch: ReadWatch | undefined;
  readonly callTimeout = 30_000;
  readonly clock: VirtualClock = new VirtualClock();
  /** The DAG under test. */
  readonly main: DagPlan;
  readonly triggered: DagRun["triggered"] = [];
  readonly emails: DagRun["emails"] = [];
  private readonly dags = new Map<string, LoadedDag>();
  private readonly manifest: Manifest;
  private readonly masker = new Masker();
  private readonly logs = new Map<string, { text: string; decoder: StringDecoder }>();

  /** Builds the DAGs and creates the pools. */
  static async create(db: Database, tested: WiredDag, options: RunDagOptions<WithFlow>): Promise<World> {
    const wire = (each: TaskClass): Promise<WiredDag> => wireDag(each, options.config?.policies);
    const world = new World(db, tested, await Promise.all((options.dags ?? []).map(wire)), options);
    await applyDeclaredPools(db, world.manifest.config);
    if (options.config?.baseUrl) await saveSetting(db, "base_url", options.config.baseUrl);
    return world;
  }

  private constructor(
    db: Database,
    tested: WiredDag,
    dags: readonly WiredDag[],
    private readonly options: RunDagOptions<WithFlow>,
  ) {
    const { stubs, stubsById, approvals = {}, config = {} } = options;
    const real = new Set(dags.map((other) => other.dag.id));
    const standIn = (task: TaskManifest): Stub | undefined => this.standIn(task, real);
    const main = loadDag(tested, { byMethod: stubs, byId: stubsById, standIn });
    const all = [...dags.map((other) => loadDag(other, { standIn })), main];
    for (const loaded of all) this.dags.set(loaded.plan.dag.id, loaded);
    this.main = main.plan;

    const plans = [...this.dags.values()].map(({ plan }) => plan);
    const tasks = plans.flatMap(({ dag }) => dag.tasks);
    this.usesCache = tasks.some(({ fingerprint }) => fingerprint);
    const approvalIds = tasks.filter(({ kind }) => kind === "approval").map(({ id }) => id);
    for (const id of Object.keys(approvals)) expectName("approvals", id, approvalIds, "an approval");

    const manifest: Manifest = {
      version: 1,
      hash: BUILD,
      config: configManifest(config, tasks),
      packages: {},
      files: [],
      dags: plans.map(({ dag }) => dag),
    };
    const builds = {
      file: async () => undefined,
      current: async () => manifest,
      manifest: async () => manifest,
      plan: async (_hash: string, dagId: string) => this.plan(dagId),
    };
    this.manifest = manifest;
    this.store = { db, builds };
    this.host = this.createHost();
    this.hasXComBackend = config.xcomBackend !== undefined;
  }

  private createHost(): Host {
    const { variables = {}, connections = {}, triggers = [] } = this.options;
    for (const [key, value] of Object.entries(variables)) this.variables.set(key, toVariableText(key, value));
    const urls = new Map(Object.entries(connections).map(([id, url]) => [id, parseConnection(id, url).url]));
    const host = createHost({ ...this.store, secrets: createSecrets(this.store.db) });
    return {
      ...host,
      getVariable: async (key) => this.variables.get(key) ?? null,
      setVariable: async (key, value) => void this.variables.set(key, value),
      readTriggers: async (runId) => {
        const run = (await readRun(this.store.db, runId))!;
        return triggers.map((trigger) => toTriggerRow(trigger, run.logical_date));
      },
      getConnection: async (id) => urls.get(id) ?? null,
    };
  }

  plan(dagId: string): DagPlan {
    return this.dag(dagId).plan;
  }

  dag(dagId: string): LoadedDag {
    const loaded = this.dags.get(dagId);
    if (loaded) return loaded;
    throw new TaskflowError("not_found", `There is no DAG "${dagId}" in this test. Add its class to the dags option.`);
  }

  async config(): Promise<Config> {
    return this.options.config ?? {};
  }

  async emailNotifier(to: readonly string[]): Promise<Notifier> {
    return { notify: (event) => void this.emails.push({ to: [...to], event }) };
  }

  readTemplate(file: string): Promise<string> {
    return readFile(file, "utf8");
  }

  addSecret(secret: string): void {
    this.masker.add(secret);
  }

  mask(text: string): string {
    return this.masker.mask(text);
  }

  write({ log }: WorkScope, output: string | Uint8Array): void {
    if (!log) return;
    const entry = this.logs.get(keyOf(log)) ?? { text: "", decoder: new StringDecoder() };
    entry.text += entry.decoder.write(output);
    this.logs.set(keyOf(log), entry);
  }

  /** All that an instance's attempts and callbacks have written. */
  logOf(instance: InstanceId & { runId: string }): string {
    return this.mask(this.logs.get(keyOf(instance))?.text ?? "");
  }

  async logTail(log: InstanceId & { runId: string }): Promise<string> {
    return this.logOf(log).trimEnd().split("\n").slice(-LOG_TAIL_LINES).join("\n");
  }

  /** A DAG that is not part of the test, or is on another server, is taken to succeed. */
  private standIn(task: TaskManifest, real: ReadonlySet<string>): Stub | undefined {
    if (task.kind !== "triggerDag" && task.kind !== "waitFor") return undefined;
    if (real.has(task.dagId) && !("connection" in task)) return undefined;
    return (params: unknown = {}) => {
      if (task.kind === "triggerDag") this.triggered.push({ dagId: task.dagId, params });
      return { runId: `stand-in-for-${task.dagId}` };
    };
  }
}

function toTriggerRow(trigger: NonNullable<RunDagOptions<WithFlow>["triggers"]>[number], runDate: number): TriggerRow {
  const { asset, dagId = "producer", runId = "producing-run", taskId = "produce", metadata } = trigger;
  const date = (trigger.logicalDate ?? trigger.dataInterval?.end)?.getTime() ?? runDate;
  return {
    uri: assetName(asset),
    dag_id: dagId,
    run_id: runId,
    task_id: taskId,
    logical_date: date,
    interval_start: trigger.dataInterval?.start.getTime() ?? date,
    metadata: metadata === undefined ? null : encode(metadata),
  };
}

function keyOf({ runId, taskId, mapIndex }: InstanceId & { runId: string }): string {
  return `${runId} ${mapKey(mapIndex)} ${taskId}`;
}

/** A pool that the config does not declare would be made at run time, so the test gets one that is large enough. */
function configManifest(
  { pools, listeners = [], policies, checkSlas, xcomBackend }: Config,
  tasks: TaskManifest[],
): Manifest["config"] {
  const sizes: NonNullable<Manifest["config"]["pools"]> = {};
  for (const [pool, slots] of tasks.flatMap(({ options }) => poolsOf(options)))
    if (pool !== DEFAULT_POOL) sizes[pool] = { slots: Math.max(sizes[pool]?.slots ?? DEFAULT_POOL_SLOTS, slots) };
  for (const [name, pool] of Object.entries(pools ?? {})) {
    const rate = toRate(pool.rate);
    if (rate && !(Number.isInteger(rate.limit) && rate.limit > 0 && rate.per > 0))
      throw new TaskflowError("invalid", `The rate of the pool "${name}" must be like { limit: 10, per: "1s" }.`);
    sizes[name] = { ...pool, rate };
  }
  return {
    pools: sizes,
    listeners: LISTENER_METHODS.filter((method) => listeners.some((listener) => listener[method])),
    outsideJobs: true,
    instancePolicy: policies?.taskInstance !== undefined,
    xcomBackend: xcomBackend !== undefined,
    checkSlas,
  };
}
