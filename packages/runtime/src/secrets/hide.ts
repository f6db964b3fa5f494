/** Takes the secrets out of a param or an XCom value that is about to be shown. */
import { Sealed } from "@taskflow/sdk/sealed";
import { MASK } from "@taskflow/sdk/secret-rules";
import type { StoredValue } from "../graph/types.js";
import { Masker } from "../logs/mask.js";
import type { Key } from "./key.js";
import { replaceLeaves } from "@taskflow/sdk/leaves";
import { sealedTexts } from "./params.js";

/** Gives a decoded value with `***` for each known secret, and for each secret of `params`, which are its run's. */
export type Hide = (value: unknown, params: StoredValue) => unknown;

/** `findKey` gives the key of secret params, if this machine has one. */
export function createHide(known: Masker, findKey: () => Key | undefined): Hide {
  let latest: { params: StoredValue; masker: Masker } | undefined;
  return (value, params) => {
    if (latest?.params !== params) latest = { params, masker: paramsMasker(params, findKey) };
    const maskers = [latest.masker, known].filter(({ size }) => size > 0);
    if (maskers.length === 0 && !Sealed.met) return value;
    const mask = (text: string): string => Masker.maskAll(text, maskers);
    return replaceLeaves(value, (leaf) => hideLeaf(leaf, mask), mask);
  };
}

/** Every text of a value in which `Hide` looks for secrets. */
export function shownTexts(value: unknown): string[] {
  const texts: string[] = [];
  const collect = (text: string): string => (texts.push(text), text);
  replaceLeaves(value, (leaf) => hideLeaf(leaf, collect), collect);
  return texts;
}

function paramsMasker(params: StoredValue, findKey: () => Key | undefined): Masker {
  const masker = new Masker();
  try {
    const key = Sealed.isIn(params) && findKey();
    for (const text of key ? sealedTexts(params, key) : []) masker.add(text);
  } catch {
    // A run from before a change of the key can still be shown. Its params stay hidden, as they are sealed.
  }
  return masker;
}

function hideLeaf(leaf: unknown, mask: (text: string) => string): unknown {
  if (typeof leaf === "string") return mask(leaf);
  if (leaf instanceof Sealed) return MASK;
  // A number that only contains the digits of a secret is another number.
  if (typeof leaf === "number" || typeof leaf === "bigint") return mask(String(leaf)) === MASK ? MASK : leaf;
  if (typeof leaf !== "object" || leaf === null || leaf instanceof Date) return leaf;
  const bytes = bytesOf(leaf);
  const text = bytes ? bytes.toString("latin1") : (leaf as URL | URLSearchParams | RegExp).toString();
  const masked = mask(text);
  if (masked === text) return leaf;
  return bytes ? MASK : masked;
}

/** The bytes of an `ArrayBuffer` or of any view of one. */
export function bytesOf(value: object): Buffer | undefined {
  if (value instanceof ArrayBuffer) return Buffer.from(value);
  return ArrayBuffer.isView(value) ? Buffer.from(value.buffer, value.byteOffset, value.byteLength) : undefined;
}
