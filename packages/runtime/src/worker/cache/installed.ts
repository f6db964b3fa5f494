/** The part of a task's code that the build does not hold: this machine's packages, and Node. */
import { existsSync, readFileSync, realpathSync } from "node:fs";
import path from "node:path";
import { installationRoot } from "@taskflow/sdk/installation";

type PackageJson = Partial<Record<"dependencies" | "optionalDependencies" | "peerDependencies", object>> & {
  name?: string;
  version?: string;
};

const readPackage = (folder: string): PackageJson =>
  JSON.parse(readFileSync(path.join(folder, "package.json"), "utf8"));

function findPackage(from: string, name: string): string | undefined {
  const folder = path.join(from, "node_modules", name);
  if (existsSync(path.join(folder, "package.json"))) return realpathSync(folder);
  return path.dirname(from) === from ? undefined : findPackage(path.dirname(from), name);
}

/** The versions of Taskflow and Node, the platform, the zone and the locale, and the version of each package that `names` lead to. */
export function describeInstalled(buildFolder: string, names: readonly string[]): string[] {
  const { timeZone, locale } = new Intl.DateTimeFormat().resolvedOptions();
  const lines = [
    `${readPackage(installationRoot).version} ${process.version} ${process.platform} ${process.arch} ${timeZone} ${locale}`,
  ];
  const folders = new Set(names.flatMap((name) => findPackage(buildFolder, name) ?? []));
  for (const folder of folders) {
    const { name, version, dependencies, optionalDependencies, peerDependencies } = readPackage(folder);
    lines.push(`${name}@${version}`);
    for (const needed of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
      const found = findPackage(folder, needed);
      if (found) folders.add(found);
    }
  }
  return lines;
}
