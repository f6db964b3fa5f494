import type { TaskSummary } from "@taskflow/server/api/types";
import { useSyncExternalStore, type ReactNode } from "react";
import { formatDuration, formatRelative, wallClock, wallClockIn } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { createStore, useStore } from "../lib/store.js";

const clock = createStore(Date.now());
setInterval(() => clock.set(Date.now()), 1000);

/** A value computed from the present time; the component renders again, at most once a second, when it changes. */
export function useClock<Value extends string | number>(read: (now: number) => Value): Value {
  return useSyncExternalStore(clock.subscribe, () => read(clock.get()));
}

type Instant = string | null | undefined;

/** Stands where there is no value. */
export const NONE = <span className="muted">–</span>;

interface TimeProps {
  at: Instant;
  /** Leaves out the seconds. Default: false. */
  minutes?: boolean;
  /** An IANA zone. Default: the zone that the user chose. */
  timezone?: string;
}

/** A date and time. */
export function Time({ at, minutes = false, timezone }: TimeProps): ReactNode {
  const shown = useStore(zone);
  if (!at) return NONE;
  return (
    <time dateTime={at} title={at}>
      {(timezone ? wallClockIn(at, timezone) : wallClock(at, shown)).slice(0, minutes ? 16 : 19)}
    </time>
  );
}

/** `5m ago` or `in 2h`, with the full time as a tooltip. */
export function RelativeTime({ at }: { at: Instant }): ReactNode {
  const shown = useStore(zone);
  const text = useClock((now) => (at ? formatRelative(Date.parse(at), now) : ""));
  if (!at) return NONE;
  return (
    <time dateTime={at} title={wallClock(at, shown).slice(0, 19)}>
      {text}
    </time>
  );
}

/** The milliseconds from `from` until `to`, or until `now` while there is no end. */
export function elapsed(from: Instant, to: Instant, now: number): number {
  return from ? Math.max(0, (to ? Date.parse(to) : now) - Date.parse(from)) : 0;
}

/** The time from `from` to `to`, which counts up while there is no end. */
export function Duration({ from, to }: { from: Instant; to: Instant }): ReactNode {
  const text = useClock((now) => formatDuration(elapsed(from, to, now)));
  return from ? <span className="number">{text}</span> : NONE;
}

/** How long a task has been at work, without the pauses between its instances. */
export function WorkTime({ task }: { task: TaskSummary }): ReactNode {
  const text = useClock((now) =>
    formatDuration(
      (task.stretches ?? [task]).reduce((sum, each) => sum + elapsed(each.startedAt, each.endedAt, now), 0),
    ),
  );
  return task.startedAt ? <span className="number">{text}</span> : NONE;
}
