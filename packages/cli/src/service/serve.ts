import { statSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileState } from "@taskflow/compiler/freshness";
import { findProject, type Project, readBuild, type Store, wasReplaced } from "@taskflow/runtime/api";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { deployOwnBuild } from "@taskflow/server/own-build";
import { type RunningServer, type ServerOptions, startServer } from "@taskflow/server/server";
import { buildOptions, ensureBuild, releaseFile } from "../building.js";
import { hasSources, hasUnbuiltEdits } from "../current-build.js";
import { note, plainText } from "../output.js";
import { shieldScripts } from "../systemd.js";
import { withStore } from "../with-store.js";
import { runInForeground } from "./foreground.js";

const WATCH_INTERVAL = 500;
const RETRY_INTERVAL = 2000;

/** Whether the sources build. If not, the reasons have been printed. */
async function builds(project: Project): Promise<boolean> {
  try {
    await ensureBuild(project);
    return true;
  } catch (error) {
    note(plainText(messageOf(error)));
    return false;
  }
}

interface Deployed {
  /** The manifest file that is served. */
  manifest: string;
  /** The file whose change calls for another deployment. */
  watched: string;
  /** That file's `fileState`, from before the manifest was read. */
  state: string;
}

/** A restart on the same files must not undo a deploy or a rollback. */
async function deployAtStart(store: Store, manifest: string): Promise<void> {
  const build = await readBuild(manifest);
  if (await wasReplaced(store, build.manifest.hash))
    note("`taskflow deploy` has replaced this build, so the deployed one is served.");
  else await deployOwnBuild(store, build, "serve");
}

async function deploySources(store: Store): Promise<Deployed> {
  const manifest = path.join(buildOptions(store.project).outDir, "manifest.json");
  const built = hasSources(store) && (await builds(store.project));
  const watched = releaseFile(store.project);
  const state = fileState(watched);
  if (built) await deployAtStart(store, manifest);
  else if (!hasSources(store)) note("There are no sources here, so the server runs what `taskflow deploy` sends it.");
  // A restart must not stop every schedule because one file is broken.
  else if (await store.builds.current()) note("The sources do not build, so the last good build is served.");
  else throw new TaskflowError("failed", "There is nothing to serve: the sources do not build.");
  return { manifest, watched, state };
}

async function deployManifest(store: Store, given: string): Promise<Deployed> {
  const isFolder = statSync(given, { throwIfNoEntry: false })?.isDirectory();
  const manifest = isFolder ? path.join(given, "manifest.json") : given;
  const state = fileState(manifest);
  await deployAtStart(store, manifest);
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
  shieldScripts();
  return withStore(
    async (store) => {
      const deployed = await (manifest === undefined
        ? deploySources(store)
        : deployManifest(store, path.resolve(manifest)));
      const server = await startServer(store, {
        ...options,
        mode: "serve",
        ...(manifest === undefined && { hasUnbuiltEdits: () => hasUnbuiltEdits(store) }),
      });
      const stopped = new AbortController();
      const watching = deployChanges(server, deployed, stopped.signal);
      try {
        await runInForeground(server);
      } finally {
        stopped.abort();
        await watching;
      }
    },
    findProject(process.cwd(), manifest),
  );
}
