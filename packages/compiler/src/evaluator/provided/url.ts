import url from "node:url";
import { STAND_IN_ROOT } from "@taskflow/sdk/stand-in-root";
import path from "node:path";
import type { Evaluation } from "../evaluation.js";
import { notRun, provideModule } from "./provide.js";

/** The part of `node:url` that finds the project's files. */
export function provideUrl(_: Evaluation, specifier: string): unknown {
  const pathToFileURL = (file: string): URL =>
    url.pathToFileURL(path.isAbsolute(file) ? file : `${STAND_IN_ROOT}/${file}`);
  const provided = { fileURLToPath: url.fileURLToPath, pathToFileURL };
  // These are built-ins already, with rules of their own.
  return Object.assign(provideModule(url, provided, notRun(specifier)), { URL, URLSearchParams });
}
