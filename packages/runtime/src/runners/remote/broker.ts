/**
 * A broker only tells workers which job to claim; the store decides who gets it. So a ticket may be lost, stall or
 * arrive twice without harm: it is never retried or kept, and need not be synced to disk.
 */
import type { Database } from "../../store/database.js";
import { isPostgresUrl } from "../../store/open.js";
import { readSetting } from "../../store/settings.js";
import type { Placement } from "../types.js";
import { StoreBroker } from "./store-broker.js";

/** Names a row of `jobs`, and the lane that it needs. */
export interface Ticket extends Placement {
  id: string;
}

export interface Broker {
  /** If so, the commit that stores a job also stores its ticket, and needs no `send`. */
  readonly isStore?: boolean;
  send(ticket: Ticket): void;
  /** Hands the queue's tickets to `take`, up to `concurrency` at once. Resolves once connected, however long that takes. */
  consume(queue: string, concurrency: number, take: (ticket: Ticket) => Promise<void>): Promise<void>;
  /** Takes no more tickets. Those that were taken are not waited for. */
  pause(): Promise<void>;
  close(): Promise<void>;
  /** For a broker that shares its worker's `Listener`: the channels that it needs, and whether they are heard. */
  signals?: { channels: Record<string, (payload: string) => void>; areHeard(): boolean };
}

/** With a PostgreSQL URL, the store itself carries the tickets. */
export async function openBroker(url: string, db: Database, warn: (message: string) => void): Promise<Broker> {
  const storeId = (await readSetting(db, "store_id"))!;
  if (isPostgresUrl(url)) return new StoreBroker(db, storeId);
  return new (await import("./redis-broker.js")).RedisBroker(url, storeId, warn);
}
