/** Pools' rates, `pools` and `maxActiveBy`: what the project has of them, and what they promise. */
import type { Job, Lane } from "@taskflow/runtime/runners/types";
import type { ClaimRow } from "@taskflow/runtime/store/rows";
import { encode } from "@taskflow/sdk/codec";
import type { TaskSettings } from "@taskflow/sdk/manifest";
import { node } from "../scheduler/support/manifests.js";
import type { Attempt } from "./invariants.js";
import type { Process, World } from "./world.js";

export const POOLS: Record<string, number> = { default_pool: 128, few: 3, other: 2, rated: 4 };
export const RATE = { limit: 3, per: 25 };
const TENANTS = ["a", "a", "b", "a", "c", "b"];

export function randomPools({ chance, pick }: World): TaskSettings {
  if (chance(0.45)) return { pool: "few", poolSlots: pick([1, 1, 1, 2, 3]) };
  const several = [
    { few: 1, other: 1 },
    { other: 2, few: 3 },
    { other: 1, rated: 2 },
    { rated: 1, few: 2 },
  ] as const;
  return pick<TaskSettings>([{}, {}, { pool: "other" }, { pool: "rated" }, ...several.map((pools) => ({ pools }))]);
}

export const keyedTask = (world: World) =>
  node("keyed", {
    map: { kind: "value", value: encode(TENANTS.map((tenant) => ({ tenant }))) },
    args: [{ kind: "item", of: "keyed" }],
    options: { ...randomPools(world), maxActiveBy: { field: "tenant", limit: 1 + world.below(2) } },
  });

const slotsIn = (pool: string, { pools, pool: only = "default_pool", poolSlots = 1 }: TaskSettings) =>
  pools ? (pools[pool] ?? 0) : Number(only === pool) * poolSlots;

export class Limits {
  readonly #starts: number[] = [];
  readonly #lanes = new Map<Lane, { process: Process; job: Job; options: TaskSettings }>();

  constructor(private readonly world: World) {}

  reserved(lane: Lane, process: Process, job: Job, options: TaskSettings) {
    this.#lanes.set(lane, { process, job, options });
  }

  freed(lane: Lane) {
    this.#lanes.delete(lane);
  }

  began({ name, task, mapIndex }: Attempt, running: readonly Attempt[]) {
    const { world } = this;
    const { options } = task.manifest;
    for (const [pool, size] of Object.entries(POOLS)) {
      const used = running.reduce((sum, other) => sum + slotsIn(pool, other.task.manifest.options), 0);
      if (used > size) world.fault(`${name} overfills the pool ${pool}`);
    }
    if (slotsIn("rated", options) > 0) {
      if (world.now < (this.#starts.at(-RATE.limit) ?? -Infinity) + RATE.per) world.fault(`${name} passes the rate`);
      this.#starts.push(world.now);
    }
    if (!options.maxActiveBy) return;
    const alike = running.filter(
      (other) => other.task.id === task.id && TENANTS[other.mapIndex[0]!] === TENANTS[mapIndex[0]!],
    );
    if (alike.length > options.maxActiveBy.limit) world.fault(`${name} passes maxActiveBy`);
  }

  /**
   * A process claims exactly what its jobs hold of each pool, and no more than they need of anything else.
   * A job of a broken run keeps its lane after its end, so it may hold nothing.
   */
  checkClaims(process: Process, claims: readonly ClaimRow[], brokenRuns: ReadonlySet<string>) {
    const lanes = [...this.#lanes.values()].filter((lane) => lane.process === process);
    const sound = lanes.filter(({ job }) => !job.runs.some(({ runId }) => brokenRuns.has(runId)));
    for (const pool of Object.keys(POOLS)) {
      const heldBy = (some: typeof lanes) => some.reduce((sum, { options }) => sum + slotsIn(pool, options), 0);
      const held = heldBy(lanes);
      const stored = claims.find(({ resource }) => resource === `pool:${pool}`)?.held ?? 0;
      if (stored > held || stored < heldBy(sound))
        this.world.fault(`${process.name} claims ${stored} slots of ${pool} and holds ${held}`);
    }
    const needs = lanes.flatMap(({ job }) => job.needs ?? []);
    for (const { resource, held } of claims) {
      const needed = needs.reduce((sum, need) => sum + (need.resource === resource ? need.amount : 0), 0);
      if (held > needed) this.world.fault(`${process.name} claims ${held} of ${resource} and needs ${needed}`);
    }
  }
}
