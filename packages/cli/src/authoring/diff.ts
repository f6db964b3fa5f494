import { type Change, diffManifests } from "@taskflow/sdk/manifest-diff";
import { findProject, readBuild, readManifestOnly } from "@taskflow/runtime/api";
import type { JsonOption } from "../arguments.js";
import { ensureBuild } from "../building.js";
import { type Colour, paint, plainText, print, printJson } from "../output.js";

const MARKS: Record<Change["change"], [Colour, string]> = {
  added: ["green", "+"],
  removed: ["red", "-"],
  changed: ["yellow", "~"],
};

/** `taskflow diff`. */
export async function diff(oldPath: string, newPath: string | undefined, { json }: JsonOption): Promise<void> {
  // First, as it may be the very build that is about to be replaced.
  const before = await readManifestOnly(oldPath);
  const after = newPath
    ? await readManifestOnly(newPath)
    : (await readBuild(await ensureBuild(findProject()))).manifest;
  const changes = diffManifests(before, after);
  if (json) return printJson({ changes });
  if (changes.length === 0) return print("No changes.");
  for (const [index, { dagId, change, message }] of changes.entries()) {
    if (index === 0 || dagId !== changes[index - 1]?.dagId) print(paint("bold", plainText(dagId ?? "The project")));
    print(`  ${paint(...MARKS[change])} ${plainText(message)}`);
  }
}
