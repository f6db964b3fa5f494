/**
 * Stands in for `ts-morph` in dist. Importing that CommonJS package makes Node scan its ten megabytes for export
 * names, which takes nearly as long again as loading it; `require` does not.
 */
import { createRequire } from "node:module";

export const { Project, ts } = createRequire(import.meta.url)("ts-morph") as typeof import("ts-morph");
