/**
 * Secrets from the `secretsBackend`, the environment or a run's params, which only the process that read them knows.
 * Before a value that holds one leaves the process, the store gets that secret, so that it is masked wherever the value
 * is shown or printed.
 */
import { Masker } from "../logs/mask.js";
import { shownTexts } from "../secrets/hide.js";
import type { Surroundings } from "./surroundings.js";

/** A secret that the store has not got yet. */
interface Unkept {
  masker?: Masker;
  /** The runs whose values may hold it. Without this, any value may. */
  runIds: Set<string> | undefined;
}

/** `all` finds any of the secrets in one pass. */
const secretsOf = new WeakMap<Surroundings, { all: Masker; unkept: Map<string, Unkept> }>();

/**
 * A secret param comes with the `runId` that opened it. The store keeps a secret for good, so a param such as "test"
 * must not get there because another run happens to return that word.
 */
export function addOutsideSecret(around: Surroundings, secret: string, runId?: string): void {
  if (!secretsOf.has(around)) secretsOf.set(around, { all: new Masker(), unkept: new Map() });
  const { all, unkept } = secretsOf.get(around)!;
  if (all.add(secret)) unkept.set(secret, { runIds: new Set() });
  const entry = unkept.get(secret);
  if (entry) entry.runIds = runId === undefined ? undefined : entry.runIds?.add(runId);
}

/** Has the store keep the outside secrets in a value of this run. It gives no promise if there are none. */
export function keepSecretsIn(
  around: Surroundings,
  value: unknown,
  runId: string | undefined,
): Promise<void> | undefined {
  const secrets = secretsOf.get(around);
  if (!secrets?.unkept.size) return undefined;
  const { all, unkept } = secrets;
  const texts = shownTexts(value).filter((text) => all.mask(text) !== text);
  if (texts.length === 0) return undefined;
  const found: string[] = [];
  for (const [secret, entry] of unkept) {
    if (entry.runIds && (runId === undefined || !entry.runIds.has(runId))) continue;
    if (!entry.masker) (entry.masker = new Masker()).add(secret);
    if (texts.some((text) => entry.masker!.mask(text) !== text)) found.push(secret);
  }
  if (found.length === 0) return undefined;
  return around.host.keepSecrets(found).then(() => found.forEach((secret) => unkept.delete(secret)));
}
