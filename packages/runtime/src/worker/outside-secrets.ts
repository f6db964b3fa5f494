/**
 * Secrets from the `secretsBackend` or the environment, which only the process that read them knows. Before a value that
 * holds one leaves the process, the store gets that secret, so that it is masked wherever the value is shown or printed.
 */
import { Masker } from "../logs/mask.js";
import { shownTexts } from "../secrets/hide.js";
import type { Surroundings } from "./surroundings.js";

/** `all` finds any of the secrets in one pass. `unkept` has a masker for each that the store has not got yet. */
const secretsOf = new WeakMap<Surroundings, { all: Masker; unkept: Map<string, Masker> }>();

export function addOutsideSecret(around: Surroundings, secret: string): void {
  if (!secretsOf.has(around)) secretsOf.set(around, { all: new Masker(), unkept: new Map() });
  const { all, unkept } = secretsOf.get(around)!;
  if (!all.add(secret)) return;
  const masker = new Masker();
  masker.add(secret);
  unkept.set(secret, masker);
}

/** Has the store keep the outside secrets in `value`. It gives no promise if there are none. */
export function keepSecretsIn(around: Surroundings, value: unknown): Promise<void> | undefined {
  const secrets = secretsOf.get(around);
  if (!secrets?.unkept.size) return undefined;
  const { all, unkept } = secrets;
  const texts = shownTexts(value).filter((text) => all.mask(text) !== text);
  if (texts.length === 0) return undefined;
  const found = [...unkept.keys()].filter((secret) => texts.some((text) => unkept.get(secret)!.mask(text) !== text));
  if (found.length === 0) return undefined;
  return around.host.keepSecrets(found).then(() => found.forEach((secret) => unkept.delete(secret)));
}
