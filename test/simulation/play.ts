/** One seed: real schedulers, with their machine, shell and SQL, under a storm of commands and faults and then a calm. */
import type { Command } from "@taskflow/runtime/machine/types";
import { Scheduler } from "@taskflow/runtime/shell/scheduler";
import type { SchedulerKind } from "@taskflow/runtime/shell/types";
import type { Database } from "@taskflow/runtime/store/database";
import type { Owner } from "@taskflow/runtime/store/owners";
import { releaseOwner } from "@taskflow/runtime/store/recovery";
import type { RerunStore } from "@taskflow/runtime/timetable/rerun-source";
import { isTaskflowError } from "@taskflow/sdk/errors";
import { otherServer } from "./other-server.js";
import { type Attempt, Invariants } from "./invariants.js";
import { POOLS, RATE } from "./limits.js";
import { KEEPER, type Project, randomProject, WAITER } from "./project.js";
import { REMOTE_WORKER } from "./remote-job.js";
import { randomCommand } from "./repairs.js";
import { connect, emptyStore, type Link } from "./store.js";
import { Site } from "./workers.js";
import { Process, START, World } from "./world.js";

/** All in virtual milliseconds. */
const LEASE = 200;
const STORM = 500;
const LONGEST_CALM = 60_000;

interface Actor {
  process: Process;
  kind: SchedulerKind;
  scheduler?: Scheduler;
  onLost?: () => void;
  isStopping?: boolean;
  /** How many of its calls have not been answered. */
  calls: number;
}

class Play {
  readonly project: Project;
  readonly invariants: Invariants;
  readonly site: Site;
  readonly link: Link;
  readonly actors: Actor[] = [];
  readonly runIds: string[] = [];
  /** The processes that have acted on a commit in this step. */
  readonly toCheck = new Set<Process>();
  build = 0;
  lastId = 0;
  plannedTriggers = 0;
  secondCrashes: number;

  constructor(
    seed: number,
    readonly world: World,
    readonly db: Database,
  ) {
    this.project = randomProject(seed, world);
    this.invariants = new Invariants(world, db, this.project);
    this.site = new Site(world, db, this.project, this.invariants);
    this.invariants.states.onWrite = (attempt) => this.replaceInput(attempt);
    this.secondCrashes = world.pick([0, 0, 1, 2]);
    this.link = {
      flakiness: world.pick([0, 0, 0.002, 0.02]),
      commits: 0,
      committed: () => this.invariants.committed(),
    };
  }

  async run() {
    const { world, db } = this;
    for (const pool of Object.entries(POOLS)) await db.run("INSERT INTO pools (name, slots) VALUES (?, ?)", pool);
    await db.run("UPDATE pools SET rate_limit = ?, rate_per = ? WHERE name = 'rated'", [RATE.limit, RATE.per]);
    await db.run("INSERT INTO owners (id, kind, host, pid, started_at) VALUES (?, 'worker', '', 0, 0)", [
      REMOTE_WORKER,
    ]);
    for (let count = 1 + world.below(3); count > 0; count--) this.startServer();
    for (let count = 1 + world.below(3); count > 0; count--) world.after(10 + world.below(60), () => this.trigger());
    for (let count = world.below(10); count > 0; count--) world.after(20 + world.below(STORM), () => this.disturb());
    const repairsAt = Array.from({ length: world.pick([0, 0, 1, 3]) }, () => 100 + world.below(1.5 * STORM));
    for (const delay of repairsAt) world.after(delay, () => void this.repair());
    world.after(STORM + 20, () => {
      this.site.isStormy = false;
      this.link.flakiness = 0;
    });
    for (let lookAt = START + Math.max(STORM, ...repairsAt) + 30; world.faults.length === 0;) {
      await world.step();
      for (const process of this.toCheck) await this.invariants.checkClaims(process);
      this.toCheck.clear();
      if (world.now < lookAt) continue;
      lookAt = world.now + 100;
      const open = await db.all(
        "SELECT run_id, state, owner, stopping FROM runs WHERE ended_at IS NULL OR owner IS NOT NULL",
      );
      const busy = this.actors.filter(({ process, calls, kind }) => process.isAlive && (calls > 0 || kind !== "serve"));
      const isRecovering = await db.get(
        "SELECT 1 FROM (SELECT owner FROM claims UNION SELECT owner FROM jobs) WHERE owner NOT IN (SELECT id FROM owners)",
      );
      const isSilent = this.actors.some(
        ({ process }) => process.isSilent && this.invariants.isRegistered(process.name),
      );
      const isRepairing = (await this.invariants.periods.hasWork()) || (await this.invariants.repairs.isSpreading());
      if (open.length + busy.length + this.plannedTriggers === 0 && !isRecovering && !isSilent && !isRepairing)
        return this.invariants.checkEnd();
      if (world.now > START + LONGEST_CALM)
        world.fault(`It does not end: ${JSON.stringify([open, busy.map(({ process }) => process.name)])}`);
    }
  }

