/**
 * The `jobs` table, which is the truth about every job that is out with remote workers.
 *
 * A row is written in the commit that reserves its attempts and deleted in the one that records its last result.
 * Setting `worker` is the claim, and only one claim can win: a worker's, or the scheduler's own (`REVOKED`), which
 * proves that nothing started. Every later write names the worker and needs its lease, so a late result matches no row.
 * A commit may claim a job for a worker that has just made room. A worker that does not start such a job revokes it.
 * A job that outlives its scheduler becomes its own `owner`; `recovery.ts` explains that.
 */
import type { AttemptResult, Job, Notes } from "../runners/types.js";
import type { Database, Queries, Transaction } from "./database.js";
import type { Follower } from "./logs.js";
import type { JobRow } from "./rows.js";
import { SECRETS_VERSION } from "./secret-rows.js";
import { PUT_TICKETS } from "./tickets.js";
import { channelOf } from "./channel.js";

export const REVOKED = "";
/** PostgreSQL refuses a signal of 8,000 bytes or more. */
const LONGEST_SIGNAL = 7900;
const isOwner = (id: string): string => `EXISTS (SELECT 1 FROM owners WHERE owners.id = ${id})`;

/** All that a worker has to say about a job so far, by the attempts' positions. Each report replaces the one before. */
export interface Report {
  ended: Record<number, AttemptResult>;
  noted: Record<number, Notes>;
}

/** A worker's job, with the `SECRETS_VERSION` that covers its inputs. */
export interface Claim {
  job: Job;
  secrets: string;
}

export interface JobStatus {
  id: string;
  worker: string | null;
  /** Whether the worker that claimed it has been fenced off. */
  lost: boolean;
  done: 0 | 1;
  report: string | null;
}

const STATUS = `id, worker, done, report, (worker IS NOT NULL AND worker <> '${REVOKED}' AND NOT ${isOwner("jobs.worker")}) AS lost`;

const HAND_OVER = `INSERT INTO jobs (id, owner, queue, job, worker, done, claimed_at)
  SELECT given.id, owner, queue, job, coalesce(workers.id, '${REVOKED}'), CAST(workers.id IS NULL AS INTEGER),
    extract(epoch FROM clock_timestamp()) * 1000
  FROM json_to_recordset(?) AS given (id TEXT, owner TEXT, queue TEXT, job TEXT, worker TEXT, ticket TEXT)
  LEFT JOIN workers ON workers.id = given.worker AND draining = 0
  CROSS JOIN LATERAL (SELECT concat_ws(chr(10), (${SECRETS_VERSION}), ticket,
    CASE WHEN octet_length(ticket) + octet_length(job) < ${LONGEST_SIGNAL} THEN job END)) AS signal (text)
  CROSS JOIN LATERAL pg_notify('${channelOf("")}' || coalesce(workers.id, owner),
    CASE WHEN workers.id IS NULL THEN given.id ELSE signal.text END)`;

/**
 * Stores each job as claimed by the worker of its `handover`, and signals a line each to it: the `SECRETS_VERSION`, the
 * ticket, and the job if that fits. If the worker has left or drains, the job is revoked, and its owner gets the signal.
 * A job without a worker is left to be claimed, and its ticket is stored with it.
 */
export function handOver(tx: Transaction, rows: readonly JobRow[]): void {
  const claimed = rows.flatMap(({ handover, ...row }) => (handover!.worker ? { ...row, ...handover } : []));
  const tickets = rows.flatMap(({ handover }) => (handover!.worker ? [] : handover!.ticket));
  if (claimed.length > 0) tx.send(HAND_OVER, [JSON.stringify(claimed)]);
  if (tickets.length > 0) tx.send(PUT_TICKETS, [`[${tickets.join()}]`]);
}

export async function hasJob(db: Queries, id: string): Promise<boolean> {
  return (await db.get("SELECT 1 FROM jobs WHERE id = ?", [id])) !== undefined;
}

/** The scheduler's side. */
export class OwnerJobs {
  constructor(
    private readonly db: Database,
    private readonly owner: string,
  ) {}

  statuses(): Promise<JobStatus[]> {
    return this.db.all(`SELECT ${STATUS} FROM jobs WHERE owner = ?`, [this.owner]);
  }

  status(id: string): Promise<JobStatus | undefined> {
    return this.db.get(`SELECT ${STATUS} FROM jobs WHERE id = ?`, [id]);
  }

  withContent(): Promise<(JobStatus & { job: string })[]> {
    return this.db.all(`SELECT ${STATUS}, job FROM jobs WHERE owner = ?`, [this.owner]);
  }

