/** Asks the config's `secretsBackend`, and keeps its answers for a short time. */
import type { SecretsBackend } from "@taskflow/sdk/config";
import { parseDuration } from "@taskflow/sdk/duration";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { VariableText } from "@taskflow/sdk/scope";
import type { Surroundings } from "./surroundings.js";

const CACHE_MS = 30_000;
const MOST_CACHED = 1000;

/** What the backend needs of the scope whose code has asked. */
interface Asker {
  around: Surroundings;
  limited<T>(what: string, work: () => T): Promise<Awaited<T>>;
}

const caches = new WeakMap<SecretsBackend, Map<string, { answer: Promise<unknown>; until: number }>>();

async function ask(asker: Asker, method: "variable" | "connection", name: string): Promise<unknown> {
  const backend = (await asker.around.config()).secretsBackend;
  if (!backend?.[method]) return undefined;
  const cache = caches.get(backend) ?? caches.set(backend, new Map()).get(backend)!;
  const what = `secretsBackend.${method}(${JSON.stringify(name)})`;
  const cached = cache.get(what);
  if (cached && performance.now() < cached.until) return cached.answer;

  const answer = asker
    .limited("It", () => backend[method]!(name))
    .catch((error: unknown) => {
      cache.delete(what);
      const cause = error instanceof Error && error.cause ? ` (${messageOf(error.cause)})` : "";
      throw new TaskflowError("failed", `${what} failed: ${messageOf(error)}${cause}`);
    });
  if (cache.size >= MOST_CACHED) cache.clear();
  cache.set(what, { answer, until: performance.now() + (parseDuration(backend.cacheFor) ?? CACHE_MS) });
  return answer;
}

export async function backendVariable(asker: Asker, key: string): Promise<VariableText | undefined> {
  const answer = await ask(asker, "variable", key);
  if (answer === undefined || answer === null) return undefined;
  const { value, secret } =
    typeof answer === "string" ? { value: answer, secret: true } : (answer as Record<string, unknown>);
  if (typeof value === "string") return { text: value, json: false, secret: secret !== false };
  throw new TaskflowError(
    "invalid",
    `secretsBackend.variable must give text, { value, secret } or undefined for "${key}".`,
  );
}

export async function backendConnection(asker: Asker, id: string): Promise<string | undefined> {
  const answer = await ask(asker, "connection", id);
  if (answer === undefined || answer === null) return undefined;
  if (typeof answer === "string") return (await import("../secrets/airflow-connections.js")).urlOfText(id, answer);
  throw new TaskflowError("invalid", `secretsBackend.connection must give text or undefined for "${id}".`);
}
