/**
 * Journals: one file per worker process, in `<home>/journals/<owner>/`, to which the supervisor appends each job
 * before the store hears of it, and the worker each step before it takes it. So an attempt of which a journal has no
 * step has never begun. Journals are not synced: they outlive a process, but not the machine.
 */
import fs from "node:fs";
import { readdir, readFile, rm } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { ifMissing, writeFailure } from "../../blobs/disk.js";
import { fileName } from "../../blobs/file-name.js";
import type { JobRecord, PrintedRecord } from "./protocol.js";
import { groupGone, signalGroup, startTime } from "./process-group.js";
import { interrupted, type JobOutline, type LeftJob, unstarted } from "../recovered.js";
import type { AttemptResult, Printed } from "../types.js";

/** A journal is emptied, between jobs, once this much has been written to it by the supervisor or reported from it. */
const TRIM_BYTES = 128 << 10;

/** Only a job that follows no other can empty a journal, so past this size none follows. */
const LONG_BYTES = 2 << 20;
/** A process whose journal is never free to be emptied, as a shared one's may not be, is replaced at this size. */
const FULL_BYTES = 16 << 20;

/** A remote worker knows only a job's `ticket` until it has claimed it. */
export interface Announcement extends JobOutline {
  ticket?: string | undefined;
}

export type JournalLine = JobRecord | PrintedRecord | ({ type: "job"; job: number } & Announcement);

export function journalFolder(home: string, ownerId: string): string {
  return path.join(home, "journals", fileName(ownerId));
}

let machineBoot: string | undefined;

/** Names this machine's present boot. */
function boot(): string {
  if (machineBoot !== undefined) return machineBoot;
  const file = "/proc/sys/kernel/random/boot_id";
  // A boot time moves when the clock is set, which only makes recovery more careful.
  const bootTime = Math.round((Date.now() / 1000 - os.uptime()) / 10);
  machineBoot = fs.existsSync(file) ? fs.readFileSync(file, "utf8").trim() : fileName(`${bootTime}-${os.hostname()}`);
  return machineBoot;
}

/** The supervisor's side of one worker's journal. */
export class Journal {
  readonly file: string;
  private readonly fd: number;
  private written = 0;
  /** Where `unread` goes on. */
  private readFrom = 0;
  /** How many lanes have a job, or are about to, whose results are not in the store. */
  private lanes = 0;
  private isRetired = false;

  constructor(folder: string, serial: number, pid: number) {
    this.file = path.join(folder, `${serial}.${pid}.${startTime(pid) ?? 0}.${boot()}`);
    try {
      fs.mkdirSync(folder, { recursive: true });
      this.fd = fs.openSync(this.file, "a+", 0o600);
    } catch (error) {
      throw writeFailure("a journal", folder, error);
    }
  }

  get isLong(): boolean {
    return this.written > LONG_BYTES;
  }

  get isFull(): boolean {
    return this.written > FULL_BYTES;
  }

  get isHeld(): boolean {
    return this.lanes > 0;
  }

  /** Keeps all that is in the journal, until `release`. */
  hold(): void {
    this.lanes++;
  }

  release(): void {
    if (--this.lanes === 0 && this.isRetired) this.remove();
  }

  /** For when its process has died: removes it as soon as no lane holds it. */
  retire(): void {
    this.isRetired = true;
    if (this.lanes === 0) this.remove();
  }

  /** Records a job, and gives the line for `trimTo`. */
  announce(job: number, { runs, attempts, ticket }: Announcement): string {
    const outline = {
      runs: runs.map(({ runId }) => ({ runId })),
      attempts: attempts.map(({ run, taskId, mapIndex, attempt }) => ({ run, taskId, mapIndex, attempt })),
    };
    const text = `${JSON.stringify({ type: "job", job, ticket, ...outline })}\n`;
    this.write(() => fs.writeFileSync(this.fd, text));
    this.written += text.length;
    return text;
  }

