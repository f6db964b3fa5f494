/** `taskflow simulate`: plays the coming days as things are, and again with the changes that were asked for. */
import type { Manifest } from "@taskflow/sdk/manifest";
import { receiveManifest } from "../builds/read.js";
import { currentBuild } from "../queries/current.js";
import { scheduleStatuses } from "../queries/schedules.js";
import type { Forecast } from "../queries/shapes/forecast.js";
import { isoTime } from "../queries/sql.js";
import { DEFAULT_PARALLELISM } from "../runners/process/options.js";
import type { Store } from "../store.js";
import { readSnapshot } from "../store/forecast.js";
import { listWorkers } from "../store/workers.js";
import { countTicks } from "../timetable/missed-ticks.js";
import { ticksOf } from "../timetable/ticks.js";
import { describeChanges } from "./changes.js";
import { MOST_ATTEMPTS, play, type Scenario, tooLarge } from "./play.js";
import { readRecordedDags } from "./replay.js";

const DAY = 86_400_000;

export interface ForecastRequest {
  /** Default: 7. */
  days?: number | undefined;
  /** Other sizes for pools, by name. */
  pools?: Record<string, number> | undefined;
  /** The text of another build's manifest. */
  manifest?: string | undefined;
}

export async function forecast(store: Store, request: ForecastRequest, from: number = Date.now()): Promise<Forecast> {
  const { days = 7, pools = {} } = request;
  const to = from + Math.ceil(days * DAY);
  const given = request.manifest === undefined ? undefined : await receiveManifest(request.manifest);
  const current = given ? await store.builds.current() : await currentBuild(store);
  const snapshot = await readSnapshot(store.db);
  const workers = store.project.broker ? (await listWorkers(store.db)).filter(({ draining }) => !draining) : [];
  const scenarioOf = async (manifest: Manifest): Promise<Scenario> => {
    await requireFewTicks(store, manifest, from, to);
    const lanes = workers.length > 0 ? workers : (manifest.config.parallelism ?? DEFAULT_PARALLELISM);
    const dags = await readRecordedDags(store, manifest);
    return { from, to, snapshot, manifest, dags, lanes, isNew: manifest !== current, pools: {} };
  };

  const usual = await scenarioOf(current ?? given!);
  const other = given && given.hash !== usual.manifest.hash ? await scenarioOf(given) : usual;
  // This goes first, so that a wrong pool is refused at once.
  const changed = other !== usual || Object.keys(pools).length > 0 ? await play(store, { ...other, pools }) : null;
  const baseline = await play(store, usual);
  return {
    from: isoTime(from),
    to: isoTime(to),
    baseline,
    changed,
    changes: changed ? describeChanges(baseline, changed) : [],
  };
}

/** Refuses at once what `play` would only after minutes. */
async function requireFewTicks({ db }: Store, { dags, config }: Manifest, from: number, to: number): Promise<void> {
  const statusOf = await scheduleStatuses(db, from, config);
  let total = 0;
  for (const dag of dags) {
    const [first, ticks] = [statusOf(dag).nextTick, ticksOf(dag)];
    if (first !== undefined && first < to)
      total += countTicks(ticks!, first, ticks!.latest(to)!) * (1 + dag.tasks.length);
    if (total > MOST_ATTEMPTS) throw tooLarge();
  }
}
