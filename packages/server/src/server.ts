/** One process that schedules, runs and answers HTTP. This file only puts the parts together, and stops them in order. */
import { setMaxListeners } from "node:events";
import { getRequestListener } from "@hono/node-server";
import {
  readBuild,
  saveSetting,
  sharedCommits,
  startScheduler,
  startTimetable,
  type Store,
  type Timetable,
} from "@taskflow/runtime/api";
import { messageOf } from "@taskflow/sdk/errors";
import type { Logger } from "pino";
import { createFirstToken } from "./access/tokens.js";
import { Events } from "./events.js";
import { createApp } from "./http/app.js";
import { close } from "./http/listen.js";
import { observeCommits } from "./monitoring/endings.js";
import { createLog, logRuns } from "./monitoring/log.js";
import { Metrics } from "./monitoring/metrics.js";
import { Tracing } from "./monitoring/tracing.js";
import { deployOwnBuild } from "./own-build.js";
import { createPacing } from "./pacing.js";
import { isPortWanted, takePort } from "./port-handover.js";
import { keepApplyingRetention } from "./retention-loop.js";
import type { Service } from "./service.js";
import { keepApplyingStorage } from "./storage-loop.js";

export interface ServerOptions {
  mode: "serve" | "dev";
  version: string;
  host: string;
  /** 0 takes any free port. */
  port: number;
  /** The address that people use, for links. Default: the one listened on. */
  publicUrl?: string | undefined;
  /** Whether a proxy in front adds the caller's address to `X-Forwarded-For`. Default: false. */
  trustProxy?: boolean | undefined;
  /** As in `Service`. Default: never. */
  hasUnbuiltEdits?: Service["hasUnbuiltEdits"];
}

export interface RunningServer {
  url: string;
  /** The text of the token that this start made, if the store had none. */
  firstToken: string | undefined;
  log: Logger;
  /** Makes a build the current one. Runs that have started keep theirs. */
  deploy(manifestPath: string): Promise<void>;
  /** Shows why the sources do not build or, with null, that they do. */
  showBuildErrors(text: string | null): void;
  /** With `drain`, running attempts end first; without, they are killed. The second may follow the first. */
  stop(options: { drain: boolean }): void;
  /** Resolves once everything has stopped. Rejects if the scheduler could not go on. */
  stopped: Promise<void>;
}

/** Starts the service on a store, which the caller closes after `stopped`. */
export async function startServer(store: Store, options: ServerOptions): Promise<RunningServer> {
  const log = createLog(options.mode === "dev" ? "warn" : "info");
  const { http, url } = await takePort(store, options.host, options.port);
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const metrics = new Metrics(store);
  const tracing = new Tracing();

  let address = url;
  const publishAddress = async (): Promise<void> => {
    address = options.publicUrl ?? (await store.builds.current())?.config.baseUrl ?? url;
    await saveSetting(store.db, "base_url", address);
  };

  const starting = (async (): Promise<Service & { timetable: Timetable }> => {
    await publishAddress();
    const scheduler = await startScheduler(store, { kind: "serve", warn: (message) => log.warn(message) });
    scheduler.onReserving = tracing.reserving;
    scheduler.onCommit(observeCommits([metrics, tracing, logRuns(log)]));
    const onError = (error: unknown, dagId?: string): void =>
      log.error({ dagId, error: messageOf(error) }, "schedule failed");
    const timetable = await startTimetable(store, scheduler, {
      onError,
      onMissed: (dagId, { count, from, to }) =>
        log.warn({ dagId, count, from: new Date(from), to: new Date(to) }, "ticks missed"),
    });
    const events = new Events(store.db, scheduler, (error) => log.debug({ err: error }, "events failed"));
    const status = { version: options.version, mode: options.mode, buildErrors: null, draining: false };
    const paced = createPacing(() => !scheduler.idle);
    const commit = sharedCommits(store.db);
    const refresh = (): Promise<void> => publishAddress().then(() => timetable.refresh());
    return {
      store,
      scheduler,
      timetable,
      refresh,
      address: () => address,
      events,
      paced,
      commit,
      log,
      status,
      closing: closing.signal,
      hasUnbuiltEdits: options.hasUnbuiltEdits ?? (async () => false),
    };
  })();
  // A request that comes early waits for the scheduler.
  const app = starting.then((service) => createApp(service, metrics, options));
  const listener = getRequestListener(async (request, bindings) => (await app).fetch(request, bindings));
  http.on("request", (request, response) => void listener(request, response));
  await app.catch(async (error: unknown) => {
    await close(http);
    throw error;
  });

  const { scheduler, timetable, refresh, events, status } = await starting;
  const firstToken = await createFirstToken(store.db);
  const storage = keepApplyingStorage(store, log, closing.signal);
  const retention = keepApplyingRetention(store, log, closing.signal);
  let httpClosed: Promise<void> | undefined;
  const closeHttp = (): Promise<void> => (httpClosed ??= close(http));
  const stopped = scheduler.stopped.then(async (failure) => {
    await timetable.stop();
    await events.flushed();
    closing.abort();
    tracing.close();
    await Promise.all([closeHttp(), retention, storage]);
    log.info("stopped");
    if (failure !== undefined) throw failure;
  });
  log.info({ url, build: (await store.builds.current())?.hash }, "listening");

  /** Schedules fire until the last attempt has ended. Their runs wait for the next server. */
  async function drainAll(): Promise<void> {
    if (http.listening)
      void isPortWanted(store, http, closing.signal).then((isWanted) => (isWanted ? closeHttp() : undefined));
    await scheduler.drain();
    await timetable.stop();
    await scheduler.stop({ drain: true });
  }

  return {
    url: options.publicUrl ?? url,
    firstToken,
    log,
    stopped,
    async deploy(manifestPath) {
      const build = await readBuild(manifestPath);
      await deployOwnBuild(store, build, options.mode);
      await refresh();
      log.info({ build: build.manifest.hash, dags: build.manifest.dags.length }, "build deployed");
    },
    showBuildErrors(text) {
      if (status.buildErrors === text) return;
      status.buildErrors = text;
      events.publish({ type: "build" });
    },
    stop({ drain }) {
      status.draining = true;
      log.info(drain ? "draining" : "stopping at once");
      // A schedule that hangs must not hold up a stop at once.
      void (drain ? drainAll() : scheduler.stop({ drain }));
    },
  };
}
