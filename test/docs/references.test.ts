/** Checks that what the manual points to exists, and that its references are complete. */
import { existsSync } from "node:fs";
import path from "node:path";
import type { Command } from "commander";
import { expect, test } from "vitest";
import { createProgram } from "../../packages/cli/src/program.js";
import { installationRoot } from "../support/installation.js";
import { findPages, proseOf, readPage } from "./pages.js";

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page: string) {
  return [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
}

/** A page's links within the repository. */
function linksOf(page: string) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]*))?\)/g)].map(([, file, anchor]) => ({
    page,
    target: file ? path.posix.join(path.posix.dirname(page), file) : page,
    anchor,
  }));
}

test("every link leads to a file, and to a heading in it", () => {
  const links = findPages("*.md", "{docs,examples,bench,test}/**/*.md").flatMap(linksOf);
  const broken = links.filter(
    ({ target, anchor }) =>
      !existsSync(path.join(installationRoot, target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  const targets = linksOf("README.md").map(({ target }) => target);
  expect(findPages("docs/*.md").filter((page) => !targets.includes(page))).toEqual([]);
});

/** The commands that do something, each with the words that call it. */
function leavesOf(parent: Command, before = ""): { words: string; command: Command }[] {
  return parent.commands.flatMap((command) => {
    const words = before + command.name();
    return command.commands.length > 0 ? leavesOf(command, `${words} `) : [{ words, command }];
  });
}

test("cli.md has rows for each command, which name exactly its flags", () => {
  const rows = readPage("docs/cli.md").split("\n");
  const documented: Record<string, unknown> = {};
  const real: Record<string, unknown> = {};
  for (const { words, command } of leavesOf(createProgram())) {
    const usages = rows.flatMap((row) => new RegExp(`^\\| \`${words}\\b[^\`]*\``).exec(row) ?? []);
    const flags = new Set(usages.join().match(/--[a-z-]+/g));
    // The page describes `--params`, `--json`, `--server` and `--local` once for all commands.
    if (flags.has("--param")) flags.add("--params");
    documented[words] = usages.length > 0 ? [...flags].sort() : "no row";
    real[words] = command.options
      .flatMap(({ long, hidden }) => (hidden || /^--(json|server|local)$/.test(long!) ? [] : long!))
      .sort();
  }
  expect(documented).toEqual(real);
});
