const UNITS = { KB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30 } as const;

/** Bytes, or text such as `"512MB"`. The units are powers of 1,024, as for a container's memory. */
export type Size = number | `${number}${keyof typeof UNITS}`;

/** The bytes of a `Size`, or `undefined` if it is none. */
export function toBytes(size: unknown): number | undefined {
  if (typeof size === "number") return Number.isSafeInteger(size) ? size : undefined;
  const [, amount, unit] = (typeof size === "string" && /^(\d+(?:\.\d+)?) ?([KMG]B)$/.exec(size)) || [];
  return unit ? Math.round(Number(amount) * UNITS[unit as keyof typeof UNITS]) : undefined;
}

export function inMegabytes(bytes: number): string {
  return `${Math.round(bytes / UNITS.MB)} MB`;
}
