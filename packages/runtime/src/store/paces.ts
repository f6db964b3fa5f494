/** The pace of each destination across schedulers, and across their restarts. */
import { createHash } from "node:crypto";
import type { PaceChange, SharedTurn } from "../machine/pacer.js";
import type { Table, Transaction } from "./database.js";

/** In milliseconds. It bounds the delay from turns that a dead scheduler, or one with a wrong clock, has taken. */
const LONGEST_LINE = 3_600_000;

interface PaceRow {
  /** A hash of the destination's key, which may hold a webhook's URL. */
  destination: string;
  next_turn: number;
  /** When its last `Retry-After` ends. */
  paused_until: number;
}

const PACES: Table<PaceRow> = {
  name: "paces",
  key: ["destination"],
  columns: ["destination", "next_turn", "paused_until"],
};

export async function changePace(tx: Transaction, key: string, now: number, change: PaceChange): Promise<SharedTurn> {
  const destination = createHash("sha256").update(key).digest("hex");
  const row = await tx.get<PaceRow>("SELECT * FROM paces WHERE destination = ?", [destination]);
  const pausedUntil = Math.max(row?.paused_until ?? 0, change.pausedUntil ?? 0);
  // A pause voids the turns that were taken.
  const at = pausedUntil > now ? now : Math.min(Math.max(now, row?.next_turn ?? 0), now + LONGEST_LINE);
  await tx.upsert(PACES, [{ destination, next_turn: at + (change.takes ?? 0), paused_until: pausedUntil }]);
  return { at, pausedUntil };
}
