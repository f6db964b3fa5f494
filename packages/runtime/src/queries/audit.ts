import type { AuditRow } from "../store/audit.js";
import type { Queries } from "../store/database.js";
import type { Page } from "./shapes/common.js";
import { allOf, containing, cursorKey, isoTime, onePast, type Paging, toPage } from "./sql.js";

/** The audit log, newest first. */
export async function listAudit(
  db: Queries,
  filter: Paging & { token?: string | undefined; action?: string | undefined; search?: string | undefined },
): Promise<Page<Omit<AuditRow, "detail"> & { at: string; detail: Record<string, unknown> }>> {
  const where = allOf(
    ["token = ?", filter.token],
    ["action = ?", filter.action],
    ...(filter.search?.match(/\S+/g) ?? []).map((word) =>
      containing("token || ' ' || action || ' ' || target || ' ' || detail", word),
    ),
    ["id < ?", cursorKey(filter, "number")[0]],
  );
  const rows = await db.all<AuditRow & { id: number; created_at: number }>(
    `SELECT * FROM audit WHERE ${where.sql} ORDER BY id DESC LIMIT ?`,
    [...where.params, onePast(filter)],
  );
  return toPage(rows, filter, ["id"], ({ created_at, token, action, target, detail }) => ({
    at: isoTime(created_at),
    token,
    action,
    target,
    detail: JSON.parse(detail),
  }));
}
