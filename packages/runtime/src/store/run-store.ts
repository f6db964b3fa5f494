/** The one way in which a scheduler changes its runs: a commit that first proves that its owner is not fenced off. */
import type { Batch, CommitOutcome, Committed, Event, Ready, Write } from "../machine/types.js";
import { CommitNumbers, isLostCommit } from "./commit-numbers.js";
import {
  checkDecision,
  isAboutResource,
  isConcurrent,
  isOutdated,
  locksOf,
  POOLS_VERSION,
} from "./concurrent-commits.js";
import type { Database, Queries, Table, Transaction } from "./database.js";
import { handOver, hasJob } from "./jobs.js";
import { operations } from "./operations.js";
import { isRefusal } from "./patience.js";
import { checkStale } from "./remains.js";
import { type ClaimRow, INSTANCES, type JobRow, RUNS, TABLES } from "./rows.js";

type ReadClaims = Extract<Event, { type: "claims" }> & { poolsVersion: string };
type OutcomeOrEnd = CommitOutcome | { type: "fenced" } | { type: "lost commits" };

/** The owner, the pools, and the others' claims and starts in one round trip. `kind` says which a row is. */
const snapshotSql = (poolsVersion: string): string => `
  SELECT 'claim' AS kind, owner, resource, held, wanted, wanted_priority, wanted_since FROM claims WHERE owner <> ?
  UNION ALL SELECT 'pool', '', name, slots, coalesce(rate_limit, 0), 0, coalesce(rate_per, 0) FROM pools
  UNION ALL SELECT 'start', owner, resource, attempts, 0, 0, started_by FROM starts WHERE owner <> ?
  UNION ALL SELECT 'owner', id, ${poolsVersion}, 0, 0, 0, 0 FROM owners WHERE id = ?`;

const QUIET = { quiet: true };
/** After this many outdated commits in a row, the next is made as the only writer, which always gets through. */
const MOST_OUTDATED = 3;
/** Thrown inside a transaction to roll it back. */
const FENCED = Symbol("fenced");
const PROBED = Symbol("probed");

export class RunStore {
  /** The store's `foreignVersion` when the claims were last read. */
  #version: number | undefined;
  readonly #snapshot: string;
  /** On PostgreSQL, the claims as they were last read, unless the last commit failed. */
  #seen: ReadClaims | undefined;
  #outdated = 0;
  /** Set while a commit that got no answer may have happened, so that the next repeats it. */
  #mayRepeat = false;
  /** Only on PostgreSQL. */
  readonly #numbers: CommitNumbers | undefined;

  /** @param persist Repeats work while the store is away. */
  constructor(
    private readonly db: Database,
    private readonly owner: string,
    private readonly persist: <T>(work: () => Promise<T>) => Promise<T>,
  ) {
    this.#snapshot = snapshotSql(db.dialect.name === "postgres" ? POOLS_VERSION : "''");
    this.#numbers = db.dialect.name === "postgres" ? new CommitNumbers(owner) : undefined;
  }

  /** Whether the other owners' claims may have changed since they were read. */
  get isBehind(): boolean {
    return this.db.foreignVersion() !== this.#version;
  }

