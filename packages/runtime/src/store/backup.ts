/**
 * A backup is a folder laid out like the home of a SQLite store, whichever database it came from. `MARKER` is written
 * last, so a folder without it is no backup.
 */
import { existsSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import { ifMissing, syncPath } from "../blobs/disk.js";
import { fileName } from "../blobs/file-name.js";
import { createHome } from "../home.js";
import type { Project } from "../project.js";
import { openStore, sqliteFile, type Store } from "../store.js";
import { accountForRunning } from "./backup-attempts.js";
import { copyStore, countRows } from "./copy.js";
import type { Database } from "./database.js";
import { STORE_VERSION } from "./migrations.js";
import { type OffloadedRow, readOffloadedOfRun, saveOffloaded } from "./offloaded.js";
import { openDatabase } from "./open.js";
import { liveOwners } from "./owners.js";
import { readDeadOwners, releaseOwner } from "./recovery.js";
import { deleteMarked } from "./retention.js";

const MARKER = "backup.json";
const CONTENT = ["logs", "blobs"];
const FILES_AT_ONCE = 8;

export interface BackupContents {
  runs: number;
  /** Variables and connections, which stay encrypted with the store's key. */
  secrets: number;
}

/** Copies the store as it is at one moment into a new or empty folder. It never makes a writer wait. */
export async function backUp(store: Store, folder: string): Promise<BackupContents> {
  if ((await ifMissing(readdir(folder), [])).length > 0)
    throw new TaskflowError("conflict", `${folder} is not empty, so nothing was written. Name a new folder.`);
  createHome(folder);
  const { database } = store.project;
  const file = sqliteFile({ ...store.project, home: folder });
  const takenAt = Date.now();
  if (database === undefined) await store.db.all("VACUUM INTO ?", [file]);
  const copy = await openDatabase(file);
  try {
    if (database === undefined) await copyContent(store, copy, folder);
    else await (await import("./postgres-snapshot.js")).copySnapshot(database, copy, folder);
    await accountForRunning(store, copy, folder, takenAt);
    await forgetProcesses(copy);
    const contents = await contentsOf(copy);
    await copy.all("PRAGMA wal_checkpoint(TRUNCATE)");
    await syncData(folder, file);
    const marker = { format: STORE_VERSION, createdAt: new Date(), ...contents };
    await writeFile(path.join(folder, MARKER), `${JSON.stringify(marker)}\n`, { flush: true });
    return contents;
  } finally {
    await copy.close();
  }
}

/** Copies the files of the runs that `copy` has. A run that is deleted meanwhile may have lost some, and is left out. */
async function copyContent({ db, project }: Store, copy: Database, folder: string): Promise<void> {
  for (const run of await copy.all<{ run_id: string; build: string }>("SELECT run_id, build FROM runs")) {
    const parts = CONTENT.map((kind) => path.join(kind, fileName(run.run_id)));
    for (const part of parts) await copyFolder(path.join(project.home, part), path.join(folder, part));
    // Files may have moved to the config's `storage` meanwhile, before or after they were copied.
    const moved = (await readOffloadedOfRun(db, run.run_id)).map((row): OffloadedRow => ({ ...row, is_local: 1 }));
    const known = new Set((await readOffloadedOfRun(copy, run.run_id)).map(({ name }) => name));
    const fresh = moved.filter(({ name }) => !known.has(name));
    if (moved.length > known.size) await saveOffloaded(copy, fresh);
    if (await db.get("SELECT 1 FROM runs WHERE run_id = ?", [run.run_id])) continue;
    await copy.run("DELETE FROM runs WHERE run_id = ?", [run.run_id]);
    await deleteMarked(copy, [run]);
    for (const part of parts) await rm(path.join(folder, part), { recursive: true, force: true });
  }
}

/** Leaves out a file that is deleted meanwhile. */
async function copyFolder(from: string, to: string): Promise<void> {
  const files = await filesIn(from);
  for (const folder of new Set(files.map(path.dirname))) await mkdir(path.join(to, folder), { recursive: true });
  const copyRest = async (): Promise<void> => {
    for (let file; (file = files.pop()) !== undefined;)
      await ifMissing(copyFile(path.join(from, file), path.join(to, file)), undefined);
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, copyRest));
}

