import { existsSync, readFileSync, statSync, type Stats } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { withAssetNames } from "@taskflow/sdk/asset-names";
import { buildHash, setAsideFolder } from "@taskflow/sdk/build-hash";
import { messageOf, TaskflowError, type FieldIssue } from "@taskflow/sdk/errors";
import type { Manifest } from "@taskflow/sdk/manifest";
import { codeOf } from "../blobs/disk.js";

const MANIFEST_VERSION = 1;
const MOST_TRIES = 80;
const REBUILD = "Build it again with `taskflow build`.";

/** A manifest with the content of its files. */
export interface Build {
  manifest: Manifest;
  files: ReadonlyMap<string, Uint8Array>;
}

/**
 * Reads a build, given its manifest or its folder. One that matches its hash is as the compiler wrote it. Any other is
 * checked field by field and gets the hash of what it now holds, so it is never taken for the original.
 */
export async function readBuild(manifestPath: string): Promise<Build> {
  const file = manifestFileOf(manifestPath);
  for (let tries = 1; ; tries++) {
    const before = statOf(file)?.ctimeMs;
    const reading = readOnce(file);
    await reading.catch(() => {});
    const wasRebuilt = statOf(file)?.ctimeMs !== before;
    const isFirstBuild = before === undefined && existsSync(path.join(path.dirname(file), ".taskflow-lock"));
    if (!(wasRebuilt || isFirstBuild) || tries === MOST_TRIES) return reading;
    await sleep(25);
  }
}

/** Reads and checks a manifest whose files need not be there. */
export async function readManifestOnly(manifestPath: string): Promise<Manifest> {
  const file = manifestFileOf(manifestPath);
  return withAssetNames(await checked(readManifest(file), file));
}

const UPLOADED = "that was uploaded";

/** Checks the text of a manifest that was sent from elsewhere. */
export async function receiveManifest(text: string): Promise<Manifest> {
  const manifest = parseManifest(() => text, "The upload");
  await checked(manifest, UPLOADED);
  return manifest;
}

/** Checks a build that was sent from elsewhere, as the text of its manifest and its files by name. */
export async function receiveBuild(manifestText: string, sent: ReadonlyMap<string, Uint8Array>): Promise<Build> {
  const manifest = await receiveManifest(manifestText);
  const files = new Map<string, Uint8Array>();
  for (const [index, name] of manifest.files.entries()) {
    checkFileName(UPLOADED, index, name);
    if (!sent.has(name)) throw damaged(UPLOADED, [{ field: `files.${index}`, message: `"${name}" is missing` }]);
    files.set(name, sent.get(name)!);
  }
  if (buildHash(manifest, files) === manifest.hash) return { manifest, files };
  throw damaged(UPLOADED, [{ field: "hash", message: "it does not match the manifest and its files" }]);
}

function manifestFileOf(fileOrFolder: string): string {
  return statOf(fileOrFolder)?.isDirectory() ? path.join(fileOrFolder, "manifest.json") : fileOrFolder;
}

function statOf(file: string): Stats | undefined {
  return existsSync(file) ? statSync(file) : undefined;
}

async function readOnce(file: string): Promise<Build> {
  const found = readManifest(file);
  const listed = Array.isArray(found.files) && found.files.every((name) => typeof name === "string");
  const files = readFiles(file, found.hash, listed ? found.files : []);
  if (listed && buildHash(found, files) === found.hash) return { manifest: found, files };

  const manifest = await checked(found, file);
  return { manifest: { ...manifest, hash: buildHash(manifest, files) }, files };
}

async function checked(found: unknown, file: string): Promise<Manifest> {
  const verdict = (await import("./check.js")).checkManifest(found);
  if ("issues" in verdict) throw damaged(file, verdict.issues);
  return verdict.manifest;
}

function readManifest(file: string): Manifest {
  return parseManifest(() => new TextDecoder().decode(readFileSync(file)), file);
}

function parseManifest(read: () => string, file: string): Manifest {
  let found: unknown;
  try {
    found = JSON.parse(read());
  } catch (error) {
    if (codeOf(error) === "ENOENT") {
      throw new TaskflowError("not_found", `There is no manifest at ${file}. Make one with \`taskflow build\`.`);
    }
    throw new TaskflowError("invalid", `${file} cannot be read as a manifest: ${messageOf(error)}. ${REBUILD}`);
  }
  if (typeof found !== "object" || found === null || Array.isArray(found)) {
    throw new TaskflowError("invalid", `${file} is not a manifest: it holds no JSON object. ${REBUILD}`);
  }
  refuseNewer(found, file);
  return found as Manifest;
}

/** Throws if the manifest, which `what` names, is in a format that a later Taskflow writes. */
export function refuseNewer({ version }: { version?: unknown }, what: string): void {
  if (typeof version !== "number" || version <= MANIFEST_VERSION) return;
  throw new TaskflowError(
    "invalid",
    `${what} was made by a newer Taskflow: it has manifest version ${version}, and this one reads version ` +
      `${MANIFEST_VERSION}. Upgrade taskflow-ts, or build again with this version.`,
  );
}

function checkFileName(manifestFile: string, index: number, name: string): void {
  if (name.split(/[/\\]/).some((part) => part === ".." || part === ""))
    throw damaged(manifestFile, [{ field: `files.${index}`, message: `"${name}" is not a path inside the build` }]);
}

function readFiles(manifestFile: string, hash: string, names: readonly string[]): Map<string, Uint8Array> {
  const files = new Map<string, Uint8Array>();
  for (const [index, name] of names.entries()) {
    const field = `files.${index}`;
    checkFileName(manifestFile, index, name);
    try {
      files.set(name, readFileOfBuild(path.dirname(manifestFile), hash, name));
    } catch (error) {
      const problem = codeOf(error) === "ENOENT" ? "is missing; copy the whole build folder" : messageOf(error);
      throw damaged(manifestFile, [{ field, message: `"${name}" ${problem}` }]);
    }
  }
  return files;
}

/** The compiler may set the file aside at any moment, so that place is looked at last. */
function readFileOfBuild(folder: string, hash: string, name: string): Uint8Array {
  const aside = path.join(folder, setAsideFolder(hash), name);
  try {
    const content = readFileSync(path.join(folder, name));
    if (!existsSync(aside)) return content;
  } catch (error) {
    if (!existsSync(aside)) throw error;
  }
  return readFileSync(aside);
}

function damaged(file: string, issues: readonly FieldIssue[]): TaskflowError {
  const lines = issues.slice(0, 10).map(({ field, message }) => `  ${field}: ${message}\n`);
  return new TaskflowError("invalid", `The manifest ${file} is damaged:\n${lines.join("")}${REBUILD}`);
}