  /** Whether the store has lost commits of this owner. `commit` finds that out too, but may not be called for hours. */
  async hasLostCommits(): Promise<boolean> {
    return (await this.#numbers?.areLost(this.db)) ?? false;
  }

  /**
   * Writes the batch that `decide` gives. `decide` gets the claims, unless nobody else has written since it last did.
   * Rejects only with what `decide` or `persist` throws.
   */
  async commit(decide: (claims: ReadClaims | undefined) => Ready): Promise<OutcomeOrEnd> {
    const seen = this.#outdated < MOST_OUTDATED ? this.#seen : undefined;
    let batch = (seen && decide(seen)) as Ready | "deciding" | undefined;
    let results: unknown[] | undefined;
    let read: Promise<ReadClaims | undefined> | undefined;
    const work = async (tx: Transaction): Promise<void> => {
      if (!seen) {
        const version = this.db.foreignVersion();
        const claims = version === this.#version ? undefined : await (read = this.#readClaims(tx));
        this.#version = version;
        batch = "deciding";
        batch = decide(claims);
      }
      if (this.#mayRepeat) batch = await this.#withoutReleased(tx, batch as Ready);
      results = await this.#write(tx, batch as Ready);
      if (seen) checkDecision(tx, this.owner, batch as Ready, seen);
      this.#numbers?.number(tx);
      // `checkDecision` notices what other owners have taken since `seen`. What they gave back needs a new read.
      if (seen && seen.claims.length + seen.starts.length > 0) (read = this.#readClaims(tx)).catch(() => {});
    };
    this.#seen = undefined;
    try {
      await this.db.transaction(work, seen ? { quiet: true, concurrent: isConcurrent(batch as Ready) } : QUIET);
      if (this.db.dialect.name === "postgres") [this.#seen, this.#outdated] = [(await read) ?? seen, 0];
      this.#mayRepeat = false;
      this.#numbers?.confirm();
      return { type: "ok", results: results! };
    } catch (error) {
      if (error === FENCED) return { type: "fenced" };
      if (isLostCommit(error)) return { type: "lost commits" };
      if (batch === "deciding") throw error;
      if (!isOutdated(error)) return this.#afterFailure(error, batch, results);
      this.#seen = await this.#readClaims(this.db).catch(() => undefined);
      this.#outdated++;
      return { type: "outdated" };
    }
  }

  async #afterFailure(error: unknown, batch: Batch | undefined, results: unknown[] | undefined): Promise<OutcomeOrEnd> {
    this.#mayRepeat ||= results !== undefined;
    const runId = batch && isRefusal(error) ? await this.#findRefused(batch) : undefined;
    if (runId !== undefined) return { type: "refused", runId, error };
    // If only the answer was lost, a worker may be running this job, and its attempts must not be reserved again.
    const [job] = batch && results ? handedOver(batch) : [];
    const isStored = job && (await this.persist(() => this.db.transaction((tx) => hasJob(tx, job.id), QUIET)));
    if (!isStored) return { type: "unavailable", error };
    this.#numbers?.confirm();
    return { type: "ok", results: results! };
  }

  /** Leaves out the runs that an unanswered commit has let go. Their rows are stored, and may be another owner's by now. */
  async #withoutReleased(tx: Queries, batch: Ready): Promise<Ready> {
    const owned = await tx.all<{ run_id: string }>("SELECT run_id FROM runs WHERE owner = ?", [this.owner]);
    const released = new Set(batch.runs.filter(({ owner }) => owner === null).map((row) => row.run_id));
    for (const { run_id } of owned) released.delete(run_id);
    const isKept = (row: object): boolean => !("run_id" in row && released.has(row.run_id as string));
    const writes = batch.writes.filter(({ row }) => isKept(row));
    return { ...batch, runs: batch.runs.filter(isKept), instances: batch.instances.filter(isKept), writes };
  }

  async #readClaims(tx: Queries): Promise<ReadClaims> {
    const rows = await tx.all<ClaimRow & { kind: string }>(this.#snapshot, [this.owner, this.owner, this.owner]);
    const poolsVersion = rows.find(({ kind }) => kind === "owner")?.resource;
    if (poolsVersion === undefined) throw FENCED;
    const read: ReadClaims = {
      type: "claims",
      poolsVersion,
      pools: new Map(),
      rates: new Map(),
      claims: [],
      starts: [],
    };
    for (const row of rows) {
      const { kind, owner, resource, held, wanted, wanted_since: time } = row;
      if (kind === "claim") read.claims.push(row);
      else if (kind === "start") read.starts.push({ owner, resource, attempts: held, started_by: time });
      else if (kind === "pool") {
        read.pools.set(resource, held);
        if (wanted > 0) read.rates.set(resource, { limit: wanted, per: time });
      }
    }
    return read;
  }

  async #write(tx: Transaction, batch: Batch): Promise<unknown[]> {
    const isPostgres = this.db.dialect.name === "postgres";
    // Other owners need the locks of the resources, so those are taken after the operations, which may wait for answers.
    const last = isPostgres ? batch.writes.filter(isAboutResource) : [];
    const first = isPostgres
      ? batch.writes.filter((write) => !isAboutResource(write) && !(isHandover(write) && write.row.handover!.worker))
      : batch.writes;
    if (isPostgres) tx.lock(locksOf(batch));
    await writeRows(tx, batch, first);
    checkStale(tx, batch.instances);
    const answers: Promise<unknown>[] = [];
    for (const { name, args } of batch.operations) {
      const answer = Reflect.apply(operations[name], undefined, [tx, this.owner, ...args]) as Promise<unknown>;
      answers.push(answer);
      // A `takeOver` has sent all its statements, so the adoption of many runs takes one round trip.
      if (name === "takeOver") answer.catch(() => {});
      else await answer;
    }
    const results = answers.length > 0 ? await Promise.all(answers) : [];
    if (!isPostgres) return results;
    handOver(tx, handedOver(batch));
    tx.lock(last.map(({ row }) => ({ kind: "resource", name: row.resource })));
    await writeRows(tx, { runs: [], instances: [] }, last);
    return results;
  }

  /** Finds a run whose part of the batch is refused by itself, by trying halves in transactions that roll back. */
  async #findRefused(batch: Batch): Promise<string | undefined> {
    const runOf = ({ row }: Write): string | undefined => ("run_id" in row ? row.run_id : undefined);
    const isRefused = async (runIds: string[]): Promise<boolean> => {
      const chosen = new Set<string | undefined>(runIds);
      const part: Batch = {
        runs: batch.runs.filter((row) => chosen.has(row.run_id)),
        instances: batch.instances.filter((row) => chosen.has(row.run_id)),
        writes: batch.writes.filter((write) => chosen.has(runOf(write))),
        operations: batch.operations.filter(({ runId }) => chosen.has(runId)),
      };
      const probe = async (tx: Transaction): Promise<never> => {
        await this.#write(tx, part);
        // PostgreSQL's writes are not waited for, so this read is where a refused one throws.
        await tx.get("SELECT 1");
        throw PROBED;
      };
      return this.db.transaction(probe, QUIET).catch(isRefusal);
    };
    let suspects = [
      ...new Set([
        ...[...batch.runs, ...batch.instances].map((row) => row.run_id),
        ...batch.writes.flatMap((write) => runOf(write) ?? []),
        ...batch.operations.map(({ runId }) => runId),
      ]),
    ];
    while (suspects.length > 1) {
      const half = suspects.splice(0, suspects.length >> 1);
      if (await isRefused(half)) suspects = half;
    }
    return (await isRefused(suspects)) ? suspects[0] : undefined;
  }
}