  get servers() {
    return this.actors.filter(
      ({ kind, process, scheduler, isStopping }) => kind === "serve" && process.isAlive && scheduler && !isStopping,
    );
  }

  /** A server that dies or stops is started again. */
  startServer() {
    const { periods } = this.invariants;
    const actor: Actor = this.start("serve", (scheduler, store) =>
      periods.serve(actor.process, store, scheduler, (error) => this.expect(error)),
    );
    actor.process.onDeath.push(() => this.world.after(this.world.below(100), () => this.startServer()));
  }

  start(kind: SchedulerKind, work: (scheduler: Scheduler, store: RerunStore) => Promise<unknown>) {
    const { world, project, invariants } = this;
    const process = new Process(world, `${kind}${this.actors.length}`);
    const actor: Actor = { process, kind, calls: 0 };
    this.actors.push(actor);
    if (kind === "run") invariants.onlyServers = false;
    // The settings are read in turn: the current build first, and `base_url` last.
    let buildRead = 0;
    const onRead = (params?: readonly unknown[]) =>
      params?.[0] === "base_url" && buildRead === 1 ? () => invariants.knowSecondBuild.add(process) : undefined;
    const builds = {
      file: async () => undefined,
      current: async () => project.builds[(buildRead = this.build)],
      manifest: async (hash: string) => project.builds.find((each) => each.hash === hash)!,
      plan: async (hash: string, dagId: string) => project.plan(hash, dagId),
    };
    const db = connect(this.db, process, this.link, onRead);
    const starting = Scheduler.start(
      { db, builds },
      {
        kind,
        connect: (context) => this.site.connect(process, context),
        answers: () => ({ askServer: otherServer(process) }),
        warn: (message) => (world.note(`${process.name} warns: ${message}`), invariants.warned(message)),
        environment: {
          clock: process.clock,
          timers: process.timers,
          newId: () => `r${String(++this.lastId).padStart(3, "0")}`,
          register: (_store, _kind, onLost) => this.register(Object.assign(actor, { onLost }), db),
          slice: world.pick([1, 3, 2000, 2000]),
          keptCharacters: world.pick([0, Infinity]),
        },
      },
    );
    const live = async () => {
      const scheduler = (actor.scheduler = await starting);
      scheduler.onCommit(() => this.toCheck.add(process));
      void scheduler.stopped.then((failure) => {
        if (failure) this.expect(failure);
        process.kill();
      });
      await work(scheduler, { db, builds }).catch((error: unknown) => this.expect(error));
      if (kind !== "serve") await scheduler.stop({ drain: true });
    };
    live().catch((error: unknown) => {
      this.expect(error);
      process.kill();
    });
    return actor;
  }

