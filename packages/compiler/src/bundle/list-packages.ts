import path from "node:path";
import type { Manifest } from "@taskflow/sdk/manifest";
import { readPackageJson } from "../project-files.js";
import type { UsedPackage } from "./packages-plugin.js";

export type PackageLists = Pick<Manifest, "packages" | "nestedPackages" | "copiedPackages">;

/** The manifest's lists of the packages that stay outside the bundle, in a fixed order. */
export function listPackages(used: readonly UsedPackage[]): PackageLists {
  const byImport = new Map(used.map((each) => [each.nested?.importedAs ?? each.name, each]));
  const all = [...byImport]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, each]) => ({ ...each, version: readPackageJson(path.join(each.folder, "package.json")).version ?? "*" }));
  const packages = new Map<string, string>();
  // The root's own copy sorts before the nested ones of its name.
  for (const { name, version } of all) if (!packages.has(name)) packages.set(name, version);
  const nestedPackages = all.flatMap(({ name, version, nested }) => (nested ? [{ name, version, ...nested }] : []));
  return { packages: Object.fromEntries(packages), ...(nestedPackages.length > 0 && { nestedPackages }) };
}
