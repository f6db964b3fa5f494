/** Finds, on this machine, the packages that a build imports. */
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import type { Manifest, NestedPackage } from "@taskflow/sdk/manifest";

export const PACKAGE_NAME = /^(?:@[\w~-][\w.~-]*\/)?[\w~-][\w.~-]*$/;
const SELF = "taskflow-ts";

type Needs = Pick<Manifest, "packages" | "nestedPackages" | "copiedPackages">;

/** A package that a build imports, with the places to look for it from, in order. */
interface Wanted extends Pick<NestedPackage, "name" | "version" | "importedAs"> {
  places: Pick<NestedPackage, "from" | "dependent">[];
}

/** An installed copy of a package of which the build has `version`. */
interface Match {
  version: string;
  folder: string;
  installed: string | undefined;
}

/** The lines that this process has printed, so that each is printed once. */
const warned = new Set<string>();

/**
 * The folder of each package, by the name that the bundle imports it as. Throws if one is missing, and warns on stderr
 * of another version. With `strict`, a version that semver calls incompatible throws too.
 */
export function findPackages(needs: Needs, root: string, { strict = false } = {}): Map<string, string> {
  const folders = new Map([[SELF, fs.realpathSync.native(installationRoot)]]);
  const refusals = new Set<string>();
  const installs = new Set<string>();
  for (const wanted of wantedBy(needs)) {
    const { name, version, importedAs } = wanted;
    const match = bestMatch(wanted, root);
    if (match) folders.set(importedAs, match.folder);
    if (match && isSame(match)) continue;
    const problem = match
      ? `This build was made with ${name} ${version}, and ${root} has ${match.installed}.`
      : `This build imports the package "${name}", which is not installed in ${root}.`;
    if (match && (!strict || lineOf(version) === lineOf(match.installed!))) {
      warnOnce(`Warning: ${problem} Tasks run with that one. To match the build: npm install ${name}@${version}`);
    } else {
      refusals.add(problem);
      installs.add(`${name}@${version}`);
    }
  }
  if (refusals.size === 0) return folders;
  const fix = `Install ${installs.size === 1 ? "it" : "them"} there: npm install ${[...installs].join(" ")}`;
  throw new TaskflowError("failed", `${[...refusals].join("\n")} ${fix}`);
}

function wantedBy({ packages, nestedPackages = [], copiedPackages = [] }: Needs): Wanted[] {
  const direct = Object.entries(packages)
    .filter(([name]) => name !== SELF && !copiedPackages.includes(name))
    .map(([name, version]) => {
      // `packages` names the nested ones too, which only their dependents may have.
      const twin = nestedPackages.find((nested) => nested.name === name && nested.version === version);
      return { name, version, importedAs: name, places: [{ from: "." }, ...(twin ? [twin] : [])] };
    });
  return [...direct, ...nestedPackages.map((nested) => ({ ...nested, places: [nested, { from: "." }] }))];
}

/** The first copy that has the build's version, or else the first copy. Ours comes last. */
function bestMatch({ name, version, importedAs, places }: Wanted, root: string): Match | undefined {
  if (!PACKAGE_NAME.test(name) || !PACKAGE_NAME.test(importedAs)) return undefined;
  const starts = places.flatMap(({ from, dependent }) => [
    path.resolve(root, from),
    // `pnpm deploy` installs a workspace package as it does any other.
    ...((dependent && findPackage(dependent, root)) || []),
  ]);
  const matchFrom = (start: string): Match[] =>
    findPackage(name, start).map((folder) => ({ version, folder, installed: versionIn(folder) }));
  const matches = starts.flatMap(matchFrom);
  if (matches.length > 0) return matches.find(isSame) ?? matches[0];
  // A project with no zod of its own follows the one that comes with Taskflow.
  return matchFrom(installationRoot).map((ours) => (name === "zod" ? { ...ours, installed: version } : ours))[0];
}

/** The real folder of a package as Node finds it from `from`, in a list that is empty if there is none. */
function findPackage(name: string, from: string): string[] {
  // A package named like a built-in module has no search paths of its own.
  const folders = createRequire(path.join(from, "package.json")).resolve.paths("any-package") ?? [];
  const found = folders.map((folder) => path.join(folder, name)).find((folder) => fs.existsSync(folder));
  return found === undefined ? [] : [fs.realpathSync.native(found)];
}

function versionIn(folder: string): string | undefined {
  const file = path.join(folder, "package.json");
  if (!fs.existsSync(file)) return undefined;
  return (JSON.parse(new TextDecoder().decode(fs.readFileSync(file))) as { version?: string }).version;
}

function isSame({ version, installed }: Match): boolean {
  return version === "*" || installed === undefined || installed === version;
}

/** What compatible versions share: the parts up to the first that is not 0. */
function lineOf(version: string): string {
  return /^(?:0\.)*\d+/.exec(version)?.[0] ?? version;
}

function warnOnce(line: string): void {
  if (!warned.has(line)) process.stderr.write(`${line}\n`);
  warned.add(line);
}
