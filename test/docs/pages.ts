/** Reads the manual's Markdown, as far as its tests need. */
import { readFileSync } from "node:fs";
import path from "node:path";
import { globSync } from "tinyglobby";
import { installationRoot } from "../support/installation.js";

const FENCED = /^```(\w*)\n(.*?)^```$/gms;

export const readPage = (page: string) => readFileSync(path.join(installationRoot, page), "utf8");

/** The pages that match, by their paths from the repository's root. */
export const findPages = (...patterns: string[]) =>
  globSync(patterns, { cwd: installationRoot, ignore: ["**/node_modules/**"] }).sort();

/** A page's text without its code blocks. */
export const proseOf = (page: string) => readPage(page).replaceAll(FENCED, "");

/** A page's code blocks. One whose first line is a comment with a path is about that `file`. */
export function blocksOf(page: string) {
  const text = readPage(page);
  return [...text.matchAll(FENCED)].map(({ 1: language, 2: code, index }) => ({
    language: language!,
    code: code!,
    line: text.slice(0, index).split("\n").length,
    file: /^\/\/ (\S+\.ts)\n/.exec(code!)?.[1],
  }));
}

export type Block = ReturnType<typeof blocksOf>[number];
