/**
 * Puts a build in its folder, which may hold the user's own files too.
 *
 * Replacing `manifest.json` is the one step that makes the new build current. Until then the old build is whole, as each
 * of its files is set aside before another takes its name (see `setAsideFolder`), so a writer may die at any point.
 * Writers take turns under a lock. Only files that an earlier manifest lists, or that an interrupted writer noted in its
 * journal, are replaced or deleted.
 */
import fs from "node:fs";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { SET_ASIDE, setAsideFolder } from "@taskflow/sdk/build-hash";
import { messageOf, isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import { BUILD_FOLDERS, MANIFEST_FILE, statOf, TYPES_FILE } from "../project-files.js";
import type { BuildFiles } from "../types.js";

const LOCK = ".taskflow-lock";
const JOURNAL = ".taskflow-journal.json";
const DRAFTS = ".taskflow-drafts";
const OUR_FOLDERS = new RegExp(`^(?:${BUILD_FOLDERS.join("|")})/`);
/** Writing takes a fraction of a second, so an older lock was left by a process that died. */
const ABANDONED_AFTER_MS = 10_000;

/** Writes `files`, the manifest among them, then calls `onWritten` before another writer can change them. */
export async function writeBuild(outDir: string, files: BuildFiles, onWritten?: () => void): Promise<void> {
  const lock = path.join(outDir, LOCK);
  try {
    fs.mkdirSync(outDir, { recursive: true });
    while (!tryLock(lock)) await setTimeout(10);
    try {
      replaceFiles(outDir, files);
      onWritten?.();
    } finally {
      fs.rmSync(path.join(outDir, DRAFTS), { recursive: true, force: true });
      fs.rmSync(lock, { force: true });
    }
  } catch (error) {
    if (isTaskflowError(error)) throw error;
    throw new TaskflowError("failed", `The build cannot be written to ${outDir}: ${messageOf(error)}`);
  }
}

function tryLock(lock: string): boolean {
  try {
    fs.writeFileSync(lock, "", { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    const takenAt = fs.statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - takenAt) > ABANDONED_AFTER_MS) fs.rmSync(lock, { force: true });
    return false;
  }
}

function replaceFiles(outDir: string, files: BuildFiles): void {
  const at = (name: string): string => path.join(outDir, name);
  const [current, interrupted] = [buildIn(at(MANIFEST_FILE)), buildIn(at(JOURNAL))];
  const ours = new Set(
    [current, interrupted].flatMap((each) => (each ? [MANIFEST_FILE, TYPES_FILE, ...each.files] : [])),
  );
  const changed = [...files].filter(([name, content]) => !holds(at(name), content));
  const obsolete = [...ours].filter((name) => !files.has(name));
  if (changed.length === 0 && obsolete.length === 0 && !interrupted) return;

  const foreign = changed.flatMap(([name]) => filesInTheWay(outDir, name)).find((name) => !ours.has(name));
  if (foreign) {
    throw new TaskflowError(
      "invalid",
      `The build would overwrite ${at(foreign)}, which no earlier build wrote. Move it, or build to another folder.`,
    );
  }

  // All that can fail for want of space comes before the old build is touched.
  const names = [...changed.map(([name]) => name).filter((name) => name !== MANIFEST_FILE), MANIFEST_FILE];
  const draft = (index: number | string): string => at(`${DRAFTS}/${index}`);
  fs.mkdirSync(at(DRAFTS), { recursive: true });
  for (const [index, name] of names.entries()) fs.writeFileSync(draft(index), files.get(name) ?? "");
  fs.writeFileSync(draft(JOURNAL), JSON.stringify({ hash: "", dags: [], files: [...ours, ...names] }));
  fs.renameSync(draft(JOURNAL), at(JOURNAL));

  const leaving = new Set([...obsolete, ...names]);
  for (const name of current?.files.filter((each) => leaving.has(each)) ?? []) {
    const aside = at(`${setAsideFolder(current?.hash)}/${name}`);
    // After an interruption, what has the name may belong to the build that was not finished.
    if (fs.existsSync(at(name)) && !fs.existsSync(aside)) move(at(name), aside);
  }
  for (const name of obsolete) removeWithEmptyFolders(outDir, name);
  for (const [index, name] of names.entries()) move(draft(index), at(name));
  fs.rmSync(at(SET_ASIDE), { recursive: true, force: true });
  fs.rmSync(at(JOURNAL));
}

/** The file that has this name, or that of a folder on its path; or the files in a folder that has the name. */
function filesInTheWay(outDir: string, name: string): string[] {
  const stats = statOf(path.join(outDir, name));
  if (stats?.isDirectory()) {
    const entries = fs.readdirSync(path.join(outDir, name));
    return entries.flatMap((entry) => filesInTheWay(outDir, `${name}/${entry}`));
  }
  if (stats) return [name];
  const folder = path.posix.dirname(name);
  return statOf(path.join(outDir, folder))?.isDirectory() ? [] : filesInTheWay(outDir, folder);
}

function move(from: string, to: string): void {
  fs.mkdirSync(path.dirname(to), { recursive: true });
  fs.renameSync(from, to);
}

/** The build that a manifest or a journal describes, unless it is something else of the same name. */
function buildIn(file: string): { hash: string; files: string[] } | undefined {
  try {
    const { hash, dags, files } = JSON.parse(fs.readFileSync(file, "utf8")) as Record<string, unknown>;
    if (typeof hash !== "string" || !Array.isArray(dags)) return undefined;
    const inside = (files as string[]).filter((name) => OUR_FOLDERS.test(name) && !name.split(/[/\\]/).includes(".."));
    return { hash, files: inside };
  } catch {
    return undefined;
  }
}

function holds(file: string, content: string | Uint8Array): boolean {
  const stats = statOf(file);
  return stats?.size === Buffer.byteLength(content) && fs.readFileSync(file).equals(Buffer.from(content));
}

function removeWithEmptyFolders(outDir: string, name: string): void {
  const file = path.join(outDir, name);
  // After an interruption, a folder of the build may have the name.
  if (statOf(file)?.isFile()) fs.rmSync(file);
  for (let folder = path.dirname(name); folder !== "."; folder = path.dirname(folder)) {
    const absolute = path.join(outDir, folder);
    if (!statOf(absolute)?.isDirectory() || fs.readdirSync(absolute).length > 0) return;
    fs.rmdirSync(absolute);
  }
}
