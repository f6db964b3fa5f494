/** The `tickets` table, which is the broker when that is PostgreSQL. It is unlogged, so a write needs no sync. */
import type { Ticket } from "../runners/remote/broker.js";
import type { Database } from "./database.js";

/** Stores the ticket, and signals its queue's name on `channel`. */
export async function putTicket(db: Database, ticket: Ticket, channel: string): Promise<void> {
  const sql = `INSERT INTO tickets (id, queue, ticket, sent_at) VALUES (?, ?, ?, ${db.dialect.now})
    ON CONFLICT DO NOTHING RETURNING pg_notify(?, queue), set_config('synchronous_commit', 'off', true)`;
  await db.run(sql, [ticket.id, ticket.queue, JSON.stringify(ticket), channel]);
}

/** Removes and gives the queue's oldest tickets. */
export async function takeTickets(db: Database, queue: string, most: number): Promise<Ticket[]> {
  const oldest = "SELECT id FROM tickets WHERE queue = ? ORDER BY sent_at LIMIT ? FOR UPDATE SKIP LOCKED";
  const sql = `WITH taken AS (DELETE FROM tickets WHERE id = ANY (ARRAY(${oldest})) RETURNING ticket, sent_at)
    SELECT ticket FROM taken ORDER BY sent_at`;
  return (await db.all<{ ticket: string }>(sql, [queue, most])).map(({ ticket }) => JSON.parse(ticket) as Ticket);
}