/** The paths of the files below a folder. It throws if it cannot read one that exists, which a glob would pass over. */
async function filesIn(folder: string): Promise<string[]> {
  const files: string[][] = [];
  for (const entry of await ifMissing(readdir(folder, { withFileTypes: true }), [])) {
    const below = entry.isDirectory() ? await filesIn(path.join(folder, entry.name)) : [""];
    files.push(below.map((name) => path.join(entry.name, name)));
  }
  return files.flat();
}

/** Makes the database and the blobs of a home survive a power cut. Logs are never synced. */
async function syncData(home: string, database: string): Promise<void> {
  const blobs = await filesIn(path.join(home, "blobs"));
  for (const name of [...blobs, ...new Set(blobs.map(path.dirname))]) await syncPath(path.join(home, "blobs", name));
  await syncPath(database);
}

/** Leaves the unfinished runs to whoever serves the copy, as after a crash. */
async function forgetProcesses(copy: Database): Promise<void> {
  for (const table of ["workers", "owners", "jobs", "commands"]) await copy.run(`DELETE FROM ${table}`);
  for (const owner of await readDeadOwners(copy)) await releaseOwner(copy, owner, []);
}

async function contentsOf(db: Database): Promise<BackupContents> {
  return { runs: await countRows(db, "runs"), secrets: await countRows(db, "secrets") };
}

/** Puts a backup into the project's store, which must be unused. It is all or nothing, and the backup is only read. */
export async function restore(project: Project, folder: string): Promise<BackupContents> {
  if (!existsSync(path.join(folder, MARKER))) {
    const message = `${folder} has no ${MARKER}, so it is no finished backup. Name a folder that \`taskflow store backup\` wrote.`;
    throw new TaskflowError("not_found", message);
  }
  const target = await openStore(project);
  const draft = await mkdtemp(path.join(project.home, "restoring-"));
  try {
    await requireUnused(target);
    const staged = { ...project, home: draft, database: undefined, broker: undefined };
    await ifMissing(copyFile(sqliteFile({ ...project, home: folder }), sqliteFile(staged)), undefined);
    for (const name of CONTENT) {
      await mkdir(path.join(draft, name));
      // PostgreSQL gets its copy from the backup itself.
      if (project.database === undefined) await copyFolder(path.join(folder, name), path.join(draft, name));
    }
    if (!existsSync(sqliteFile(staged)))
      throw new TaskflowError("invalid", `The backup ${folder} has lost its database. Use another.`);
    // Opening it migrates a backup of an earlier release, and refuses one of a later.
    const source = await openStore(staged);
    let contents: BackupContents;
    try {
      contents = await contentsOf(source.db);
      if (project.database !== undefined) await copyStore(source, target.db, folder);
    } finally {
      await source.close();
    }
    if (project.database === undefined) await replaceFiles(target, staged);
    return contents;
  } finally {
    await target.close().catch(() => {});
    await rm(draft, { recursive: true, force: true });
  }
}

async function requireUnused({ db, project }: Store): Promise<void> {
  const { runs, secrets } = await contentsOf(db);
  if ((await liveOwners(db, project.home)).length > 0)
    throw new TaskflowError("conflict", "A server, worker or run is using this store. Stop it, then restore again.");
  if (runs + secrets === 0) return;
  const fix = project.database ? "Use an empty database." : `Move ${project.home} aside, and keep its secret.key.`;
  const message = `This store already has runs, Variables or connections, so nothing was restored. ${fix}`;
  throw new TaskflowError("conflict", message);
}

/** The database comes last, so a crash leaves a store that is still unused. */
async function replaceFiles(target: Store, staged: Project): Promise<void> {
  const { project } = target;
  await target.close();
  await syncData(staged.home, sqliteFile(staged));
  for (const name of CONTENT) {
    await rm(path.join(project.home, name), { recursive: true, force: true });
    await rename(path.join(staged.home, name), path.join(project.home, name));
  }
  for (const suffix of ["-wal", "-shm"]) await rm(sqliteFile(project) + suffix, { force: true });
  await rename(sqliteFile(staged), sqliteFile(project));
}
