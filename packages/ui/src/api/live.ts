/** Keeps what is on screen up to date: an event marks the answers that it may have changed, and those are read again. */
import type { Operation, ServerEvent } from "@taskflow/server/api/types";
import { createTransport } from "@taskflow/server/client/transport";
import type { Query } from "@tanstack/react-query";
import { isRefusal } from "../components/feedback.js";
import { PREFIX } from "../lib/prefix.js";
import { createStore } from "../lib/store.js";
import { queryClient } from "./queries.js";

const RECONNECT_MS = 1000;
/** The shortest wait before a query is read again. */
export const LEAST_REST_MS = 300;
/** A query rests this many times as long as it took, so that a costly view cannot hog the scheduler's process. */
export const REST_FACTOR = 4;

/** What is too costly to read again unasked, such as a forecast. */
const READ_ONCE = new Set<Operation>(["importVariables", "searchLog", "getXCom", "simulate"]);
/** What no run changes. */
const APART_FROM_RUNS = new Set<Operation>([
  "getStatus",
  "getGraph",
  "getLineage",
  "getTask",
  "listTags",
  "listNotes",
  "listConnections",
  "listTokens",
  "listAudit",
]);

/** Whether the event stream is open. It is taken to be until it fails. */
export const connected = createStore(true);

/** The queries on screen that could not be read again, and so show an old answer. */
export const failing = createStore<ReadonlySet<Query>>(new Set());

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

function affects(event: ServerEvent, query: Query): boolean {
  const [name, { dagId, runId }] = query.queryKey as [Operation, { dagId?: string; runId?: string }];
  if (READ_ONCE.has(name)) return false;
  if (event.type !== "run") return true;
  if (APART_FROM_RUNS.has(name)) return false;
  // Links, explanations and assets reach into other runs.
  if (["listLinks", "why", "listAssetWaits", "listAssetEvents"].includes(name)) return true;
  return (runId ?? event.runId) === event.runId && (dagId ?? event.dagId) === event.dagId;
}

const outdated = new Set<Query>();
const refreshing = new Set<Query>();

/** Notes whether a query on screen has failed in a way that may pass. A refusal would only be repeated. */
function noteFailure(query: Query): boolean {
  const { data, error } = query.state;
  const failed = data !== undefined && error !== null && query.isActive() && !isRefusal(error);
  if (failed !== failing.get().has(query)) {
    const others = [...failing.get()].filter((other) => other !== query);
    failing.set(new Set(failed ? [...others, query] : others));
  }
  return failed;
}

async function refresh(query: Query): Promise<void> {
  outdated.add(query);
  if (refreshing.has(query)) return;
  refreshing.add(query);
  while (outdated.has(query)) {
    // An answer that is already on its way may be older than the event.
    await query.promise?.catch(() => undefined);
    outdated.delete(query);
    const start = performance.now();
    await queryClient.invalidateQueries({ queryKey: query.queryKey, exact: true });
    const failed = noteFailure(query);
    if (failed) outdated.add(query);
    await sleep(Math.max(failed ? RECONNECT_MS : LEAST_REST_MS, REST_FACTOR * (performance.now() - start)));
  }
  refreshing.delete(query);
}

function receive(event: ServerEvent): void {
  if (event.type === "task") return;
  for (const query of queryClient.getQueryCache().getAll()) if (affects(event, query)) void refresh(query);
}

async function listen(token: string, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      for await (const event of createTransport(PREFIX, token).stream("events", {}, signal)) {
        if (!connected.get()) {
          // A request on a connection that died would never be answered, and the next one waits for it.
          await queryClient.cancelQueries({ predicate: (query) => affects(event, query) });
          connected.set(true);
        }
        receive(event);
      }
    } catch {
      // A broken stream is treated like one that ended.
    }
    if (signal.aborted) return;
    connected.set(false);
    // If the token was revoked, this signs the user out.
    void queryClient.invalidateQueries({ queryKey: ["getStatus"] });
    await sleep(RECONNECT_MS);
  }
}

/**
 * Follows the server's events until the returned function is called. A hidden tab lets go of its stream, because a
 * browser opens only six connections to a server for all its tabs; the `ready` event catches it up afterwards.
 */
export function followEvents(token: string): () => void {
  let stream = new AbortController();
  const restart = (): void => {
    stream.abort();
    stream = new AbortController();
    if (!document.hidden) void listen(token, stream.signal);
  };
  restart();
  // The user's own changes show even if a proxy holds the stream back.
  const unsubscribe = queryClient.getMutationCache().subscribe((change) => {
    if (change.type === "updated" && change.action.type === "success") receive({ type: "ready" });
  });
  // A view that opens with an old answer reads it again unasked, and that can fail too.
  const stopRetrying = queryClient.getQueryCache().subscribe(({ type, query }) => {
    const idle = type === "updated" && !refreshing.has(query);
    if (idle && affects({ type: "ready" }, query) && noteFailure(query)) void refresh(query);
  });
  document.addEventListener("visibilitychange", restart);
  return () => {
    stream.abort();
    unsubscribe();
    stopRetrying();
    document.removeEventListener("visibilitychange", restart);
  };
}