  /** Drops all but one job's line, if no other lane holds the journal. That line is in the file at every moment. */
  trimTo(text: string): void {
    if (this.written <= TRIM_BYTES || this.lanes > 1) return;
    this.readFrom = 0;
    this.write(() => fs.writeFileSync(this.file, text, { flag: "r+" }));
    this.write(() => fs.ftruncateSync(this.fd, (this.written = Buffer.byteLength(text))));
  }

  private write(work: () => void): void {
    try {
      work();
    } catch (error) {
      throw writeFailure("a journal", path.dirname(this.file), error);
    }
  }

  /** Counts what the worker wrote. */
  grew(bytes: number): void {
    this.written += bytes;
  }

  /** The steps that were written since the last call, or since the announcement of the job `from` if that is later. */
  unread(from: number): JobRecord[] {
    const buffer = Buffer.allocUnsafe(Math.max(0, fs.fstatSync(this.fd).size - this.readFrom));
    const bytes = buffer.subarray(0, fs.readSync(this.fd, buffer, 0, buffer.length, this.readFrom));
    const start = bytes.lastIndexOf(`\n{"type":"job","job":${from},`) + 1;
    this.readFrom += bytes.lastIndexOf("\n") + 1;
    return entries(bytes.toString("utf8", start)).filter((entry) => entry.type !== "job" && entry.type !== "printed");
  }

  private remove(): void {
    fs.closeSync(this.fd);
    rm(this.file, { force: true }).catch(() => {});
  }
}

/** The whole lines of a journal, up to the first that a full disk or a power cut damaged. */
function entries(text: string): JournalLine[] {
  const parsed: JournalLine[] = [];
  try {
    for (const line of text.split("\n").slice(0, -1)) parsed.push(JSON.parse(line) as JournalLine);
  } catch {
    return parsed;
  }
  return parsed;
}

/** The reaper kills the group, unless it died too. In a restarted container, the id may be another process's by now. */
async function writerGone(journalName: string): Promise<void> {
  const [, id, started] = journalName.split(".");
  const leader = startTime(Number(id));
  if (leader === started) signalGroup(Number(id), "SIGKILL");
  if (leader === started || leader === undefined) await groupGone(Number(id));
}

/**
 * The jobs of a dead owner, once its processes are gone. After a reboot any part may be missing, so there are none.
 * With `peek` it ends no process, so the owner may be alive.
 */
export async function readJournals(folder: string, { peek = false } = {}): Promise<(LeftJob & Announcement)[]> {
  const names = (await ifMissing(readdir(folder), [])).filter((name) => name.endsWith(`.${boot()}`));
  if (!peek) await Promise.all(names.map(writerGone));
  const texts = await Promise.all(names.map((name) => ifMissing(readFile(path.join(folder, name), "utf8"), "")));
  return jobsIn(texts.flatMap(entries));
}

export function jobsIn(lines: readonly JournalLine[]): (LeftJob & Announcement)[] {
  const jobs = new Map<number, Announcement & { results: AttemptResult[]; printed: (Printed | undefined)[] }>();
  for (const line of lines) {
    if (line.type === "job") jobs.set(line.job, { ...line, results: [], printed: [] });
    const { results = [], printed = [] } = jobs.get(line.job) ?? {};
    // An attempt that is still loading its DAG's file has not begun.
    if (line.type === "started" && !line.loading) results[line.index] = interrupted("scheduler, worker or host died");
    else if (line.type === "noted" && line.notes && results[line.index]) results[line.index]!.notes = line.notes;
    else if (line.type === "ended") results[line.index] = line.result;
    else if (line.type === "printed") printed[line.index] = line.printed;
    else if (line.type === "closed") results.splice(line.next);
  }
  return [...jobs].map(([order, job]) => ({ ...job, order, resultOf: (index) => job.results[index] ?? unstarted() }));
}

export function removeJournals(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true });
}
