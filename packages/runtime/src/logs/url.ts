import type { LogId } from "./types.js";

/** The page of the web app that shows an attempt's log or, with no task, the run. */
export function logUrl(
  baseUrl: string,
  { runId, taskId, mapIndex = [], attempt }: Pick<LogId, "runId"> & Partial<LogId>,
): string {
  const run = `${baseUrl.replace(/\/$/, "")}/runs/${encodeURIComponent(runId)}`;
  if (!taskId) return run;
  const search = new URLSearchParams();
  if (mapIndex.length > 0) search.set("map", mapIndex.join("."));
  if (attempt) search.set("attempt", String(attempt));
  return `${run}/tasks/${encodeURIComponent(taskId)}${search.size > 0 ? `?${search.toString()}` : ""}`;
}
