/** The names that a project's config file may have. The first that exists is used. */
export const CONFIG_NAMES: readonly string[] = [
  "taskflow.config.ts",
  "taskflow.config.mts",
  "taskflow.config.js",
  "taskflow.config.mjs",
];