async function writeRows(tx: Transaction, batch: Omit<Committed, "writes">, writes: readonly Write[]): Promise<void> {
  const tables = byTable(writes);
  for (const [table, { removed }] of tables) if (removed.size > 0) await tx.remove(table, [...removed.values()]);
  if (batch.runs.length > 0) await tx.upsert(RUNS, batch.runs);
  if (batch.instances.length > 0) await tx.upsert(INSTANCES, batch.instances);
  for (const [table, { put }] of tables) if (put.size > 0) await tx.upsert(table, [...put.values()]);
}

function isHandover(write: Write): write is Extract<Write, { table: "jobs" }> {
  return write.table === "jobs" && !write.remove && write.row.handover !== undefined;
}

function handedOver({ writes }: Batch): JobRow[] {
  return writes.filter(isHandover).map(({ row }) => row);
}

type Row = Record<string, unknown>;

/** Each table's rows by key. Removals are done first, so a row that is put and then removed is only removed. */
function byTable(writes: readonly Write[]): Map<Table<Row>, Record<"put" | "removed", Map<string, Row>>> {
  const tables: ReturnType<typeof byTable> = new Map();
  for (const write of writes) {
    const [table, row] = [TABLES[write.table] as Table<Row>, write.row as Row];
    let rows = tables.get(table);
    if (!rows) tables.set(table, (rows = { put: new Map(), removed: new Map() }));
    const key = table.key.map((column) => row[column]).join("\0");
    if (write.remove) rows.put.delete(key);
    rows[write.remove ? "removed" : "put"].set(key, row);
  }
  return tables;
}
