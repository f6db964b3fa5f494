/** What went wrong in a run, and the commands that help. */
import { counted, type Delivery, instanceName, type Run, type TaskSummary } from "@taskflow/runtime/api";
import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { Api } from "../api.js";
import { plainText } from "../output.js";

const MOST_SHOWN = 5;
const LOG_TAIL_CHARACTERS = 2000;
const LOG_TAIL_LINES = 10;
/** How far back the error is looked for, since callbacks write after it. */
const SEARCHED_BYTES = 1024 * 1024;
const LONGEST_ERROR = 8000;

/** A paragraph for failed tasks, missed SLAs and failed deliveries, up to a few of each. They are plain text. */
export async function describeTroubles(api: Api, run: Run, tasks: readonly TaskSummary[]): Promise<string[]> {
  const failed = tasks.filter(({ counts }) => counts.failed);
  const paragraphs: string[] = [];
  for (const task of failed.slice(0, MOST_SHOWN)) paragraphs.push(await describeFailure(api, run.runId, task));
  if (failed.length > MOST_SHOWN)
    paragraphs.push(
      `And ${counted(failed.length - MOST_SHOWN, "more failed task")}: taskflow why ${run.runId} TASK explains each.`,
    );
  const repeatsATask = failed.some(({ error }) => error && run.error?.message.includes(error.message));
  if (run.error && !repeatsATask) paragraphs.push(errorText(run.error));
  return [...paragraphs, ...(await describeSlaMisses(api, run.runId)), ...(await describeDeliveries(api, run))].map(
    plainText,
  );
}

async function describeFailure(api: Api, runId: string, { id, counts }: TaskSummary): Promise<string> {
  const [first] = (await api.call("listInstances", { runId, taskId: id, state: "failed", limit: 1 })).items;
  if (!first) return `${id} failed.`;
  const { mapIndex, attempts, label, error, reason } = first;
  const name = instanceName(id, mapIndex) + (label === null ? "" : ` (${label})`);
  const others = counts.failed! > 1 ? `, as did ${counted(counts.failed! - 1, "other item")}` : "";
  const lines = [`${name} failed${attempts > 1 ? ` on attempt ${attempts}` : ""}${others}:`];
  lines.push(indent(error ? errorText(error) : (reason?.text ?? "")));

  const map = mapIndex.join(".");
  const { text: log } = await api.call("getLog", { runId, taskId: id, map, bytes: SEARCHED_BYTES });
  const errorAt = error ? log.lastIndexOf(error.stack ?? errorText(error)) : -1;
  const before = errorAt < 0 ? log : log.slice(0, log.lastIndexOf("\n", errorAt) + 1);
  const printed = before.trimEnd().slice(-LOG_TAIL_CHARACTERS);
  if (printed !== "")
    lines.push("  The end of its log:", indent(indent(printed.split("\n").slice(-LOG_TAIL_LINES).join("\n"))));
  const item = mapIndex.length > 0 ? ` --map-index ${mapIndex.join(".")}` : "";
  if (attempts > 0) lines.push(`  Log: taskflow logs ${runId} ${id}${item}`);
  return lines.join("\n");
}

async function describeSlaMisses(api: Api, runId: string): Promise<string[]> {
  const { items, next } = await api.call("listSlaMisses", { runId, limit: MOST_SHOWN });
  const lines = items.map(
    ({ taskId, deadline }) => `${taskId ?? "The run"} missed its SLA, which was due at ${deadline}.`,
  );
  if (next !== null) lines.push("More SLAs were missed.");
  return lines.length > 0 ? [lines.join("\n")] : [];
}

async function describeDeliveries(api: Api, { runId, endedAt }: Run): Promise<string[]> {
  const paragraphs: string[] = [];
  for (const state of ["failed", "pending"] as const) {
    const { items, next } = await api.call("listDeliveries", { runId, state, limit: MOST_SHOWN });
    const troubled = items.filter(({ error }) => error ?? endedAt);
    if (troubled.length === 0) continue;
    paragraphs.push(
      ...troubled.map(describeDelivery),
      ...(next === null ? [] : ["And more such deliveries: the run's page in the web app lists them."]),
      state === "failed"
        ? `To send again what was given up: taskflow runs resend ${runId}`
        : "A running server goes on with what is not delivered. Without one, it is left to the next `taskflow serve` or `taskflow run`.",
    );
  }
  return paragraphs;
}

function describeDelivery({ type, receiver, taskId, mapIndex, state, tries, error }: Delivery): string {
  const what = { email: "mail for", listener: "listener", callback: "callback", dag: "callback" }[receiver];
  const whose = taskId ? instanceName(taskId, mapIndex) : "the run";
  const fate = state === "failed" ? "was given up" : "is not delivered yet";
  const cause = error ? ` after ${tries} ${tries === 1 ? "try" : "tries"}:\n${indent(errorText(error))}` : ".";
  return `The ${what} ${type} of ${whose} ${fate}${cause}`;
}

function errorText({ name, message, stack }: ErrorInfo): string {
  const text = stack?.includes(message) ? stack : [`${name}: ${message}`, stack].filter(Boolean).join("\n");
  return text.length > LONGEST_ERROR ? `${text.slice(0, LONGEST_ERROR)}…` : text;
}

function indent(text: string): string {
  return text.replaceAll(/^/gm, "  ");
}
