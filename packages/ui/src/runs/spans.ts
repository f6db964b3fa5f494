import type { TaskState, TaskSummary, Timeline } from "@taskflow/server/api/types";

/** A stretch of time in a row of the timeline, in epoch milliseconds. */
export interface Span {
  /** `wait` is the time from being ready to getting a slot, and `backlog` that until a mapped task's last instance did. */
  kind: "wait" | "work" | "backlog";
  state: TaskState;
  start: number;
  end: number;
}

type Times = Pick<TaskSummary, "state" | "queuedAt" | "startedAt" | "endedAt" | "stretches">;

function spansOfAttempt({ state, queuedAt, startedAt, endedAt, stretches }: Times, now: number): Span[] {
  const end = endedAt ? Date.parse(endedAt) : now;
  const start = startedAt ? Date.parse(startedAt) : end;
  const spans: Span[] = [];
  if (queuedAt && Date.parse(queuedAt) < start)
    spans.push({ kind: "wait", state, start: Date.parse(queuedAt), end: start });
  for (const stretch of stretches ?? (startedAt ? [{ startedAt, endedAt }] : [])) {
    const from = Date.parse(stretch.startedAt);
    spans.push({
      kind: "work",
      state,
      start: from,
      end: Math.max(from, stretch.endedAt ? Date.parse(stretch.endedAt) : now),
    });
  }
  return spans;
}

/** The spans of each task, oldest attempt first. What has not ended lasts until `now`. */
export function spansByTask({ tasks, earlier }: Timeline, now: number): Map<string, Span[]> {
  const spans = new Map(tasks.map(({ id }): [string, Span[]] => [id, []]));
  for (const attempt of [...earlier, ...tasks]) spans.get(attempt.id)?.push(...spansOfAttempt(attempt, now));
  return spans;
}

/** How long instances of a mapped task still waited after the first had started. A retry or a pause hides that. */
export function backlogOf(
  { state, counts, attempts, startedAt, lastStartedAt, stretches }: TaskSummary,
  now: number,
): Span[] {
  if (!startedAt || !lastStartedAt || attempts > 1 || stretches) return [];
  const [start, end] = [Date.parse(startedAt), counts.queued ? now : Date.parse(lastStartedAt)];
  return start < end ? [{ kind: "backlog", state, start, end }] : [];
}

/** The stretches of time in which any of `spans` is work, as spans in one state. */
export function mergeWork(spans: Span[], state: TaskState): Span[] {
  const merged: Span[] = [];
  for (const span of spans.filter(({ kind }) => kind === "work").sort((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && span.start <= last.end) last.end = Math.max(last.end, span.end);
    else merged.push({ ...span, state });
  }
  return merged;
}

/** From the earliest start to the latest end. */
export function extentOf(spans: Span[]): { start: number; end: number } {
  return {
    start: spans.reduce((least, { start }) => Math.min(least, start), Infinity),
    end: spans.reduce((most, { end }) => Math.max(most, end), -Infinity),
  };
}

const SUBSECOND = [1, 2, 5, 10, 20, 50, 100, 200, 500];
const SIXTIETHS = [1, 2, 5, 10, 15, 30];
const STEPS = [
  ...SUBSECOND,
  ...SIXTIETHS.map((n) => n * 1000),
  ...SIXTIETHS.map((n) => n * 60_000),
  ...[1, 2, 3, 6, 12].map((n) => n * 3_600_000),
];
const DAY = 86_400_000;

/** At most `most` round offsets from 0, for an axis of `length` milliseconds. */
export function axisTicks(length: number, most: number): number[] {
  const step = STEPS.find((step) => step * most >= length) ?? Math.ceil(length / most / DAY) * DAY;
  return Array.from({ length: Math.ceil(length / step) }, (_, index) => index * step);
}
