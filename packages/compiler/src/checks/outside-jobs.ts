import type { ConfigManifest } from "@taskflow/sdk/manifest";
import { findOperatorCalls } from "./operator-calls.js";

/** The config, with `outsideJobs` set if these sources run any. */
export function withOutsideJobs(config: ConfigManifest, sources: readonly string[]): ConfigManifest {
  if (findOperatorCalls(sources, ["outsideJob", "container", "kubernetesJob"]).length === 0) return config;
  return { ...config, outsideJobs: true };
}
