import { spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileState, isFresh } from "@taskflow/compiler/freshness";
import type { Store } from "@taskflow/runtime/store";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import { type RunningServer, type ServerOptions, startServer } from "@taskflow/server/server";
import { buildOptions, releaseFile } from "../building.js";
import { note } from "../output.js";
import { withStore } from "../with-store.js";
import { runInForeground } from "./foreground.js";

const WATCH_INTERVAL = 500;
const RETRY_INTERVAL = 2000;

/** Builds in another process, so that the compiler's memory is not the server's for good. Resolves with its success. */
async function buildApart(root: string): Promise<boolean> {
  const cli = path.join(installationRoot, "dist/taskflow.js");
  const child = spawn(process.execPath, [cli, "build"], {
    cwd: root,
    stdio: ["ignore", process.stderr, process.stderr],
  });
  const [status] = await once(child, "exit");
  return status === 0;
}

interface Deployed {
  /** The manifest file that is served. */
  manifest: string;
  /** The file whose change calls for another deployment. */
  watched: string;
  /** That file's `fileState`, from before the manifest was read. */
  state: string;
}

async function deploySources(store: Store): Promise<Deployed> {
  const options = buildOptions(store.project);
  const manifest = path.join(options.outDir, "manifest.json");
  const built = isFresh(options) || (await buildApart(store.project.root));
  const watched = releaseFile(store.project);
  const state = fileState(watched);
  if (built) await store.deploy(manifest);
  // A restart must not stop every schedule because one file is broken.
  else if (await store.builds.current()) note("The sources do not build, so the last good build is served.");
  else throw new TaskflowError("failed", "There is nothing to serve: the sources do not build.");
  return { manifest, watched, state };
}

async function deployManifest(store: Store, given: string): Promise<Deployed> {
  const isFolder = statSync(given, { throwIfNoEntry: false })?.isDirectory();
  const manifest = isFolder ? path.join(given, "manifest.json") : given;
  const state = fileState(manifest);
  await store.deploy(manifest);
  return { manifest, watched: manifest, state };
}

/** Deploys the manifest at each change. A refused one is tried again, as its files may still be arriving. */
async function deployChanges(
  server: RunningServer,
  { manifest, watched, state }: Deployed,
  signal: AbortSignal,
): Promise<void> {
  let refusal: string | undefined;
  while (await sleep(refusal ? RETRY_INTERVAL : WATCH_INTERVAL, true, { signal }).catch(() => false)) {
    const now = fileState(watched);
    if (now === state) continue;
    try {
      await server.deploy(manifest);
      [state, refusal] = [now, undefined];
    } catch (error) {
      if (refusal !== messageOf(error)) server.log.error({ manifest, error: messageOf(error) }, "build refused");
      refusal = messageOf(error);
    }
  }
}

export function serve({ manifest, ...options }: Omit<ServerOptions, "mode"> & { manifest?: string }): Promise<void> {
  return withStore(async (store) => {
    const deployed = await (manifest === undefined
      ? deploySources(store)
      : deployManifest(store, path.resolve(manifest)));
    const server = await startServer(store, { ...options, mode: "serve" });
    const stopped = new AbortController();
    const watching = deployChanges(server, deployed, stopped.signal);
    try {
      await runInForeground(server);
    } finally {
      stopped.abort();
      await watching;
    }
  });
}
