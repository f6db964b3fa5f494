import { insertAudit, type Queries } from "@taskflow/runtime/api";
import type { AuditEntry } from "../api/shapes.js";
import type { Caller } from "./callers.js";

/** The fields of a request or its answer that are recorded. Params, values and URLs may hold secrets, so they are not. */
const RECORDED = [
  "runId",
  "runIds",
  "total",
  "taskId",
  "mapIndex",
  "state",
  "downstream",
  "approved",
  "bypassedApprovers",
  "latest",
  "original",
  "onlyState",
  "attempt",
  "build",
  "idempotencyKey",
  "uri",
  "logicalDate",
  "from",
  "to",
  "rerun",
  "concurrency",
  "slots",
  "name",
  "role",
  "tags",
  "expiresIn",
  "build",
  "keys",
];

/** What the audit log calls a caller. */
export function auditName({ name, local }: Caller): string {
  return local ? `${name} (command line)` : name;
}

/** Adds a change to the audit log. */
export function recordChange(db: Queries, { token, action, target, detail }: Omit<AuditEntry, "at">): Promise<number> {
  return insertAudit(db, { token, action, target, detail: JSON.stringify(detail, RECORDED) });
}
