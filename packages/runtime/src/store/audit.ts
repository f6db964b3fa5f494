import { insertRow, type Queries } from "./database.js";

/** A change that a person made. `token` is a token's name, and `detail` is JSON. */
export type AuditRow = Record<"token" | "action" | "target" | "detail", string>;

export function insertAudit(db: Queries, { token, action, target, detail }: AuditRow): Promise<number> {
  return insertRow(db, "audit", { created_at: Date.now(), token, action, target, detail });
}
