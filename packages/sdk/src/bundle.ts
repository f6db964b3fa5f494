import type { Config } from "./config.js";
import type { Notifier } from "./notifier.js";

/** The bundle's entry, relative to the manifest. */
export const BUNDLE_ENTRY = "bundle/index.mjs";

/** Holds a folder for each of the manifest's `copiedPackages`. */
export const COPIES_FOLDER = "package-copies";

/**
 * Names a global function, by `Symbol.for`. The bundle gives it the loader of each package that waits for its first use,
 * and calls the loader that it returns.
 */
export const DEFER_PACKAGE = "taskflow.deferPackage";

/** What the bundle's entry exports. Importing it runs no user code: each part loads when it is asked for. */
export interface Bundle {
  /** By `ClassRef.module`. */
  modules: Record<string, () => Promise<Record<string, unknown>>>;
  /** The config file's default export, or `{}`. */
  config(): Promise<Config>;
  /** The `EmailNotifier` behind the `email` options. */
  emailNotifier(to: readonly string[]): Promise<Notifier>;
}
