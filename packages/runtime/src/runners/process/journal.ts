/**
 * Journals: one file per worker process, in `<home>/journals/<owner>/`, to which the supervisor appends each job and
 * the worker its steps. They are never synced: they outlive a process, but not the machine.
 */
import fs from "node:fs";
import { readdir, readFile, rm } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { ifMissing, writeFailure } from "../../blobs/disk.js";
import { fileName } from "../../blobs/file-name.js";
import type { JobMessage, JobRecord } from "./protocol.js";
import { groupGone, signalGroup, startTime } from "./process-group.js";
import { recoveredFrom } from "../recovered.js";
import { RELAY_LOG, relayRecords } from "./relay-log.js";
import type { AttemptResult, Recovered } from "../types.js";

/** A journal is emptied, between jobs, once this much has been written to it by the supervisor or reported from it. */
const TRIM_BYTES = 128 << 10;

type Entry = JobMessage | JobRecord;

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

  constructor(folder: string, serial: number, pid: number) {
    this.file = path.join(folder, `${serial}.${pid}.${startTime(pid) ?? 0}.${boot()}`);
    try {
      fs.mkdirSync(folder, { recursive: true });
      this.fd = fs.openSync(this.file, "a+", 0o600);
    } catch (error) {
      throw writeFailure("a journal", folder, error);
    }
  }

  /** Records a job before it is sent. The results of the one before it are in the store by now. */
  begin(message: string): void {
    try {
      if (this.written > TRIM_BYTES) {
        fs.ftruncateSync(this.fd);
        this.written = 0;
      }
      fs.writeFileSync(this.fd, message);
      this.written += message.length;
    } catch (error) {
      throw writeFailure("a journal", path.dirname(this.file), error);
    }
  }

  /** Counts what the worker wrote. */
  grew(bytes: number): void {
    this.written += bytes;
  }

  /** The steps of the latest job so far. */
  latest(): JobRecord[] {
    const bytes = Buffer.allocUnsafe(fs.fstatSync(this.fd).size);
    const text = bytes.toString("utf8", 0, fs.readSync(this.fd, bytes, 0, bytes.length, 0));
    const job = text.lastIndexOf('\n{"type":"job"') + 1;
    return entries(text.slice(text.indexOf("\n", job) + 1)) as JobRecord[];
  }

  close(): void {
    fs.closeSync(this.fd);
  }

  /** Removes it, and its worker's relay log. */
  async remove(): Promise<void> {
    await Promise.all([this.file, this.file + RELAY_LOG].map((file) => rm(file, { force: true })));
  }
}

/** The whole lines of a journal, up to the first that a full disk or a power cut damaged. */
function entries(text: string): Entry[] {
  const parsed: Entry[] = [];
  try {
    for (const line of text.split("\n").slice(0, -1)) parsed.push(JSON.parse(line) as Entry);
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

/** See `Executor.recover`. After a reboot any part of any journal may be missing, so only relay logs prove anything. */
export async function recoverJournals(folder: string): Promise<Recovered[]> {
  const namesEnding = async (ending: string): Promise<string[]> =>
    (await ifMissing(readdir(folder), [])).filter((name) => name.endsWith(ending));
  const read = (names: string[]): Promise<string[]> =>
    Promise.all(names.map((name) => ifMissing(readFile(path.join(folder, name), "utf8"), "")));
  const journals = await namesEnding(`.${boot()}`);
  await Promise.all(journals.map(writerGone));
  const logs = await read(await namesEnding(RELAY_LOG));
  return [...journalled(await read(journals)), ...logs.flatMap(relayRecords)];
}

function journalled(texts: string[]): Recovered[] {
  const jobs = new Map<number, { message: JobMessage; results: (AttemptResult | undefined)[] }>();
  const now = Date.now();
  const unstarted: AttemptResult = { outcome: { type: "unstarted" }, startedAt: now, endedAt: now };
  for (const entry of texts.flatMap(entries)) {
    if (entry.type === "job") jobs.set(entry.job, { message: entry, results: entry.attempts.map(() => unstarted) });
    const results = jobs.get(entry.job)?.results ?? [];
    if (entry.type === "started") results[entry.index] = undefined;
    else if (entry.type === "ended") results[entry.index] = entry.result;
    else if (entry.type === "closed") results.fill(unstarted, entry.next);
  }

  return recoveredFrom([...jobs].map(([id, { message, results }]) => ({ ...message, id, results })));
}

export function removeJournals(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true });
}
