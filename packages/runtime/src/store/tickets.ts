/** The `tickets` table, which is the broker when that is PostgreSQL. It is unlogged, so a write needs no sync. */
import type { Ticket } from "../runners/remote/broker.js";
import { channelOf } from "./channel.js";
import type { Database } from "./database.js";

/** Stores a JSON array of tickets, and signals their queues' names on the channel of the store's id. */
export const PUT_TICKETS = `INSERT INTO tickets (id, queue, ticket, sent_at)
  SELECT ticket ->> 'id', ticket ->> 'queue', ticket, extract(epoch FROM clock_timestamp()) * 1000
  FROM json_array_elements(?) AS ticket ON CONFLICT DO NOTHING
  RETURNING pg_notify('${channelOf("")}' || (SELECT value FROM settings WHERE name = 'store_id'), queue)`;

export async function putTicket(db: Database, ticket: Ticket): Promise<void> {
  await db.run(PUT_TICKETS, [JSON.stringify([ticket])]);
}

/** Removes and gives the queue's oldest tickets. */
export async function takeTickets(db: Database, queue: string, most: number): Promise<Ticket[]> {
  const oldest = "SELECT id FROM tickets WHERE queue = ? ORDER BY sent_at LIMIT ? FOR UPDATE SKIP LOCKED";
  const sql = `WITH taken AS (DELETE FROM tickets WHERE id = ANY (ARRAY(${oldest})) RETURNING ticket, sent_at)
    SELECT ticket FROM taken ORDER BY sent_at`;
  return (await db.all<{ ticket: string }>(sql, [queue, most])).map(({ ticket }) => JSON.parse(ticket) as Ticket);
}
