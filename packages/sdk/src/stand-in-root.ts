/**
 * A build may run in another folder than it was made in, so wiring gets a stand-in for the project's root, as from
 * `import.meta.dirname`. A task process puts its own root in that place when it decodes a value.
 */
import path from "node:path";
import { pathToFileURL } from "node:url";

/** Starts each level of the stand-in. */
export const STAND_IN_MARK = "/@taskflow.";
/** Each name counts the levels down to the root, so a path may lead out of the project. */
export const STAND_IN_ROOT: string = [6, 5, 4, 3, 2, 1, 0].map((up) => `${STAND_IN_MARK}${up}@`).join("");
/** The stand-in root or a folder above it, as a path or a URL. */
export const STAND_IN: RegExp = /(file:\/\/)?\/@taskflow\.6@(?:\/@taskflow\.(\d)@)*/g;

/** The text, with `root` in place of each stand-in. `escape` is applied to what is put in. */
export function withRoot(text: string, root: string, escape = (real: string): string => real): string {
  if (!text.includes(STAND_IN_MARK)) return text;
  return text.replaceAll(STAND_IN, (_, isUrl?: string, up = "6") => {
    const folder = path.resolve(root, "../".repeat(Number(up)));
    return escape(isUrl ? pathToFileURL(folder).href : folder);
  });
}

let rootOfTasks: string | undefined;

/** Makes `relocated` put in this root from now on. */
export function relocateTo(root: string): void {
  rootOfTasks = root;
}

/** A text as this process should read it. Only a task process changes it. By default the text is JSON. */
export function relocated(text: string, escape: (real: string) => string = inJson): string {
  return rootOfTasks === undefined ? text : withRoot(text, rootOfTasks, escape);
}

function inJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}