  /** An owner lives by a lease, which it renews whenever it can reach the store. */
  async register({ process, kind }: Actor, db: Database): Promise<Owner> {
    const { world, invariants } = this;
    const id = process.name;
    invariants.registered.add(id);
    await db.run("INSERT INTO owners (id, kind, host, pid, started_at) VALUES (?, ?, '', 0, 0)", [id, kind]);
    const remove = (owner: string) =>
      db.transaction(async (tx) => {
        await tx.run("DELETE FROM owners WHERE id = ?", [owner]);
      });
    const isExpired = (other: Process) => other !== process && other.isSilent && other.silentSince + LEASE < world.now;
    return {
      id,
      fenceDead: async () => {
        for (const other of this.actors) {
          if (!invariants.isRegistered(other.process.name) || !isExpired(other.process)) continue;
          await process.sleep(0);
          if (process.cutOffUntil > world.now || !isExpired(other.process)) continue;
          // It was suspended before its row was stored.
          if (other.process.isAlive && !(await this.db.get("SELECT 1 FROM owners WHERE id = ?", [other.process.name])))
            continue;
          invariants.registered.delete(other.process.name);
          await this.db.run("DELETE FROM owners WHERE id = ?", [other.process.name]);
          this.link.commits++;
          world.note(`${id} fences ${other.process.name} off`);
          // A second crash, while the runs are being taken over.
          if (this.secondCrashes-- > 0) world.pick([{ process }, ...this.servers]).process.fuse = world.below(80);
          other.process.after(other.process.cutOffUntil - world.now, () => other.onLost!());
        }
      },
      leave: (isRecorded) => (isRecorded ? releaseOwner(db, id, []) : remove(id)),
    };
  }

  expect(error: unknown) {
    const { message, stack } = error as Error;
    this.world.note(`refused: ${message}`);
    if (!isTaskflowError(error) && message !== "The store is away.") this.world.fault(stack ?? String(error));
  }

  /** Makes a call through a server or, as the command line does, through a scheduler of its own. */
  call(kind: "run" | "edit", work: (scheduler: Scheduler) => Promise<unknown>) {
    const server = this.world.chance(0.75) ? this.world.pick(this.servers) : undefined;
    if (!server) return void this.start(kind, work);
    server.calls++;
    void work(server.scheduler!)
      .catch((error: unknown) => this.expect(error))
      .finally(() => server.calls--);
  }

  trigger() {
    const { world } = this;
    const build = this.project.builds[this.build]!.hash;
    const request = {
      dagId: "main",
      kind: world.pick(["manual", "scheduled"] as const),
      build,
      logicalDate: world.below(4),
      ...(world.chance(0.3) && { idempotencyKey: "key" }),
    };
    this.call(world.pick(["run", "edit", "edit"]), async (scheduler) =>
      this.runIds.push((await scheduler.trigger(request)).runId),
    );
    if (this.project.plan(build, "main").find(WAITER)) this.triggerAwaited(build, request.logicalDate);
  }

  /** Gives a date several runs of `child`, so that one may come before, while or after a `waitFor` takes another. */
  triggerAwaited(build: string, logicalDate: number) {
    const { world } = this;
    for (let count = 2 + world.below(2); count > 0; count--) {
      const request = { dagId: "child", build, logicalDate };
      this.plannedTriggers++;
      world.after(world.below(150), () => {
        this.plannedTriggers--;
        this.call("edit", (scheduler) => scheduler.trigger(request));
      });
    }
  }

  command() {
    const { world } = this;
    // Chance alone would seldom mark or clear an attempt that is running, and holds claims.
    const target = world.chance(0.4) ? world.pick([...this.invariants.running]) : undefined;
    const runId = target?.runId ?? world.pick(this.runIds);
    if (!runId) return;
    const command = randomCommand(world, this.project);
    if (target && "taskId" in command) Object.assign(command, { taskId: target.task.id, mapIndex: target.mapIndex });
    this.send(runId, command);
  }

