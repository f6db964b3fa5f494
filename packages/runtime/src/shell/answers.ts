/** The work behind the machine's `Questions`. */
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Shape } from "@taskflow/sdk/shape";
import { buildChanges } from "../builds/changes.js";
import { findDag, idsOf } from "../graph/renames.js";
import type { Questions, Reads, ServerAnswer } from "../machine/ports.js";
import { expandedSpans, taskState } from "../queries/layout.js";
import type { Caller } from "../runners/types.js";
import { findPresentDag } from "../store/dag-history.js";
import { type Slicing, readDeletedSpans, readPage, readRows, readSpans } from "../store/instance-pages.js";
import { mustSpread, readOutdatedTasks, readPulls } from "../store/readers.js";
import { readLiveJobs } from "../store/live-jobs.js";
import { readRemains } from "../store/remains.js";
import { awaitsRerun, readComingRerun } from "../store/reruns.js";
import type { RunRow } from "../store/rows.js";
import * as reads from "../store/run-reads.js";
import { awaitedDate } from "../timetable/awaited-date.js";
import type { ChildAnswers } from "./children.js";
import type { Answers, SchedulerStore } from "./types.js";

/** More reads at once would wait for a connection, in front of commits and the lease. */
const READS_AT_ONCE = 4;
/** Each delivery has a time limit, which must not pass while it waits behind others in its process. */
const DELIVERIES_AT_ONCE = 256;
/** How many requests go at once to the server of one connection. */
const REQUESTS_AT_ONCE = 16;
const MOST_KEPT_CHANGES = 100;

