import type { Page } from "@taskflow/runtime/queries/shapes/common";
import { allOf, cursorKey, isoTime, onePast, type Paging, toPage } from "@taskflow/runtime/queries/sql";
import type { Queries } from "@taskflow/runtime/store/database";
import type { AuditEntry } from "../api/shapes.js";

/** The fields of a request or its answer that are recorded. Params, values and URLs may hold secrets, so they are not. */
const RECORDED = [
  "runId",
  "mapIndex",
  "state",
  "downstream",
  "approved",
  "latest",
  "idempotencyKey",
  "logicalDate",
  "from",
  "to",
  "rerun",
  "concurrency",
  "slots",
  "name",
  "role",
  "keys",
];

/** Adds a change to the audit log. */
export function recordChange(db: Queries, { token, action, target, detail }: Omit<AuditEntry, "at">): Promise<number> {
  return db.run("INSERT INTO audit (created_at, token, action, target, detail) VALUES (?, ?, ?, ?, ?)", [
    Date.now(),
    token,
    action,
    target,
    JSON.stringify(detail, RECORDED),
  ]);
}

/** The audit log, newest first. */
export async function listAudit(
  db: Queries,
  filter: Paging & { token?: string | undefined; action?: string | undefined },
): Promise<Page<AuditEntry>> {
  const where = allOf(
    ["token = ?", filter.token],
    ["action = ?", filter.action],
    ["id < ?", cursorKey(filter, "number")[0]],
  );
  const rows = await db.all<Omit<AuditEntry, "at" | "detail"> & { id: number; created_at: number; detail: string }>(
    `SELECT * FROM audit WHERE ${where.sql} ORDER BY id DESC LIMIT ?`,
    [...where.params, onePast(filter)],
  );
  return toPage(
    rows,
    filter,
    (row) => [row.id],
    ({ created_at, token, action, target, detail }) => ({
      at: isoTime(created_at),
      token,
      action,
      target,
      detail: JSON.parse(detail),
    }),
  );
}
