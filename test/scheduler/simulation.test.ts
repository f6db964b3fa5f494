import { setTimeout as sleep } from "node:timers/promises";
import { mapKey } from "@taskflow/runtime/graph/map-key";
import type { Outcome } from "@taskflow/runtime/runners/types";
import type { Command } from "@taskflow/runtime/scheduler/types";
import { encode } from "@taskflow/sdk/codec";
import { isTaskflowError } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import { isFinal } from "@taskflow/sdk/states";
import { expect, test } from "vitest";
import { type Random, seeded } from "../conformance/support/drive.js";
import type { Behaviour } from "../conformance/support/model.js";
import { randomBehaviour, randomDag } from "../conformance/support/random-dag.js";
import { type Machine, type Running, Stage } from "./support/stage.js";

const SEEDS = Number(process.env.TASKFLOW_SIMULATED_RUNS ?? 36);
const TOGETHER = 12;
const SLOTS = 3;
const OUTAGE = new Error("The store is away.");

/** A random DAG with retries, limits, deadlines and approvals. */
function demandingDag(seed: string, random: Random): DagManifest {
  const dag = randomDag(seed);
  const tasks = dag.tasks.map((task) => {
    const options = { ...task.options, pool: "few", retries: Math.floor(random() * 3), retryDelay: 1000, sla: 5000 };
    if (task.kind !== "task" || task.code.method !== "work" || random() > 0.15) return { ...task, options };
    const { code: _code, ...rest } = task;
    return { ...rest, kind: "approval" as const, options: { ...options, timeout: 3000 } };
  });
  return { ...dag, tasks, ...(random() < 0.5 && { maxActiveRuns: 1 }), ...(random() < 0.3 && { timeout: 8000 }) };
}

class Simulation {
  readonly faults: string[] = [];
  readonly #runs: string[] = [];
  readonly #commands = new Set<Promise<unknown>>();
  readonly #started = new Set<string>();
  /** The runs in which nothing was cleared, marked or resumed. */
  readonly #untouched = new Set<string>();
  readonly #succeeded = new Set<string>();
  #machines: Machine[] = [];