export function createAnswers(
  store: SchedulerStore,
  caller: Caller,
  slicing: Slicing,
  others: ChildAnswers & Answers<Pick<Questions, "tellReaders" | "withDefaults">>,
): Answers<Questions> {
  const { db, builds } = store;
  const reading = limiter(READS_AT_ONCE);
  const delivering = limiter(DELIVERIES_AT_ONCE);
  /** Caches `buildChanges`, which a command to many runs asks for each of them. */
  const changes = new Map<string, string[]>();
  /** The questions that are on their way to other servers. The instances of a mapped group ask the same. */
  const asked = new Map<string, Promise<ServerAnswer>>();
  const servers = new Map<string, ReturnType<typeof limiter>>();
  const dagIdInBuild = async (build: string, dagId: string): Promise<string | undefined> =>
    (await findPresentDag(db, await builds.manifest(build), dagId))?.id;
  const stored: Answers<Reads> = {
    builtDag: async (build, dagId) => ({
      plan: await builds.plan(build, dagId),
      config: (await builds.manifest(build)).config,
    }),
    async taskIds(build, dagId, taskId) {
      const dag = findDag(await builds.manifest(build), dagId);
      return idsOf(dag && (await builds.plan(build, dag.id)), taskId);
    },
    dagIdInBuild,
    currentBuild: async () => (await builds.current())?.hash,
    async buildChanges(from, to, dagId) {
      const args = [from, to, dagId, await dagIdInBuild(to, dagId)] as const;
      const found = changes.get(args.join()) ?? (await buildChanges(builds, ...args));
      if (changes.size >= MOST_KEPT_CHANGES) changes.clear();
      changes.set(args.join(), found);
      return found;
    },
    hasChangedPrompt: (runId, approval) => reading(() => reads.hasChangedPrompt(db, runId, approval)),
    staleTask: (runId, among) => reading(() => reads.readStaleTask(db, runId, among)),
    pools: () => reads.readPoolSizes(db),
    run: (runId) => reading(() => withSecrets(reads.readRun(db, runId))),
    async awaitedDate(build, dagId, waiter) {
      return awaitedDate(
        waiter,
        findDag(await builds.current(), dagId) ?? findDag(await builds.manifest(build), dagId),
      );
    },
    runOn: (dagId, date) => reading(() => withSecrets(reads.readRunOn(db, dagId, date))),
    runBefore: (dagId, date, taskIds) => reading(() => reads.readRunBefore(db, dagId, date, taskIds)),
    awaitsRerun: (rerunId, runId) => reading(() => awaitsRerun(db, rerunId, runId)),
    comingRerun: (runId) => reading(() => readComingRerun(db, runId)),
    labelledSpans: async (...args) => (await import("../queries/labels.js")).labelledSpans(db, ...args),
    pulls: (runId) => readPulls(db, runId, slicing),
    outdatedTasks: (runId) => reading(() => readOutdatedTasks(db, runId)),
    mustSpread: (runId) => reading(() => mustSpread(db, runId)),
    inheritance: (runId) =>
      reading(async () => {
        await caller.learnSecrets?.();
        return reads.readInheritance(db, runId);
      }),
    givenUp: (runId, eventId) => reading(() => reads.readGivenUp(db, runId, eventId)),
    taskState: (runId, task) => reading(() => taskState(db, runId, task)),
    lateInstance: (...args) => reading(() => reads.readLateInstance(db, ...args)),
    hasMissedSla: (runId, taskIds) => reading(() => reads.hasMissedSla(db, runId, taskIds)),
    liveJobs: (runId) => reading(() => readLiveJobs(db, runId)),
    spans: (runId, near) => readSpans(db, runId, slicing, near),
    deletedSpans: (runId) => readDeletedSpans(db, runId, slicing),
    expandedSpans: (runId, task) => reading(() => expandedSpans(db, runId, task)),
    rows: (runId, spans) => reading(() => readRows(db, runId, spans)),
    remains: (runId, instance) => reading(() => readRemains(db, runId, instance)),
    page: (runId, from, size) => reading(() => readPage(db, runId, from, size)),
    heldUpdates: (runId) => reading(() => reads.rowsOfRun(db, "held_updates", runId)),
    groupRetries: (runId) => reading(() => reads.rowsOfRun(db, "group_retries", runId)),
    expansions: (runId) => reading(() => reads.rowsOfRun(db, "expansions", runId)),
  };
  /** `waitFor` and `triggerDag` pass on the run's result, which another server may have computed. */
  const withSecrets = async (read: Promise<RunRow | undefined>): Promise<RunRow | undefined> => {
    const run = await read;
    if (run?.result) await caller.learnSecrets?.();
    return run;
  };
  return {
    ...stored,
    ...others,
    instancePolicy: (build, request) => caller.call(build, "instancePolicy", request),
    deliver: (build, request) => delivering(() => caller.call(build, "deliver", request)),
    readValue: (build, request) => caller.call(build, "readValue", request),
    computeValue: (build, request) => caller.call(build, "computeValue", request),
    askServer(build, question) {
      const key = JSON.stringify([build, question]);
      const asking = servers.get(question.connection) ?? limiter(REQUESTS_AT_ONCE);
      servers.set(question.connection, asking);
      const answer =
        asked.get(key) ??
        asking(async () => (await import("./other-server.js")).askServer(store, caller, build, question)).finally(() =>
          asked.delete(key),
        );
      asked.set(key, answer);
      return answer;
    },
    fitResult: async (result, shape, reader) =>
      (await import("../fit-shape.js")).fitResult(result, JSON.parse(shape) as Shape, reader),
    async parseAnswer({ id, form }, values) {
      const [{ z }, { unknownNames }] = await Promise.all([import("zod"), import("../json-schema.js")]);
      const parsed = z.fromJSONSchema(form!).safeParse(values);
      const issues = [
        ...unknownNames(values, form!, "values"),
        ...(parsed.error?.issues ?? []).map(({ path, message }) => ({ field: ["values", ...path].join("."), message })),
      ];
      if (issues.length === 0) return parsed.data;
      const lines = issues.map(({ field, message }) => `\n  ${field}: ${message}`);
      throw new TaskflowError("invalid", `The answer does not fit the form of "${id}":${lines.join("")}`, issues);
    },
  };
}

/** Gives a function that runs work in the order of its arrival, at most `most` at once. */
function limiter(most: number): <T>(work: () => Promise<T>) => Promise<T> {
  const waiting: (() => void)[] = [];
  let running = 0;
  return async (work) => {
    if (running < most) running++;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    try {
      return await work();
    } finally {
      if (waiting.length > 0) waiting.shift()!();
      else running--;
    }
  };
}
