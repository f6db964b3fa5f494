/**
 * Secret params. Each leaf of one is stored as a `Sealed`, so that its shape stays and wiring can still take a field of
 * it or map over it.
 */
import { decode, encode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { JsonSchema } from "@taskflow/sdk/json-schema";
import { Sealed } from "@taskflow/sdk/sealed";
import { MASK, variableSecrets } from "@taskflow/sdk/secret-rules";
import { alternatives, placeOf } from "../json-schema.js";
import type { Key } from "./key.js";
import { isPlainObject } from "@taskflow/sdk/graph/values";
import { leavesOf, replaceLeaves } from "@taskflow/sdk/leaves";

const LABEL = "param";

const declarations = new WeakMap<JsonSchema, boolean>();

/** Whether a params schema declares a secret anywhere. */
export function declaresSecrets(schema: JsonSchema | undefined): schema is JsonSchema {
  if (!schema) return false;
  if (!declarations.has(schema)) declarations.set(schema, JSON.stringify(schema).includes('"secret":true'));
  return declarations.get(schema)!;
}

/** A copy of the params in which `replace` has changed each leaf that the schema declares secret. */
export function replaceSecrets(
  params: unknown,
  root: JsonSchema,
  replace: (leaf: unknown, field: string) => unknown,
): unknown {
  const visit = (value: unknown, candidates: (JsonSchema | boolean | undefined)[], field: string): unknown => {
    const schemas = alternatives(candidates, root);
    if (schemas.some(({ secret }) => secret === true)) return replaceLeaves(value, (leaf) => replace(leaf, field));
    const below = (part: unknown, key: string | number): unknown =>
      visit(
        part,
        schemas.map((schema) => placeOf(String(key), schema)),
        `${field}.${key}`,
      );
    if (schemas.length === 0) return value;
    if (Array.isArray(value)) return value.map(below);
    if (!isPlainObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, below(part, key)]));
  };
  return visit(params, [root], "params");
}

/** A leaf that is absent or already sealed stays as it is. */
export function seal(leaf: unknown, key: Key): unknown {
  if (leaf === undefined || leaf instanceof Sealed) return leaf;
  return new Sealed(key.id, Buffer.from(key.seal(LABEL, encode(leaf, "A secret param"))).toString("base64"));
}

/** The value that was sealed. */
export function open({ keyId, base64 }: Sealed, key: Key): unknown {
  const found = key.withId(keyId);
  if (found) return decode(found.open(LABEL, Buffer.from(base64, "base64")));
  throw new TaskflowError(
    "failed",
    "A secret param is encrypted with another key than this machine's. Set TASKFLOW_SECRET_KEY to the key that stored it (the text of that machine's secret.key), or start a new run.",
  );
}

/** The 12 random bytes that a sealed value starts with, in base64. `reseal` keeps them, so they identify it under any key. */
function nonceOf({ base64 }: Sealed): string {
  return base64.slice(0, 16);
}

/** This XCom encoding with each secret param under `key`, apart from those that it cannot open. */
export function reseal(encoded: string, key: Key): string {
  const anew = (leaf: unknown): unknown => {
    if (!(leaf instanceof Sealed) || leaf.keyId === key.id) return leaf;
    const text = key.withId(leaf.keyId)?.open(LABEL, Buffer.from(leaf.base64, "base64"));
    if (text === undefined) return leaf;
    const sealed = key.seal(LABEL, text, Buffer.from(nonceOf(leaf), "base64"));
    return new Sealed(key.id, Buffer.from(sealed).toString("base64"));
  };
  return encode(replaceLeaves(decode(encoded), anew));
}

/** This XCom encoding in a form that a change of the key leaves as it is. */
export function withoutKeys(encoded: string): string {
  if (!Sealed.isIn(encoded)) return encoded;
  return encode(replaceLeaves(decode(encoded), (leaf) => (leaf instanceof Sealed ? nonceOf(leaf) : leaf)));
}

/** The value with `***` for each secret param. */
export function withoutSealed(value: unknown): unknown {
  return Sealed.met ? replaceLeaves(value, (leaf) => (leaf instanceof Sealed ? MASK : leaf)) : value;
}

/** The text by which an opened leaf is recognised in output. A boolean or a date has none. */
export function textOf(leaf: unknown): string | undefined {
  const hasText = ["string", "number", "bigint"].includes(typeof leaf) || leaf instanceof URL;
  return hasText ? String(leaf) : undefined;
}

/** The texts to mask for the secret params in this XCom encoding. */
export function sealedTexts(encoded: string, key: Key): string[] {
  const sealed = leavesOf(decode(encoded)).filter((leaf) => leaf instanceof Sealed);
  return sealed.flatMap((each) => paramSecrets(open(each, key)));
}

/** The texts to mask for an opened leaf: all of it, and the fields or the password within. */
export function paramSecrets(leaf: unknown): string[] {
  const text = textOf(leaf);
  return text === undefined ? [] : variableSecrets("", { text, json: false, secret: true });
}
