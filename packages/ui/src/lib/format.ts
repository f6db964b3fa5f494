/** The browser's time zone, or UTC. */
export type Zone = "local" | "utc";

const zoneClocks = new Map<string, Intl.DateTimeFormat>();

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const UNITS = [
  [DAY, "d"],
  [HOUR, "h"],
  [MINUTE, "m"],
  [SECOND, "s"],
] as const;

/** A duration in at most two units: `340ms`, `4.2s`, `3m 5s`, `2d 4h`. */
export function formatDuration(ms: number): string {
  if (ms < SECOND) return `${Math.max(0, Math.floor(ms))}ms`;
  if (ms < 10 * SECOND) return `${Math.floor(ms / 100) / 10}s`;
  const first = UNITS.findIndex(([size]) => ms >= size);
  return UNITS.slice(first, first + 2)
    .flatMap(([size, unit]) => {
      const amount = Math.floor(ms / size);
      ms -= amount * size;
      return amount > 0 ? [`${amount}${unit}`] : [];
    })
    .join(" ");
}

/** How far `time` is from `now`, in its largest unit: `5m ago`, `in 2h`. */
export function formatRelative(time: number, now: number): string {
  const distance = Math.abs(time - now);
  if (distance < 5 * SECOND) return "just now";
  const [size, unit] = UNITS.find(([size]) => distance >= size)!;
  const amount = `${Math.floor(distance / size)}${unit}`;
  return time < now ? `${amount} ago` : `in ${amount}`;
}

/** What a clock in `zone` shows at `time`, as `2027-01-02 06:00:00.000`. */
export function wallClock(time: string | number, zone: Zone): string {
  const date = new Date(time);
  const offset = zone === "utc" ? 0 : date.getTimezoneOffset() * MINUTE;
  return new Date(date.getTime() - offset).toISOString().slice(0, -1).replace("T", " ");
}

/** What a clock in an IANA zone, such as a DAG's, shows at `time`, as `2027-01-02 06:00:00`. */
export function wallClockIn(time: string | number, timeZone: string): string {
  // Swedish writes dates as ISO 8601 does.
  if (!zoneClocks.has(timeZone))
    zoneClocks.set(timeZone, new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" }));
  return zoneClocks.get(timeZone)!.format(new Date(time));
}

/** The instant, as an ISO string, that a `datetime-local` input means in `zone`. */
export function parseWallClock(text: string, zone: Zone): string {
  return new Date(zone === "utc" ? `${text}Z` : text).toISOString();
}

const numbers = new Intl.NumberFormat("en");

/** `12,345`. */
export function formatNumber(value: number): string {
  return numbers.format(value);
}

/** `1 task`, `2,000 tasks`. */
export function plural(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** `512 B`, `1.5 kB`, `100 MB`. */
export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB"][power]}`;
}

/** How a form names the zone of its times. */
export function zoneName(zone: Zone): string {
  return zone === "utc" ? "UTC" : "Local time";
}
