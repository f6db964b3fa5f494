/**
 * Commands for runs that another process owns. `reply` is null until the owner takes the command, then `takenBy` that
 * owner, and at last the answer as JSON.
 */
import type { Database, Queries } from "./database.js";

export const takenBy = (owner: string): string => `@${owner}`;

export async function insertCommand(db: Database, runId: string, command: string): Promise<number> {
  const sql = "INSERT INTO commands (run_id, command) VALUES (?, ?) RETURNING id";
  return (await db.transaction((tx) => tx.all<{ id: number }>(sql, [runId, command])))[0]!.id;
}

export function readReply(db: Queries, id: number): Promise<{ reply: string | null } | undefined> {
  return db.get("SELECT reply FROM commands WHERE id = ?", [id]);
}

/** Removes a command if its reply is still this, and says whether it did. */
export async function removeCommand(db: Queries, id: number, reply: string | null): Promise<boolean> {
  return (await db.run("DELETE FROM commands WHERE id = ? AND coalesce(reply, '') = ?", [id, reply ?? ""])) > 0;
}

export function readOpenCommands(db: Queries): Promise<{ id: number; run_id: string; command: string }[]> {
  return db.all("SELECT id, run_id, command FROM commands WHERE reply IS NULL ORDER BY id");
}

/** Sets the reply of a command that is open or that this owner has taken, and says whether it did. */
export async function setReply(db: Queries, id: number, owner: string, reply: string): Promise<boolean> {
  const sql = "UPDATE commands SET reply = ? WHERE id = ? AND (reply IS NULL OR reply = ?)";
  return (await db.run(sql, [reply, id, takenBy(owner)])) > 0;
}
