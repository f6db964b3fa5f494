import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { BUILD_CODES } from "../codes.js";
import { EXTRACTION } from "./catalogue.js";

const kinds = [...Object.values(EXTRACTION), ...Object.values(BUILD_CODES)];

it("gives each kind its own code", () => {
  expect(new Set(kinds.map(({ code }) => code)).size).toBe(kinds.length);
});

it("is explained in docs/diagnostics.md, code by code", () => {
  const page = readFileSync(new URL("../../../../docs/diagnostics.md", import.meta.url), "utf8");
  const headings = [...page.matchAll(/^### (TF.*)$/gm)].map(([, heading]) => heading!.replaceAll("`", ""));
  expect(headings).toEqual(kinds.map(({ code, title }) => `${code}: ${title}`).sort());
});
