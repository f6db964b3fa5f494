/** The pure part of `node:path`. */
import path from "node:path";
import { impure } from "../builtins.js";
import { provideModule } from "./provide.js";

function purePart(real: path.PlatformPath, more: object = {}): Record<string, unknown> {
  const { basename, dirname, extname, format, isAbsolute, join, normalize, parse, sep, delimiter } = real;
  return provideModule(
    real,
    { basename, dirname, extname, format, isAbsolute, join, normalize, parse, sep, delimiter, ...more },
    impure("environment", "depends on the folder that the code runs in", true),
  );
}

export const POSIX_PATH = purePart(path.posix);
export const PATH = purePart(path, { posix: POSIX_PATH });
