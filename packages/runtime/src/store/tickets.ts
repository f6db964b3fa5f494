/** The `tickets` table, which is the broker when that is PostgreSQL. It is unlogged, so a write needs no sync. */
import type { Ticket } from "../runners/remote/broker.js";
import type { Database } from "./database.js";

/** Stores the ticket, and signals its queue's name on `channel`. */
export async function putTicket(db: Database, ticket: Ticket, channel: string): Promise<void> {
  const sql = `INSERT INTO tickets (id, queue, ticket, sent_at) VALUES (?, ?, ?, ${db.dialect.now})
    ON CONFLICT DO NOTHING RETURNING pg_notify(?, queue), set_config('synchronous_commit', 'off', true)`;
  await db.run(sql, [ticket.id, ticket.queue, JSON.stringify(ticket), channel]);
}

/** Removes and gives the queue's oldest ticket. */
export async function takeTicket(db: Database, queue: string): Promise<Ticket | undefined> {
  const oldest = "SELECT id FROM tickets WHERE queue = ? ORDER BY sent_at LIMIT 1 FOR UPDATE SKIP LOCKED";
  const row = await db.get<{ ticket: string }>(`DELETE FROM tickets WHERE id = (${oldest}) RETURNING ticket`, [queue]);
  return row && (JSON.parse(row.ticket) as Ticket);
}