  /** Takes back the job, or every job, that no worker has claimed. */
  async revoke(id?: string): Promise<void> {
    const sql = `UPDATE jobs SET worker = '${REVOKED}', done = 1 WHERE owner = ? AND worker IS NULL AND id = coalesce(?, id)`;
    await this.db.run(
      `WITH revoked AS (${sql} RETURNING id) DELETE FROM tickets WHERE id IN (SELECT id FROM revoked)`,
      [this.owner, id ?? null],
    );
  }

  /** Adds to the attempts that the job's worker must abort, unless this scheduler has been fenced off. */
  async abort(id: string, indexes: readonly number[]): Promise<void> {
    const sql = `UPDATE jobs SET aborts = (coalesce(aborts, '[]')::jsonb || ?::jsonb)::text
      WHERE id = ? AND done = 0 AND NOT coalesce(aborts, '[]')::jsonb @> ?::jsonb AND ${isOwner("?")}
      RETURNING pg_notify('${channelOf("")}' || worker, '')`;
    await this.db.run(sql, [JSON.stringify(indexes), id, JSON.stringify(indexes), this.owner]);
  }

  /** The jobs that have outlived their schedulers. */
  left(): Promise<JobStatus[]> {
    return this.db.all(`SELECT ${STATUS} FROM jobs WHERE owner = id`);
  }

  /** The jobs of other schedulers that workers have had for over `age` milliseconds. */
  othersOlderThan(age: number): Promise<{ queue: string; worker: string }[]> {
    const sql = `SELECT queue, worker FROM jobs WHERE owner <> ? AND done = 0 AND claimed_at < ${this.db.dialect.now} - ${age}`;
    return this.db.all(sql, [this.owner]);
  }
}

/** A worker's side. */
export class WorkerJobs {
  constructor(
    private readonly db: Database,
    private readonly worker: string,
    /** Whether a job that is handed over to it would arrive. */
    private readonly hears: () => boolean = () => false,
  ) {}

  /** Gives the job if this worker now has it. If the answer was lost, a repeat gives it even once its owner is dead. */
  async claim(id: string): Promise<Claim | undefined> {
    const row = await this.db.get<{ job: string; secrets: string }>(
      `UPDATE jobs SET worker = ?, claimed_at = ${this.db.dialect.now}
       WHERE id = ? AND done = 0 AND (worker = ? OR (worker IS NULL AND ${isOwner("jobs.owner")})) AND ${isOwner("?")}
       RETURNING job, (${SECRETS_VERSION}) AS secrets`,
      [this.worker, id, this.worker, this.worker],
    );
    return row && { ...row, job: JSON.parse(row.job) as Job };
  }

  /** The write that stores the report and signals it to the job's owner: the id, this worker if it hears, and the report if it fits. */
  report(id: string, report: Report, done: boolean): Follower {
    const text = JSON.stringify(report);
    const signal = `${id} ${this.hears() ? this.worker : ""} ${Buffer.byteLength(text) < LONGEST_SIGNAL ? text : ""}`;
    return {
      sql: (condition) => `UPDATE jobs SET report = ?, done = ?
        WHERE id = ? AND worker = ? AND done = 0 AND ${isOwner("jobs.worker")} AND ${condition}
        RETURNING pg_notify('${channelOf("")}' || owner, ?)`,
      params: [text, Number(done), id, this.worker, signal],
    };
  }

  /** Revokes a job that was handed over to this worker, which has not started it and never will. */
  async giveBack(id: string): Promise<void> {
    const sql = `UPDATE jobs SET worker = '${REVOKED}', done = 1
      WHERE id = ? AND worker = ? AND done = 0 AND ${isOwner("jobs.worker")} RETURNING pg_notify('${channelOf("")}' || owner, id)`;
    await this.db.run(sql, [id, this.worker]);
  }

  async unfinished(): Promise<(Job & { ticket: string })[]> {
    const rows = await this.db.all<JobRow>("SELECT id, job FROM jobs WHERE worker = ? AND done = 0", [this.worker]);
    return rows.map(({ id, job }) => ({ ...(JSON.parse(job) as Job), ticket: id }));
  }

  /** Stores the last word on a job of this worker, which has died, unless that has been done. */
  async reportForDead(id: string, report: Report): Promise<void> {
    const sql = "UPDATE jobs SET report = ?, done = 1 WHERE id = ? AND worker = ? AND done = 0";
    await this.db.run(sql, [JSON.stringify(report), id, this.worker]);
  }

  /** The unfinished jobs of this worker, with the attempts to abort. */
  async wanted(): Promise<Map<string, number[]>> {
    const sql = "SELECT id, aborts FROM jobs WHERE worker = ? AND done = 0";
    const rows = await this.db.all<{ id: string; aborts: string | null }>(sql, [this.worker]);
    return new Map(rows.map(({ id, aborts }) => [id, JSON.parse(aborts ?? "[]") as number[]]));
  }
}
