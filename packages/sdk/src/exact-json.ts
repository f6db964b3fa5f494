/** JSON in which an integer beyond 2^53 keeps its digits, as a `bigint`. All else is as in `JSON.parse` and `JSON.stringify`. */

/** The shortest unsafe integer has 16 digits. */
const LONG_DIGITS = /\d{16}/;

/** Like `JSON.parse`, but an integer that is not safe as a number is a `bigint`. `1e21` and `2.0` stay numbers. */
export function parseExactJson(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  const quoted = LONG_DIGITS.test(text) ? quoteUnsafeIntegers(text) : text;
  if (quoted === text) return rounded;
  // The two values differ only where `rounded` has a number and the second parse has its digits.
  type Fields = Record<string, unknown>;
  const result: Fields = { value: rounded };
  const pending: [Fields, Fields][] = [[result, { value: JSON.parse(quoted) }]];
  for (const [target, source] of pending) {
    for (const key of Object.keys(target)) {
      const [field, digits] = [target[key], source[key]];
      if (typeof field === "number" && typeof digits === "string") target[key] = BigInt(digits);
      else if (typeof field === "object" && field !== null) pending.push([field as Fields, digits as Fields]);
    }
  }
  return result.value;
}

/** Puts quotes around each unsafe integer of a valid JSON text. */
function quoteUnsafeIntegers(json: string): string {
  const tokens = /"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;
  let quoted = "";
  let copied = 0;
  for (let token; (token = tokens.exec(json));) {
    if (token[0] === '"') tokens.lastIndex = endOfJsonString(json, token.index);
    else if (!Number.isSafeInteger(Number(token[0]))) {
      quoted += `${json.slice(copied, token.index)}"${token[0]}"`;
      copied = tokens.lastIndex;
    }
  }
  return quoted + json.slice(copied);
}

/** The position after the string whose opening quote is at `start`. */
function endOfJsonString(json: string, start: number): number {
  let at = start + 1;
  while (json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at + 1;
}

/** Like `JSON.stringify`, with the same arguments, but a `bigint` is written as its digits. */
export function stringifyExactJson(
  value: unknown,
  replacer?: ((this: unknown, key: string, value: unknown) => unknown) | null,
  indent?: number | string,
): string {
  if (!replacer) {
    try {
      return JSON.stringify(value, null, indent);
    } catch {
      // It holds a bigint. Any other error is thrown again below.
    }
  }
  let mark: string | undefined;
  const json = JSON.stringify(
    value,
    function (this: unknown, key, field: unknown) {
      const replaced = replacer ? replacer.call(this, key, field) : field;
      if (typeof replaced !== "bigint") return replaced;
      // The mark is random, so that no string of the value can pass for a number.
      return `${(mark ??= crypto.getRandomValues(new Uint32Array(4)).join("_"))}:${replaced}`;
    },
    indent,
  );
  return mark ? json.replaceAll(new RegExp(`"${mark}:(-?\\d+)"`, "g"), "$1") : json;
}

/** Whether JSON sees nothing of what an object holds, as with an `Error`, a `RegExp` or a class with private fields. */
export function isOpaque(value: unknown): value is object {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return false;
  if (value instanceof Error) return true;
  if (Object.keys(value).length > 0) return false;
  // An instance of an ordinary class may just have none of its optional fields.
  return Object.prototype.toString.call(value) !== "[object Object]" || String(value.constructor).includes(".#");
}

/** Turns a `bigint` into a number if that prints with the same digits, as 10^20 does. Any other value stays. */
export function asExactNumber(value: unknown): unknown {
  return typeof value === "bigint" && String(Number(value)) === String(value) ? Number(value) : value;
}
