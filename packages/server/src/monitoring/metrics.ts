/** Prometheus metrics. Counters are about what this process ran; gauges are read from the store when asked for. */
import {
  countFailingSchedules,
  countTroubledDeliveries,
  countMissedTicks,
  countUnfinishedRuns,
  type InstanceRow,
  listPoolUsage,
  listWorkers,
  type OutboxRow,
  type RunRow,
  type Scope,
  type Store,
} from "@taskflow/runtime/api";
import type { Ended, Observer } from "./endings.js";

type Labels = Record<string, string>;
type Sample = [labels: Labels, value: number, suffix?: string];

/** In seconds. */
const BUCKETS = [0.01, 0.1, 1, 10, 60, 300, 1800, 7200, 43_200, Infinity];

function family(name: string, type: "counter" | "gauge" | "histogram", help: string, samples: Sample[]): string {
  const lines = samples.map(([labels, value, suffix = ""]) => {
    const pairs = Object.entries(labels).map(
      ([label, text]) => `${label}="${text.replaceAll(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`,
    );
    return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

interface Tally {
  states: Map<string, number>;
  buckets: number[];
  seconds: number;
}

/** How many runs or attempts of each DAG ended in each state, and how long they took. */
class Endings {
  private readonly dags = new Map<string, Tally>();

  constructor(private readonly states: readonly string[]) {}

  /** Starts a DAG's series at zero. Prometheus sees no increase in a series that it first meets at 1. */
  open(dagId: string): Tally {
    const blank = (): Tally => ({
      states: new Map(this.states.map((state) => [state, 0])),
      buckets: BUCKETS.map(() => 0),
      seconds: 0,
    });
    return this.dags.get(dagId) ?? this.dags.set(dagId, blank()).get(dagId)!;
  }

  add(dagId: string, state: string, milliseconds: number): void {
    const dag = this.open(dagId);
    const seconds = milliseconds / 1000;
    dag.states.set(state, (dag.states.get(state) ?? 0) + 1);
    dag.buckets[BUCKETS.findIndex((bound) => seconds <= bound)]!++;
    dag.seconds += seconds;
  }

  counts(): Sample[] {
    return [...this.dags].flatMap(([dag, { states }]) =>
      [...states].map(([state, count]): Sample => [{ dag, state }, count]),
    );
  }

  durations(): Sample[] {
    return [...this.dags].flatMap(([dag, { buckets, seconds }]): Sample[] => {
      let count = 0;
      const upTo = BUCKETS.map((bound, index): Sample => [
        { dag, le: bound === Infinity ? "+Inf" : String(bound) },
        (count += buckets[index]!),
        "_bucket",
      ]);
      return [...upTo, [{ dag }, seconds, "_sum"], [{ dag }, count, "_count"]];
    });
  }
}

export class Metrics implements Observer {
  private readonly runs = new Endings(["success", "failed", "cancelled"]);
  private readonly attempts = new Endings(["success", "failed", "up_for_retry", "skipped", "cancelled"]);
  private givenUp = 0;

  constructor(private readonly store: Store) {}

  attemptEnded({ state, started_at, ended_at }: Ended<InstanceRow>, run: RunRow): void {
    this.attempts.add(run.dag_id, state, ended_at - started_at);
  }

  runEnded({ dag_id, state, started_at, ended_at }: RunRow & { ended_at: number }): void {
    this.runs.add(dag_id, state, ended_at - (started_at ?? ended_at));
  }

  deliveryFailed({ state }: OutboxRow): void {
    if (state === "failed") this.givenUp++;
  }

  /** The text exposition format, with the samples of the DAGs in the scope. */
  async render({ dagIds }: Scope): Promise<string> {
    const { db, builds } = this.store;
    const shown = (samples: Sample[]): Sample[] => samples.filter(([{ dag }]) => dagIds?.has(dag!) ?? true);
    const dags = (await builds.current())?.dags ?? [];
    for (const { id } of dags) for (const endings of [this.runs, this.attempts]) endings.open(id);
    const troubled = await countTroubledDeliveries(db);
    const deliveries = (wanted: string): Sample[] =>
      shown(
        troubled.flatMap(({ dag_id, state, count }): Sample[] => (state === wanted ? [[{ dag: dag_id }, count]] : [])),
      );
    const unfinished = await countUnfinishedRuns(db);
    const active = unfinished.map(({ dag_id, state, count }): Sample => [{ dag: dag_id, state }, count]);
    const pools = await listPoolUsage(this.store);
    const byPool = (field: "slots" | "used" | "queued"): Sample[] =>
      pools.map((pool) => [{ pool: pool.name }, pool[field]]);
    const failing = await countFailingSchedules(db, { dagIds });
    const missed = (await countMissedTicks(db)).map((row): Sample => [{ dag: row.dag_id }, row.missed_ticks]);
    const { user, system } = process.cpuUsage();
    return [
      family("taskflow_runs_total", "counter", "Runs that ended.", shown(this.runs.counts())),
      family("taskflow_run_duration_seconds", "histogram", "How long runs took.", shown(this.runs.durations())),
      family("taskflow_attempts_total", "counter", "Attempts that ended.", shown(this.attempts.counts())),
      family(
        "taskflow_attempt_duration_seconds",
        "histogram",
        "How long attempts took.",
        shown(this.attempts.durations()),
      ),
      family("taskflow_runs_active", "gauge", "Runs that are queued or running.", shown(active)),
      family("taskflow_dags", "gauge", "DAGs in the current build.", [
        [{}, dags.filter(({ id }) => dagIds?.has(id) ?? true).length],
      ]),
      family("taskflow_deliveries_given_up_total", "counter", "Events that were given up.", [[{}, this.givenUp]]),
      family("taskflow_deliveries_retrying", "gauge", "Events that failed and are tried again.", deliveries("pending")),
      family(
        "taskflow_deliveries_failed",
        "gauge",
        "Events that were given up and not sent again.",
        deliveries("failed"),
      ),
      family("taskflow_schedules_failing", "gauge", "Schedules that could not start their last run.", [[{}, failing]]),
      family("taskflow_ticks_missed_total", "counter", "Ticks that got no run.", shown(missed)),
      family("taskflow_pool_slots", "gauge", "The size of a pool.", byPool("slots")),
      family("taskflow_pool_slots_used", "gauge", "Slots that are held.", byPool("used")),
      family("taskflow_pool_tasks_queued", "gauge", "Tasks that wait for a pool.", byPool("queued")),
      family("taskflow_workers", "gauge", "Live remote workers.", [[{}, (await listWorkers(db)).length]]),
      family("process_cpu_seconds_total", "counter", "CPU time of the server.", [[{}, (user + system) / 1e6]]),
      family("process_resident_memory_bytes", "gauge", "Memory of the server.", [[{}, process.memoryUsage.rss()]]),
      family("process_start_time_seconds", "gauge", "When the server started.", [[{}, performance.timeOrigin / 1000]]),
    ].join("");
  }
}
