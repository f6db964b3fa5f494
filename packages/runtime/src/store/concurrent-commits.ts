/**
 * What lets a scheduler on PostgreSQL commit in one round trip, beside other schedulers. It decides on the claims that
 * it last read, and the server refuses the commit if the decision no longer holds.
 */
import type { Operations } from "../machine/ports.js";
import type { Batch, Ready, Write } from "../machine/types.js";
import type { Lock, Transaction } from "./database.js";
import type { ClaimRow, Written } from "./rows.js";

/**
 * The tables that have no serial id, and whose rows only their owner's commits change; `starts` has its resource's lock.
 * A commit that writes any other table, such as `assetEvents`, is the only writer.
 */
const CONCURRENT_TABLES = new Set<keyof Written>([
  "instances",
  "attempts",
  "xcomsOfInstance",
  "expansions",
  "waits",
  "waitsOfRun",
  "outbox",
  "slaMisses",
  "runLinks",
  "pulls",
  "editSteps",
  "leftOfInstance",
  "recoveredOfRun",
  "groupPlaces",
  "groupPlacesOfRun",
  "groupRetries",
  "heldUpdates",
  "cacheBypasses",
  "claims",
  "starts",
  "startsOfTime",
  "jobs",
]);

/** The DAGs whose runs each operation must have to itself. A commit with any other operation is the only writer. */
const DAGS_OF: { [Name in keyof Operations]?: (...args: Parameters<Operations[Name]>) => string[] } = {
  letGo: () => [],
  createRuns: (runs) => runs.flatMap(({ row }) => (row.idempotency_key === null ? [] : row.dag_id)),
  admitRuns: (groups) => groups.flatMap(({ dagIds }) => dagIds),
  takePlaces: ({ dagIds }) => dagIds,
};

export function isConcurrent({ writes, operations }: Batch): boolean {
  const mayShare = (write: Write): boolean => CONCURRENT_TABLES.has(write.table) && !takesAwaited(write);
  return writes.every(mayShare) && operations.every(({ name }) => name in DAGS_OF);
}

/** Beside such a write, a `createRuns` could miss the link while the `waitFor` misses the new run. */
function takesAwaited({ table, row }: Write): boolean {
  return table === "runLinks" && row.kind === "awaited" && row.taken !== null;
}

/** The lock of a run keeps an attempt's end apart from what that attempt pushes. */
export function locksOf({ instances, writes, operations }: Batch): Lock[] {
  const runIds = new Set(instances.map((row) => row.run_id));
  for (const { row } of writes) if ("run_id" in row) runIds.add(row.run_id);
  const dagIds = operations.flatMap(({ name, args }): string[] =>
    name in DAGS_OF ? Reflect.apply(DAGS_OF[name]!, undefined, args) : [],
  );
  return [
    ...[...runIds].map((name): Lock => ({ kind: "run", name, isShared: true })),
    ...dagIds.map((name): Lock => ({ kind: "dag", name })),
  ];
}

/** Whether it writes `claims` or `starts`. */
export function isAboutResource(write: Write): write is Extract<Write, { row: { resource: string } }> {
  return "resource" in write.row;
}

/** Changes whenever a pool does. */
export const POOLS_VERSION = "(SELECT md5(string_agg(CAST(pools AS TEXT), '' ORDER BY name)) FROM pools)";

const OUTDATED = "Taskflow repeats this commit, since the claims have changed";
/** Only a failed cast lets plain SQL fail with a text of its own. */
const CHECK = `SELECT CAST(CASE WHEN EXISTS (SELECT 1 FROM owners WHERE id = ?) AND ${POOLS_VERSION} = ? AND NOT EXISTS (
    SELECT 1 FROM (
      SELECT resource, held, CASE WHEN owner = ? THEN 0 ELSE wanted END AS wanted, CAST(NULL AS FLOAT8) AS size FROM claims
      UNION ALL SELECT resource, attempts, 0, NULL FROM starts
      UNION ALL SELECT resource, 0, -seen, size FROM json_to_recordset(?) AS taken (resource TEXT, size FLOAT8, seen FLOAT8)
    ) AS parts GROUP BY resource HAVING sum(held) + greatest(sum(wanted), 0) > min(size)
  ) THEN '0' ELSE '${OUTDATED}' END AS INTEGER)`;

/**
 * Follows the batch's writes, and fails the transaction if the owner is fenced off, a pool has changed, or a resource
 * that the new jobs take has too little room for what all hold and for what others have come to want since `seen`.
 */
export function checkDecision(
  tx: Transaction,
  owner: string,
  { reserved }: Ready,
  seen: { claims: readonly ClaimRow[]; poolsVersion: string },
): void {
  const taken = new Map<string, { resource: string; size: number; seen: number }>();
  for (const { needs = [] } of reserved)
    for (const { resource, size, shared } of needs)
      if (shared && size < (taken.get(resource)?.size ?? Infinity)) taken.set(resource, { resource, size, seen: 0 });
  for (const { resource, wanted } of seen.claims) if (taken.has(resource)) taken.get(resource)!.seen += wanted;
  tx.send(CHECK, [owner, seen.poolsVersion, owner, JSON.stringify([...taken.values()])]);
}

export function isOutdated(error: unknown): boolean {
  return error instanceof Error && error.message.includes(OUTDATED);
}
