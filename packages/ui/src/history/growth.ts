/** Whether a task is getting slower. */

/** A change of less than this many milliseconds is noise, whatever its share. */
const LEAST_GROWTH_MS = 100;
const LEAST_FACTOR = 1.3;
const MOST_RECENT = 5;

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** A series in two figures. Medians keep one odd run from looking like a trend. */
export interface Growth {
  /** The median of the older half. */
  before: number;
  /** The median of the last few. */
  lately: number;
  /** `lately` over `before`, if that is enough to stand out. */
  factor: number | undefined;
}

/** Compares the end of a series of durations with its start. A series without figures has no growth. */
export function growthOf(series: readonly (number | null)[]): Growth | undefined {
  const values = series.filter((value) => value !== null);
  if (values.length === 0) return undefined;
  const half = Math.ceil(values.length / 2);
  const before = median(values.slice(0, half));
  const lately = median(values.slice(-Math.min(MOST_RECENT, Math.ceil(values.length / 3))));
  const factor = lately / Math.max(1, before);
  const standsOut = values.length >= 4 && lately - before >= LEAST_GROWTH_MS && factor >= LEAST_FACTOR;
  return { before, lately, factor: standsOut ? factor : undefined };
}
