/** What alerts say. Every secret is masked before anything is escaped or cut, while it can still be recognised. */
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { escapeHtml, escapeSlack } from "../escape.js";
import type { Hole } from "../fragment.js";
import { mask } from "../masking.js";
import { toFragment, type Text } from "../template/template.js";

const LONGEST_ERROR = 1500;
const LONGEST_TAIL = 2500;
const LONGEST_SUBJECT_ERROR = 80;

/** Renders an alert's text, passing each value through `write`. */
export async function alertText(
  text: Text,
  event: CallbackEvent,
  write: (text: string, hole: Hole) => string = (plain) => plain,
): Promise<string> {
  return mask((await toFragment(text, event)).join((hole) => write(mask(hole.text()), hole)));
}

const HAPPENED: Partial<Record<CallbackEvent["state"], string>> = {
  success: "succeeded",
  failed: "failed",
  upstream_failed: "cannot run, as an upstream task failed",
  up_for_retry: "failed and is up for retry",
  skipped: "was skipped",
  cancelled: "was cancelled",
};

/** The default alert, before it is written for a channel. */
export interface Summary {
  title: string;
  facts: [label: string, value: string][];
  error: string;
  logTail: string;
  link: string;
}

function titleOf({ type, dagId, taskId, mapIndex, state, asset }: CallbackEvent): string {
  if (asset !== undefined) return `Asset ${asset} was updated`;
  const index = mapIndex?.length ? `[${mapIndex.join(",")}]` : "";
  const subject = taskId === undefined ? `Run of ${dagId}` : `Task ${dagId}.${taskId}${index}`;
  return `${subject} ${type === "onSlaMiss" ? "missed its SLA" : (HAPPENED[state] ?? `is ${state}`)}`;
}

/** Only a terminal shows colours. Taking them out can join the parts of a secret, so the text is masked again. */
function withoutColours(text: string): string {
  return mask(process.getBuiltinModule("node:util").stripVTControlCharacters(mask(text)));
}

export function summarise(event: CallbackEvent): Summary {
  const facts = {
    DAG: event.dagId,
    Task: event.taskId,
    Run: event.runId,
    Attempt: event.attempt || undefined,
    "Logical date": event.logicalDate.toISOString(),
  };
  return {
    title: mask(titleOf(event)),
    facts: Object.entries(facts).flatMap(([label, value]) => (value === undefined ? [] : [[label, String(value)]])),
    error: withoutColours(event.error ? `${event.error.name}: ${event.error.message}` : "").slice(0, LONGEST_ERROR),
    logTail: withoutColours(event.logTail ?? "")
      .trimEnd()
      .slice(-LONGEST_TAIL),
    link: event.logUrl,
  };
}

export function asSubject({ title, error }: Summary): string {
  const cause = error
    .replace(/^\w*Error: /, "")
    .split("\n", 1)[0]
    ?.slice(0, LONGEST_SUBJECT_ERROR);
  return `[Taskflow] ${title}${cause ? `: ${cause}` : ""}`;
}

export function asPlainText({ title, facts, error, logTail, link }: Summary): string {
  const list = facts.map(([label, value]) => `${label}: ${value}`).join("\n");
  return [title, list, error, logTail && `Last lines of the log:\n${logTail}`, link].filter(Boolean).join("\n\n");
}

export function asHtml({ title, facts, error, logTail, link }: Summary): string {
  const block = (heading: string, text: string): string =>
    text && `<h3>${heading}</h3>\n<pre style="white-space:pre-wrap">${escapeHtml(text)}</pre>`;
  const rows = facts.map(([label, value]) => `<tr><th align="left">${label}</th><td>${escapeHtml(value)}</td></tr>`);
  return [
    `<h2>${escapeHtml(title)}</h2>`,
    `<table cellpadding="3">\n${rows.join("\n")}\n</table>`,
    block("Error", error),
    block("Last lines of the log", logTail),
    `<p><a href="${escapeHtml(link)}">Open in Taskflow</a></p>`,
  ].join("\n");
}

export function asSlack({ title, facts, error, logTail, link }: Summary): string {
  const block = (text: string): string => text && `\`\`\`\n${escapeSlack(text).replaceAll("```", "'''")}\n\`\`\``;
  const list = facts.map(([label, value]) => `${label}: ${escapeSlack(value)}`).join(" · ");
  return [`*${escapeSlack(title)}*`, list, block(error), block(logTail), `<${escapeSlack(link)}|Open in Taskflow>`]
    .filter(Boolean)
    .join("\n");
}
