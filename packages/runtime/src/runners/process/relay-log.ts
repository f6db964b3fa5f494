/**
 * Relay logs: one file per worker process, beside its journal. Before a follower starts, the worker syncs a record of
 * that and of the result that it follows, so the store may catch up later. Each job overwrites the last one's records,
 * which are committed by then; that syncs faster than appending, and is why each line has a checksum.
 */
import { fdatasyncSync, openSync, writeSync } from "node:fs";
import path from "node:path";
import { syncPath } from "../../blobs/disk.js";
import type { Recovered } from "../types.js";

export const RELAY_LOG = ".relay";

/** Loaded on use, since most processes never relay. */
const checksum = (text: string): number => process.getBuiltinModule("node:zlib").crc32(text);

/** The worker's side. */
export class RelayLog {
  private position = 0;

  private constructor(private readonly fd: number) {}

  /** Creates the log of the process that has this journal. Its name survives a power cut. */
  static async create(journal: string): Promise<RelayLog> {
    const log = new RelayLog(openSync(journal + RELAY_LOG, "w", 0o600));
    await Promise.all(["..", "../..", "../../.."].map((up) => syncPath(path.join(journal, up))));
    return log;
  }

  rewind(): void {
    this.position = 0;
  }

  /** Returns once the record is on disk. */
  write(record: Recovered): void {
    const text = JSON.stringify(record);
    const line = `${checksum(text)} ${text}\n`;
    const written = writeSync(this.fd, line, this.position);
    if (written < Buffer.byteLength(line)) throw new Error("The relay log took only part of a record.");
    this.position += written;
    fdatasyncSync(this.fd);
  }
}

/** The whole records in a log. Those that are left from earlier jobs are still true. */
export function relayRecords(log: string): Recovered[] {
  return log.split("\n").flatMap((line) => {
    const text = line.slice(line.indexOf(" ") + 1);
    return text && line === `${checksum(text)} ${text}` ? [JSON.parse(text) as Recovered] : [];
  });
}