  /** Chance alone would seldom replace an input between two attempts that share a state. */
  replaceInput({ runId, task }: Attempt) {
    const { world } = this;
    const input = world.pick(task.upstream);
    if (!input || !this.site.isStormy || !world.chance(task.id === KEEPER ? 0.8 : 0.05)) return;
    const clear = { type: "clear", taskId: input.id, mapIndex: [], downstream: false, original: true } as const;
    const resume = { type: "resume", original: true } as const;
    const commands: Command[] = world.pick([[clear], [resume, clear], [clear, resume]]);
    world.after(world.below(150), () => this.site.isStormy && commands.forEach((each) => this.send(runId, each)));
  }

  send(runId: string, command: Command) {
    const { world } = this;
    if (command.type === "clear") this.invariants.repairs.cleared.add(runId);
    if (command.type !== "cancel" && command.type !== "approve") this.invariants.edited.add(runId);
    world.note(`command for ${runId}: ${JSON.stringify(command)}`);
    this.call(command.type === "resume" ? "run" : "edit", async (scheduler) => {
      const { total } = await scheduler.command(runId, command);
      if (command.type === "clear" && !command.preview && total > 0) this.invariants.cache.cleared.add(runId);
    });
  }

  /** Starts a rerun or a pause, or repairs a run that others have read. */
  async repair() {
    const { world, invariants, link } = this;
    const roll = world.random();
    if (roll < 0.2) return invariants.periods.pause(link);
    const runs = await this.db.all<{ run_id: string; dag_id: string }>("SELECT run_id, dag_id FROM runs");
    // An approval may ask again in any run that read the repaired one.
    for (const { run_id } of runs) invariants.edited.add(run_id);
    const child = world.pick(runs.filter((run) => run.dag_id === "child"));
    if (roll < 0.5 || !child) {
      for (const { run_id } of runs) invariants.repairs.cleared.add(run_id);
      return invariants.periods.rerun(link);
    }
    const command = randomCommand(world, this.project, 1);
    world.note(`command for ${child.run_id}: ${JSON.stringify(command)}`);
    this.call(command.type === "resume" ? "run" : "edit", (scheduler) => scheduler.command(child.run_id, command));
  }

  disturb() {
    const { world, site } = this;
    const actor = world.pick(this.actors.filter(({ process }) => process.isAlive));
    const roll = world.random();
    if (roll < 0.45 || !actor) return this.command();
    const { process, scheduler } = actor;
    const until = world.now + world.pick([30, 100, 2 * LEASE, 1500]);
    world.note(`${process.name} is disturbed by ${roll.toFixed(2)}`);
    if (roll < 0.5) this.trigger();
    else if (roll < 0.57) [this.build, this.link.commits] = [1, this.link.commits + 1];
    else if (roll < 0.72) process.fuse = world.below(30);
    else if (roll < 0.75) {
      process.kill();
      site.cutPower(process.name);
    } else if (roll < 0.87) {
      process.silence();
      if (roll < 0.81) process.pausedUntil = until;
      else process.cutOffUntil = until;
    } else if (roll < 0.93) {
      actor.isStopping = true;
      void scheduler?.stop({ drain: roll < 0.9 });
    } else
      world
        .pick([...site.workers])
        ?.kill(
          roll < 0.96
            ? { type: "interrupted", message: "Its worker died." }
            : { type: "failed", error: { name: "ProcessKilled", message: "" } },
        );
  }
}

export interface Played {
  faults: string[];
  digest: number;
  steps: number;
}

/** With `tracing`, prints each thing that happens. */
export async function play(seed: number, tracing = false): Promise<Played> {
  const world = new World(seed, tracing);
  const db = await emptyStore();
  const { now } = Date;
  Date.now = () => world.now;
  try {
    await new Play(seed, world, db).run();
  } catch (error) {
    world.fault((error as Error).stack!);
  } finally {
    Date.now = now;
  }
  return { faults: world.faults.map((fault) => `seed ${seed} ${fault}`), digest: world.digest, steps: world.steps };
}
