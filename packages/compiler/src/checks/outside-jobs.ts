import { JOB_LISTENERS } from "@taskflow/sdk/job-records";
import type { ConfigManifest } from "@taskflow/sdk/manifest";
import { findOperatorCalls } from "./operator-calls.js";

/** If these sources run outside jobs, the config with the events on which a worker cancels those that are left. */
export function withJobListeners(config: ConfigManifest, sources: readonly string[]): ConfigManifest {
  if (findOperatorCalls(sources, ["outsideJob", "container", "kubernetesJob"]).length === 0) return config;
  return { ...config, listeners: [...new Set([...(config.listeners ?? []), ...JOB_LISTENERS])] };
}