  constructor(
    private readonly stage: Stage,
    private readonly dag: DagManifest,
    private readonly behave: Behaviour,
    private readonly random: Random,
  ) {
    stage.onStart = (attempt) => {
      const name = `${nameOf(attempt)} #${attempt.attempt}`;
      if (this.#started.has(name)) this.faults.push(`${name} started twice`);
      this.#started.add(name);
      if (this.#untouched.has(attempt.runId) && this.#succeeded.has(nameOf(attempt)))
        this.faults.push(`${name} follows a success`);
      if (stage.running.length > SLOTS) this.faults.push(`${name} overfills the pool`);
      if (stage.running.filter((other) => nameOf(other) === nameOf(attempt)).length > 1)
        this.faults.push(`${name} runs beside another attempt`);
    };
  }

  async play() {
    this.#machines = [await this.#server()];
    if (this.random() < 0.3) this.#machines.push(await this.#server());
    for (let count = 0; count < 3; count++) {
      const { runId } = await this.#pick(this.#machines).scheduler.trigger({ dagId: this.dag.id });
      this.#runs.push(runId);
      this.#untouched.add(runId);
    }
    for (let step = 0; step < 120; step++) {
      await this.#disturb();
      if (this.random() < 0.6) await sleep(this.random() * 8);
    }
    for (const machine of this.#machines) machine.fault = () => {};
    const open = "SELECT run_id, state, stopping FROM runs WHERE ended_at IS NULL OR owner IS NOT NULL";
    const wind = async () => {
      for (const attempt of this.stage.running) this.#end(attempt);
      this.stage.clock.advanceTo(this.stage.clock.now() + 1000);
      return [...this.#commands, ...(await this.stage.db.all(open))];
    };
    await expect.poll(wind, { interval: 5 }).toEqual([]);
    const held = "SELECT resource FROM claims WHERE owner IN (SELECT id FROM owners)";
    await expect.poll(() => this.stage.db.all(held)).toEqual([]);
    await Promise.all(this.#machines.map(({ scheduler }) => scheduler.stop({ drain: true })));
    await this.#inspect();
  }

  async #server() {
    const machine = await this.stage.start();
    void machine.scheduler.stopped.then((failure) => {
      if (failure && !isTaskflowError(failure)) this.faults.push((failure as Error).stack!);
    });
    machine.scheduler.onCommit(({ instances }) => {
      for (const { state, run_id, task_id, map_key } of instances)
        if (state === "success") this.#succeeded.add(`${run_id} ${task_id} ${map_key}`);
    });
    return machine;
  }

  async #disturb() {
    const { stage } = this;
    const roll = this.random();
    const machine = this.#pick(this.#machines);
    if (roll < 0.65) this.#end(this.#pick(stage.running));
    else if (roll < 0.75) stage.clock.advanceTo(stage.clock.now() + 1000);
    else if (roll < 0.93) this.#command(machine);
    else if (roll < 0.97) {
      let steps = Math.floor(this.random() * 6);
      machine.fault = () => {
        if (steps-- === 0) throw OUTAGE;
      };
    } else {
      await (this.random() < 0.7 ? machine.kill() : machine.scheduler.stop({ drain: false }));
      this.#machines[this.#machines.indexOf(machine)] = await this.#server();
    }
  }

  #command({ scheduler }: Machine) {
    const runId = this.#pick(this.#runs);
    const where = { taskId: this.#pick(this.dag.tasks).id, mapIndex: this.#pick([[], [], [0], [1]]) };
    const approval = this.#pick(this.dag.tasks.filter(({ kind }) => kind === "approval")) ?? { id: where.taskId };
    const command = this.#pick<Command>([
      { type: "cancel" },
      { type: "resume" },
      { type: "clear", ...where, downstream: this.random() < 0.5, preview: false },
      { type: "mark", ...where, state: this.#pick(["success", "failed", "skipped"] as const), by: "a test" },
      { type: "approve", ...where, taskId: approval.id, approved: this.random() < 0.8, by: "a test" },
    ]);
    if (command.type !== "cancel" && command.type !== "approve") this.#untouched.delete(runId);
    const answer = scheduler.command(runId, command).catch((error: Error) => {
      if (error !== OUTAGE && !isTaskflowError(error)) this.faults.push(error.stack!);
    });
    this.#commands.add(answer);
    void answer.then(() => this.#commands.delete(answer));
  }

  #end(attempt: Running | undefined) {
    if (!attempt) return;
    const outcome = this.#outcome(attempt);
    if (outcome.type === "not_yet") this.#started.delete(`${nameOf(attempt)} #${attempt.attempt}`);
    attempt.end(outcome);
  }

  #outcome({ aborted, taskId, mapIndex }: Running): Outcome {
    const failed = { type: "failed", error: { name: "Error", message: "It failed." } } as const;
    const roll = this.random();
    if (aborted && roll < 0.7) return { type: "aborted" };
    if (roll < 0.1) return failed;
    if (roll < 0.15) return { type: "not_yet", every: 1000 };
    const manifest = this.dag.tasks.find(({ id }) => id === taskId)!;
    const { state, value } = this.behave(manifest, mapIndex, []) as { state: string; value?: unknown };
    if (state === "success") return { type: "success", value: encode(value), stops: value === false };
    return state === "failed" ? failed : { type: "skipped", message: "" };
  }

  async #inspect() {
    const { db, events } = this.stage;
    const delivered = new Set(events.map(({ eventId }) => eventId));
    for (const { id } of await db.all<{ id: string }>("SELECT run_id || '-' || seq AS id FROM outbox"))
      if (!delivered.has(id)) this.faults.push(`The event ${id} was lost`);
    for (const runId of this.#runs) {
      const heard = new Set<number>();
      for (const { eventId, taskId } of events.filter((event) => event.runId === runId)) {
        const seq = Number(eventId.split("-")[1]);
        if (taskId === undefined && [...heard].filter((other) => other < seq).length < seq - 1)
          this.faults.push(`The run's event ${eventId} overtook an earlier one`);
        heard.add(seq);
      }
      const run = await this.stage.run(runId);
      for (const { task_id, map_key, state } of await this.stage.instances(runId)) {
        const { allowFailure } = this.dag.tasks.find(({ id }) => id === task_id)!.options;
        const spoils = state === "cancelled" || (state.endsWith("failed") && !allowFailure);
        if (!isFinal(state) || (spoils && run.state === "success"))
          this.faults.push(`${runId} ended as ${run.state} with ${task_id} ${map_key} ${state}`);
      }
    }
    const left = await db.all<object>("SELECT reason FROM waits");
    this.faults.push(...left.map((row) => `Left behind: ${JSON.stringify(row)}`));
  }

  #pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.random() * choices.length)]!;
  }
}

function nameOf({ runId, taskId, mapIndex }: Running) {
  return `${runId} ${taskId} ${mapKey(mapIndex)}`;
}

async function simulate(seed: string) {
  const random = seeded(`${seed} events`);
  const dag = demandingDag(seed, random);
  const stage = await Stage.open([dag], {
    pools: { few: { slots: SLOTS } },
    listeners: ["onTaskSuccess", "onTaskFailed", "onRunSuccess", "onRunCancelled", "onRunQueued", "onSlaMiss"],
    instancePolicy: random() < 0.3,
  });
  const simulation = new Simulation(stage, dag, randomBehaviour(seed, dag, 0.05), random);
  await simulation.play().catch((error: Error & { actual?: unknown }) => {
    simulation.faults.push(`${error.message} ${JSON.stringify(error.actual)}`);
  });
  return simulation.faults.map((fault) => `${seed}: ${fault}`);
}

// A seed fixes the DAG and the choices. Their timing is real, so it varies a little from one time to the next.
test.each(Array.from({ length: SEEDS / TOGETHER }, (_, batch) => batch * TOGETHER))(
  "runs end, limits hold and nothing is lost or repeated under commands, outages and kills, from seed %i",
  async (first) => {
    const faults = await Promise.all(Array.from({ length: TOGETHER }, (_, n) => simulate(`seed ${first + n}`)));
    expect(faults.flat()).toEqual([]);
  },
);
