/** A worker's part in secret params: it seals them once they are parsed, and opens them for a task. */
import { decode, encode } from "@taskflow/sdk/codec";
import type { FieldIssue } from "@taskflow/sdk/errors";
import type { JsonSchema } from "@taskflow/sdk/json-schema";
import { Sealed } from "@taskflow/sdk/sealed";
import { MASK } from "@taskflow/sdk/secret-rules";
import type { StoredValue } from "../graph/types.js";
import { Masker } from "../logs/mask.js";
import type { RunInfo } from "../runners/types.js";
import type { Key } from "../secrets/key.js";
import { leavesOf, replaceLeaves } from "@taskflow/sdk/leaves";
import { open, paramSecrets, replaceSecrets, seal, textOf } from "../secrets/params.js";
import { addOutsideSecret } from "./outside-secrets.js";
import type { Surroundings } from "./surroundings.js";

const keys = new WeakMap<Surroundings, Key>();

/** It is read again if `value` was sealed since a rotation. */
async function paramsKey(around: Surroundings, value: unknown): Promise<Key> {
  const known = keys.get(around);
  if (!known || leavesOf(value).some((leaf) => leaf instanceof Sealed && !known.withId(leaf.keyId))) {
    // Most processes never meet a secret param, and need not load node:crypto.
    const [{ paramsKeyOf }, text] = await Promise.all([import("../secrets/key.js"), around.host.paramsKey()]);
    return keys.set(around, paramsKeyOf(text)).get(around)!;
  }
  return known;
}

/** The value with its secret params opened. They are masked from here on. `runId` is the run whose task gets them. */
export async function openSealed(around: Surroundings, value: unknown, runId?: string): Promise<unknown> {
  if (!Sealed.met || !leavesOf(value).some((leaf) => leaf instanceof Sealed)) return value;
  const key = await paramsKey(around, value);
  return replaceLeaves(value, (leaf) => {
    if (!(leaf instanceof Sealed)) return leaf;
    const opened = open(leaf, key);
    for (const secret of paramSecrets(opened)) {
      around.addSecret(secret);
      if (runId !== undefined) addOutsideSecret(around, secret, runId);
    }
    return opened;
  });
}

const latest = new WeakMap<Surroundings, { runId: string; stored: StoredValue; opened: StoredValue }>();

/** The encoding of a run's params, opened. It is no promise if there is nothing to wait for. */
export function openParams(
  around: Surroundings,
  { runId, params: stored }: RunInfo,
): StoredValue | Promise<StoredValue> {
  const known = latest.get(around);
  if (known?.runId === runId && known.stored === stored) return known.opened;
  const remember = (opened: StoredValue): StoredValue => (latest.set(around, { runId, stored, opened }), opened);
  if (!Sealed.isIn(stored)) return remember(stored);
  return openSealed(around, decode(stored), runId).then((params) => remember(encode(params, "params")));
}

/** The params of a new run on their way through its schema. */
export interface Parsing {
  /** What the schema is to parse. */
  input: unknown;
  /** The encoding of `input` with its secret params sealed. */
  sealedInput: StoredValue;
  issues: FieldIssue[];
  /** Gives what the schema made of `input`, as it may be stored. */
  finish(output: unknown): unknown;
}

/** `given` holds sealed values if it comes from a backfill, or from the secret params of a run that triggers this one. */
export async function beginParsing(around: Surroundings, given: unknown, schema: JsonSchema): Promise<Parsing> {
  // The key that this process knows may have been replaced since.
  keys.delete(around);
  const key = await paramsKey(around, given);
  const issues: FieldIssue[] = [];
  const sealedInput = replaceSecrets(given, schema, (leaf) => seal(leaf, key));
  const sealed = leavesOf(sealedInput);
  const input = await openSealed(around, given);
  replaceSecrets(input, schema, (leaf, field) => {
    if (leaf === MASK)
      issues.push({ field, message: `is secret, and ${MASK} only stands in its place. Give its value.` });
  });

  const masker = new Masker();
  const learn = (opened: unknown): void => {
    for (const secret of paramSecrets(opened)) if (masker.add(secret)) around.addSecret(secret);
  };
  for (const leaf of sealed) if (leaf instanceof Sealed) learn(open(leaf, key));
  const givenOpenly = new Set(sealed);
  const holdsSecret = (leaf: unknown): boolean => {
    const text = givenOpenly.has(leaf) ? undefined : textOf(leaf);
    return text !== undefined && masker.mask(text) !== text;
  };
  const finish = (output: unknown): unknown => {
    const declared = replaceSecrets(output, schema, (leaf) => (learn(leaf), seal(leaf, key)));
    // A transform can move a secret to another field, and another run's secret can arrive in any field.
    return replaceLeaves(declared, (leaf) => (holdsSecret(leaf) ? seal(leaf, key) : leaf));
  };
  return { input, sealedInput: encode(sealedInput, "params"), issues, finish };
}
