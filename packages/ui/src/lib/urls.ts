import type { MapIndex } from "@taskflow/server/api/types";

/** The fields of a query string. One that is `undefined` is left out. */
export type Search = Record<string, string | number | undefined>;

/** `path` with a query string. */
export function withSearch(path: string, search: Search): string {
  const fields = Object.entries(search).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return fields.length > 0 ? `${path}?${new URLSearchParams(fields).toString()}` : path;
}

/** A DAG's page. */
export function dagUrl(dagId: string, search: Search = {}): string {
  return withSearch(`/dags/${encodeURIComponent(dagId)}`, search);
}

/** An asset's page. */
export function assetUrl(uri: string): string {
  return withSearch("/assets", { uri });
}

/** A run's page, with the panel of `taskId` open if that is given. A callback's `logUrl` has this form. */
export function runUrl(runId: string, taskId?: string | null, search: Search = {}): string {
  return withSearch(
    `/runs/${encodeURIComponent(runId)}${taskId ? `/tasks/${encodeURIComponent(taskId)}` : ""}`,
    search,
  );
}

/** An instance, or with no task a run. */
export interface Place {
  runId: string;
  taskId: string | null;
  mapIndex?: MapIndex;
}

/** The page of an instance. */
export function placeUrl({ runId, taskId, mapIndex = [] }: Place, search: Search = {}): string {
  return runUrl(runId, taskId, { map: mapIndex.join(".") || undefined, ...search });
}

/** The map index that `3.1` stands for. */
export function parseMap(map: string | undefined): number[] {
  return map ? map.split(".").map(Number) : [];
}

/** `caption[3.1]`, as on the command line. */
export function instanceName(taskId: string, mapIndex: MapIndex = []): string {
  return mapIndex.length > 0 ? `${taskId}[${mapIndex.join(".")}]` : taskId;
}

/** Whether a task's link may be followed: other schemes, such as `javascript:`, could run code here. */
export function isWebUrl(url: string): boolean {
  return /^https?:\/\//i.test(url);
}
