import { existsSync, readFileSync, realpathSync } from "node:fs";
import { SourceMap, type SourceMapping } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const POSITION = /(file:\/\/\S+\.mjs):(\d+):(\d+)/g;
/** The bundler declares a class `Load` as `_Load`. It restores the `name`, but V8's stacks do not use that. */
const RENAMED_CLASS = /(?<=^ +at (?:async |new )?)_(?=[A-Z].* \(file:\S+\/bundle\/)/gm;

/** Makes stacks name the user's files, relative to the project. Node's own support would parse every map on load. */
export function mapStacks(buildFolder: string): void {
  const bundle = pathToFileURL(path.join(realpathSync(buildFolder), "bundle/")).href;
  const maps = new Map<string, SourceMap | undefined>();

  function original(position: string, url: string, line: string, column: string): string {
    if (!url.startsWith(bundle)) return position;
    if (!maps.has(url)) maps.set(url, readMap(`${fileURLToPath(url)}.map`));
    const entry: Partial<SourceMapping> = maps.get(url)?.findEntry(Number(line) - 1, Number(column) - 1) ?? {};
    if (entry.originalSource === undefined || entry.generatedLine !== Number(line) - 1) return position;
    return `${decodeURI(entry.originalSource)}:${entry.originalLine! + 1}:${entry.originalColumn! + 1}`;
  }

  const format = Error.prepareStackTrace!;
  Error.prepareStackTrace = (error, frames: (NodeJS.CallSite & { toString(): string })[]) => {
    const lines = (format(error, frames) as string).split("\n");
    // Under `--enable-source-maps`, Node has put a source inside the bundle's folder, where there is none.
    if (process.sourceMapsEnabled)
      for (const [at, frame] of frames.entries())
        if (frame.getFileName()?.startsWith(bundle))
          lines[lines.length - frames.length + at] = `    at ${frame.toString()}`;
    return lines.join("\n").replaceAll(RENAMED_CLASS, "").replaceAll(POSITION, original);
  };
}

function readMap(file: string): SourceMap | undefined {
  return existsSync(file) ? new SourceMap(JSON.parse(readFileSync(file, "utf8"))) : undefined;
}
