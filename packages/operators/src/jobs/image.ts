import type { EnvOption } from "../environment.js";
import type { Text } from "../template/template.js";
import type { JobOptions } from "./outside-job.js";

/** What `container` and `kubernetesJob` both take. */
export interface ImageOptions extends JobOptions {
  image: Text;
  /** The words after the image in `docker run`. No shell reads them. Default: the image's own. */
  command?: readonly (Text | number)[] | undefined;
  /** Replaces the image's entrypoint. */
  entrypoint?: readonly Text[] | undefined;
  /** The container gets these, and none of the worker's. This is the way for secrets. Default: none. */
  env?: EnvOption;
  /** The working folder, inside the container. Default: the image's own. */
  cwd?: string | undefined;
  /** `memory` is bytes, or text such as `"512MB"`. Default: none. */
  limits?: { memory?: number | string | undefined; cpus?: number | undefined } | undefined;
  /** When to pull the image. Default: `"missing"`. */
  pull?: "missing" | "always" | "never" | undefined;
  /** Allows a known secret in the command, as when a password is also a user's name. Default: false. */
  allowSecretsInCommand?: boolean | undefined;
}
