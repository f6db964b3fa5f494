/** `node:path`, in which the working folder is the stand-in for the project's root. */
import path from "node:path";
import { STAND_IN_ROOT } from "@taskflow/sdk/stand-in-root";
import { impure } from "../builtins.js";
import { dependsOnRoot, endsInRoot, isKnownWay } from "../project/root-reads.js";
import { provideModule } from "./provide.js";

function purePart(real: path.PlatformPath, more: object = {}): Record<string, unknown> {
  const { dirname, format, isAbsolute, join, normalize, sep, delimiter } = real;
  const [basename, extname, parse] = [real.basename, real.extname, real.parse].map(
    (read) =>
      (file: string, suffix?: string): unknown =>
        endsInRoot(file) ? dependsOnRoot() : read(file, suffix),
  );
  const resolve = (...parts: string[]): string => real.resolve(STAND_IN_ROOT, ...parts);
  const relative = (from: string, to: string): unknown => {
    const way = real.relative(resolve(from), resolve(to));
    return isKnownWay(resolve(from), resolve(to), way) ? way : dependsOnRoot();
  };
  return provideModule(
    real,
    {
      basename,
      dirname,
      extname,
      format,
      isAbsolute,
      join,
      normalize,
      parse,
      sep,
      delimiter,
      resolve,
      relative,
      ...more,
    },
    impure("environment", "depends on the folder that the code runs in", true),
  );
}

export const POSIX_PATH = purePart(path.posix);
export const PATH = purePart(path, { posix: POSIX_PATH });
