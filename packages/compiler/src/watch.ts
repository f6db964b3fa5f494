import { type FSWatcher, watch } from "node:fs";
import path from "node:path";
import { messageOf } from "@taskflow/sdk/errors";
import { globSync } from "tinyglobby";
import { Builder } from "./build.js";
import { BUILD_CODES } from "./codes.js";
import { diagnose } from "./diagnostics/diagnostic.js";
import { fileState, stampHolds } from "./freshness.js";
import { BUILD_FOLDERS, isInstalled } from "./project-files.js";
import type { BuildOptions, BuildResult } from "./types.js";

export interface Watcher {
  /** Stops watching. Resolves once a build that is under way has ended. */
  close(): Promise<void>;
}

/** An editor's save is several events; this lets them all arrive. */
const SETTLE_MS = 15;
/** Events only shorten the wait. Looking is what finds every change, also on mounts that send none. */
const LOOK_EVERY_MS = 500;
const DEEPEST_FOLDER = 8;

/** Builds at once, and again after every change, one build at a time. `onBuild` hears of each, failed ones too. */
export function watchProject(options: BuildOptions, onBuild: (result: BuildResult) => void | Promise<void>): Watcher {
  const builder = new Builder(options);
  const { root } = builder.options;
  let closed = false;
  let wake = (): void => undefined;
  let folders: FSWatcher[] = [];

  const pause = (): Promise<void> =>
    new Promise((resolve) => {
      let timer = setTimeout(resolve, LOOK_EVERY_MS);
      wake = () => {
        wake = () => undefined;
        clearTimeout(timer);
        timer = setTimeout(resolve, SETTLE_MS);
      };
    });

  const loop = async (): Promise<void> => {
    while (!closed) {
      const startedAt = Date.now();
      const result = await builder.build().catch((error: unknown) => recover(builder, error));
      // Ctrl-C reaches the tools too, and that is no failure to report.
      if (closed) return;
      for (const folder of folders) folder.close();
      folders = watchFolders(root, Object.keys(builder.stamp?.files ?? {}), () => wake());
      // A failed build may not have read the file that will mend it, so then any source counts.
      const sources = result.ok ? undefined : stateOfSources(builder.options, startedAt);
      await onBuild(result);
      await builder.prepare().catch(() => builder.close());
      const isCurrent = (): boolean =>
        builder.stamp !== undefined &&
        stampHolds(builder.stamp, builder.options) &&
        (sources === undefined || sources === stateOfSources(builder.options));
      while (!closed && isCurrent()) await pause();
    }
  };
  const done = loop().finally(async () => {
    for (const folder of folders) folder.close();
    await builder.close();
  });

  return {
    close() {
      closed = true;
      wake();
      return done;
    },
  };
}

/** A tool died or the disk refused: watching goes on, with new tools. */
async function recover(builder: Builder, error: unknown): Promise<BuildResult> {
  await builder.close();
  const fix = "Remove the cause, then save a file to build again.";
  return { ok: false, diagnostics: [diagnose(BUILD_CODES.buildStopped, { message: messageOf(error), fix })] };
}

function stateOfSources({ root, outDir, restDir = outDir }: BuildOptions, since?: number): string {
  const copies = [outDir, restDir].flatMap((dir) => BUILD_FOLDERS.map((name) => path.join(dir, name, path.sep)));
  const sources = globSync("**/*.{ts,mts,cts,tsx,js,mjs,cjs,json,yaml,yml}", {
    cwd: root,
    ignore: "**/node_modules/**",
    deep: DEEPEST_FOLDER,
  });
  const files = ["node_modules", ...sources.sort()].map((name) => path.join(root, name));
  return (
    files
      .filter((file) => !copies.some((folder) => file.startsWith(folder)))
      // Tasks write data too, so only that such a file exists counts.
      .map((file) => (/\.(?:json|ya?ml)$/.test(file) ? file : file + fileState(file, since)))
      .join("\n")
  );
}

function watchFolders(root: string, files: readonly string[], onEvent: () => void): FSWatcher[] {
  const inProject = files.filter((file) => file.startsWith(root + path.sep) && !isInstalled(root, file));
  return [...new Set(inProject.map((file) => path.dirname(file)))].flatMap((folder) => {
    try {
      return watch(folder, onEvent).on("error", onEvent);
    } catch {
      return []; // It is gone, or the system has no watches left; looking still finds its changes.
    }
  });
}
