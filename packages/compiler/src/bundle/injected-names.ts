/** The names that the bundler adds to a project's code, and the signs that a file needs them. */

/** Stands for `import.meta` of the source file. */
export const META = "__taskflowMeta";
/** The real `import.meta.url`, which is that of a file of the bundle. */
export const BUNDLE_URL = "__taskflowBundleUrl";

export const STARTS_THREADS = /["'](?:(?:node:)?worker_threads|piscina|tinypool)["']|\bfork\(/;
export const LOADS_BY_COMPUTED_NAME = /\b(?:import|require)\s*\((?!\s*(?:"[^"]*"|'[^']*')\s*[,)])/;
