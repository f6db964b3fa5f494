/**
 * On PostgreSQL, whoever takes over from a dead process may be on another machine, out of reach of its journals. So a
 * survivor on its own machine puts what they prove into the store: its reaper at once, or else the next scheduler or
 * remote worker that uses the same home.
 */
import { readdir } from "node:fs/promises";
import path from "node:path";
import { ifMissing } from "../../blobs/disk.js";
import type { Database } from "../../store/database.js";
import { type Report, WorkerJobs } from "../../store/jobs.js";
import { DatabaseLogStore } from "../../store/logs.js";
import { keepRecovered } from "../../store/recovery.js";
import { markDraining } from "../../store/workers.js";
import { completeLogs } from "../lost-logs.js";
import { journalFolder, readJournals, removeJournals } from "../process/journal.js";
import { recoveredFrom } from "../recovered.js";

export async function salvageJournals(db: Database, home: string): Promise<void> {
  const { hasLostLock, removeLock } = await import("../../store/lock-files.js");
  const logs = new DatabaseLogStore(db);
  for (const owner of await ifMissing(readdir(path.join(home, "journals")), [])) {
    if (!hasLostLock(home, owner)) continue;
    const folder = journalFolder(home, owner);
    const jobs = (await readJournals(folder)).sort((a, b) => a.order - b.order);
    const byTicket = new Map(jobs.map((job) => [job.ticket, job]));
    const claimed = new WorkerJobs(db, owner);
    await markDraining(db, owner);
    const recovered = recoveredFrom(jobs);
    const unfinished = await claimed.unfinished();
    // A remote worker's journal does not name the attempts of a job.
    const named = unfinished.flatMap(({ ticket, runs, attempts }) => {
      const job = byTicket.get(ticket);
      return job ? recoveredFrom([{ ...job, runs, attempts }]) : [];
    });
    await completeLogs(db, logs, [...recovered, ...named]);
    for (const { ticket: id, attempts } of unfinished) {
      const job = byTicket.get(id);
      const ended: Report["ended"] = job ? attempts.map((_, index) => job.resultOf(index)) : {};
      if (job) await claimed.reportForDead(id, { ended, noted: {} });
      // Journals of this boot have every job that the worker began.
      else if (jobs.length > 0) await claimed.giveBack(id);
    }
    await db.transaction(async (tx) => keepRecovered(tx, owner, recovered));
    await removeJournals(folder);
    removeLock(home, owner);
  }
}
