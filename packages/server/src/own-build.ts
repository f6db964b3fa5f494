import { type Build, deploy, type Store } from "@taskflow/runtime/api";

/** Deploys a build that `serve` or `dev` found in its own files. */
export function deployOwnBuild(store: Store, build: Build, mode: "serve" | "dev"): Promise<void> {
  return deploy(store, build, { kind: "server", author: `taskflow ${mode}` });
}
