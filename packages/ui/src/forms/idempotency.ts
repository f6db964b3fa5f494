import { stringifyExactJson } from "@taskflow/server/client/transport";
import { useState } from "react";

/** Gives the key for a dialog's input. After a lost answer the same input must start nothing more, and other input must. */
export function useIdempotencyKeys(): (input: object) => string {
  const [keys] = useState(() => new Map<string, string>());
  return (input) => {
    const text = stringifyExactJson(input);
    if (!keys.has(text)) keys.set(text, `web-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`);
    return keys.get(text)!;
  };
}
