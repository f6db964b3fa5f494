import { spawn } from "node:child_process";
import { once } from "node:events";
import { statSync, unwatchFile, watchFile } from "node:fs";
import path from "node:path";
import { isFresh } from "@taskflow/compiler/freshness";
import type { Store } from "@taskflow/runtime/store";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import { type ServerOptions, startServer } from "@taskflow/server/server";
import { buildOptions } from "../building.js";
import { note } from "../output.js";
import { withStore } from "../with-store.js";
import { runInForeground } from "./foreground.js";

const WATCH_INTERVAL = 500;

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

/** Deploys the project's sources, and gives the path of their manifest. */
async function deploySources(store: Store): Promise<string> {
  const options = buildOptions(store.project);
  const manifest = path.join(options.outDir, "manifest.json");
  if (isFresh(options) || (await buildApart(store.project.root))) await store.deploy(manifest);
  // A restart must not stop every schedule because one file is broken.
  else if (await store.builds.current()) note("The sources do not build, so the last good build is served.");
  else throw new TaskflowError("failed", "There is nothing to serve: the sources do not build.");
  return manifest;
}

async function deployManifest(store: Store, given: string): Promise<string> {
  await store.deploy(given);
  return statSync(given).isDirectory() ? path.join(given, "manifest.json") : given;
}

export function serve({
  manifest: given,
  ...options
}: Omit<ServerOptions, "mode"> & { manifest?: string }): Promise<void> {
  return withStore(async (store) => {
    const manifest = await (given === undefined ? deploySources(store) : deployManifest(store, path.resolve(given)));
    const server = await startServer(store, { ...options, mode: "serve" });
    let deploys = Promise.resolve();
    // Polling also sees a folder that is replaced, and a link that is moved to another release.
    watchFile(manifest, { interval: WATCH_INTERVAL }, (now) => {
      if (!now.isFile()) return;
      deploys = deploys
        .then(() => server.deploy(manifest))
        .catch((error: unknown) => server.log.error({ manifest, error: messageOf(error) }, "build refused"));
    });
    try {
      await runInForeground(server);
    } finally {
      unwatchFile(manifest);
      await deploys;
    }
  });
}
