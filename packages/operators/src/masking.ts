import { findScope } from "@taskflow/sdk/scope";

/** The text with every known secret masked. Mask before escaping or cutting, while a secret can still be recognised. */
export function mask(text: string): string {
  return findScope()?.mask(text) ?? text;
}

/** Encodes a text. If it holds a secret, the encoded form is masked from here on too. */
export function encodeMasked(text: string, encode: (text: string) => string): string {
  const encoded = encode(text);
  if (encoded !== text && mask(text) !== text) findScope()?.addSecret(encoded);
  return encoded;
}
