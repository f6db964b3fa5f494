/** A connection to an API server, through the official client. */
import { createRequire } from "node:module";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type * as Client from "@kubernetes/client-node";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { anySignal, unlessAborted } from "../abort.js";
import type { JobAddress } from "./kubernetes-job.js";

const PACKAGE = "@kubernetes/client-node";
/** These are milliseconds. */
const REQUEST_TIMEOUT = 30_000;
const PATIENCE = 120_000;
const [FIRST_PAUSE, LONGEST_PAUSE] = [100, 5000];

/** The project's own copy comes first, as a linked Taskflow cannot see it. */
async function loadClient(): Promise<typeof Client> {
  for (const from of [path.resolve("package.json"), import.meta.url]) {
    try {
      return (await import(pathToFileURL(createRequire(from).resolve(PACKAGE)).href)) as typeof Client;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw error;
    }
  }
  throw new TaskflowError("failed", `kubernetesJob needs the package ${PACKAGE}. Install it: npm install ${PACKAGE}@1`);
}

/** A request that had no effect: the server has refused it, or cannot be found. */
export class Refusal extends TaskflowError {}

export class Cluster {
  readonly batch: Client.BatchV1Api;
  readonly core: Client.CoreV1Api;
  readonly watcher: Client.Watch;
  readonly logs: Client.Log;
  /** A server that was never reached is more likely named wrongly than restarting. */
  private wasReached = false;

  static async connect({
    kubeconfig,
    context,
  }: { [Key in "kubeconfig" | "context"]?: JobAddress[Key] | undefined }): Promise<Cluster> {
    const client = await loadClient();
    const config = new client.KubeConfig();
    try {
      if (kubeconfig === undefined) config.loadFromDefault();
      else config.loadFromFile(kubeconfig);
    } catch (error) {
      // After its first line, a YAML error quotes the file, which holds credentials.
      const [cause] = messageOf(error).split("\n");
      throw new TaskflowError(
        "failed",
        `The kubeconfig cannot be read: ${cause}. Correct \`kubeconfig\` or KUBECONFIG.`,
      );
    }
    if (context !== undefined) config.setCurrentContext(context);
    if (config.getCurrentCluster()) return new Cluster(client, config);
    const known = config.getContexts().map(({ name }) => name);
    throw new TaskflowError(
      "failed",
      `The kubeconfig has no cluster for the context "${config.getCurrentContext() ?? ""}". Set \`context\` to one of: ${known.join(", ")}.`,
    );
  }

  private constructor(
    client: typeof Client,
    readonly config: Client.KubeConfig,
  ) {
    this.batch = config.makeApiClient(client.BatchV1Api);
    this.core = config.makeApiClient(client.CoreV1Api);
    this.watcher = new client.Watch(config);
    this.logs = new client.Log(config);
  }

  /**
   * Makes a request that is safe to repeat, again and again while the server is away. It gives nothing if the answer
   * has the `tolerated` status. `doing` is for the error, as in "create the Job".
   */
  async request<T>(
    doing: string,
    send: () => Promise<T>,
    { signal, tolerated }: { signal?: AbortSignal; tolerated?: number },
  ): Promise<T | undefined> {
    const giveUpAt = Date.now() + PATIENCE;
    for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      signal?.throwIfAborted();
      try {
        const answer = await unlessAborted(send(), anySignal(AbortSignal.timeout(REQUEST_TIMEOUT), signal));
        this.wasReached = true;
        return answer;
      } catch (error) {
        signal?.throwIfAborted();
        const { status, message } = describe(error);
        this.wasReached ||= status !== undefined || (error as NodeJS.ErrnoException).code === "ECONNRESET";
        if (status !== undefined && status === tolerated) return undefined;
        if (status !== undefined && status < 500 && status !== 429)
          throw new Refusal("failed", `Kubernetes refused to ${doing} (${status}): ${message}`);
        if (!this.wasReached || Date.now() > giveUpAt) {
          const { server } = this.config.getCurrentCluster()!;
          throw new (this.wasReached ? TaskflowError : Refusal)(
            "failed",
            `Kubernetes at ${server} did not ${doing}: ${message}. Check that it runs, and that \`kubeconfig\` or KUBECONFIG names it.`,
          );
        }
      }
      await sleep(pause, null, { signal });
    }
  }
}

/** The client's `ApiException` has the HTTP status as its `code`, and a `Status` or its text as its `body`. */
function describe(error: unknown): { status?: number; message: string } {
  const { code, body } = error as { code?: unknown; body?: unknown };
  if (typeof code !== "number" || !("body" in (error as object))) return { message: messageOf(error) };
  try {
    const { message } = (typeof body === "string" ? JSON.parse(body) : body) as { message: string };
    return { status: code, message };
  } catch {
    return { status: code, message: typeof body === "string" ? body.slice(0, 500) : `status ${code}` };
  }
}
