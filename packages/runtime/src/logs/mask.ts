import { inspect } from "node:util";
import { MASK } from "@taskflow/sdk/secret-rules";
import { TextIndex, UNFINISHED } from "./text-index.js";

/** Masking a shorter text would shred a log, and its gaps would give the secret away. */
const SHORTEST_SECRET = 3;
const SHORTEST_LINE = 8;
const LONG_SECRET = 5000;
/** The value of a Variable such as `send_webhook`, whose name only looks secret. */
const SWITCH = /^(true|false|yes|off|null|none)$/i;

/** A run of overlapping secrets is held back whole, up to this length. */
const LONGEST_HELD_RUN = 1 << 20;

type Range = [start: number, end: number];

const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
const inspected = (text: string): string => inspect(text, { breakLength: Infinity, maxStringLength: null });
const hex = (code: number, digits: number): string => code.toString(16).padStart(digits, "0");
const inAsciiJson = (text: string, escaped: RegExp): string =>
  inJson(text).replaceAll(escaped, (char) => `\\u${hex(char.charCodeAt(0), 4)}`);
const inBytesLiteral = (text: string): string =>
  Array.from(new TextEncoder().encode(text), (byte) => {
    const char = String.fromCharCode(byte);
    if (/[\\\t\n\r]/.test(char)) return inJson(char);
    return /[ -~]/.test(char) ? char : `\\x${hex(byte, 2)}`;
  }).join("");
const inStrictUrl = (text: string): string =>
  encodeURIComponent(text).replaceAll(/[!'()*]/g, (char) => `%${hex(char.charCodeAt(0), 2).toUpperCase()}`);
const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;" };

/** The ways in which programs print a text. */
const ESCAPES: ((text: string) => string)[] = [
  inJson,
  (text) => inJson(inJson(text)),
  // Python's json.dumps.
  (text) => inAsciiJson(text, /[^ -~]/g),
  // Jinja's tojson, escape and urlencode. The last is also Python's quote.
  (text) => inAsciiJson(text, /[^ -~]|[<>&']/g),
  (text) => text.replaceAll(/[&<>"']/g, (char) => ENTITIES[char]!),
  inStrictUrl,
  (text) => inStrictUrl(text).replaceAll("%2F", "/"),
  // Python's bytes.
  inBytesLiteral,
  (text) => inBytesLiteral(text).replaceAll("'", "\\'"),
  // A string in SQL.
  (text) => text.replaceAll("'", "''"),
  // console.log and Python's repr escape a single quote only if the text around it leaves them no other quote.
  (text) => inspected(text).slice(1, -1),
  (text) => inspected(`"\`${text}`).slice(3, -1),
  (text) => text.replaceAll("'", `'\\''`),
  // Bash's double quotes, as `export -p` and `declare -p` write them, and its `printf %q`.
  (text) => text.replaceAll(/["$`\\]/g, "\\$&"),
  (text) => text.replaceAll(/[ !"$&'()*,;<>?[\\\]^`{|}]|^[#~]/g, "\\$&"),
  encodeURIComponent,
  (text) => new URLSearchParams({ "": text }).toString().slice(1),
];

/** Hides known secrets: as they are, as programs escape them, and line by line. */
export class Masker {
  private readonly secrets = new Set<string>();
  /** Each form of each secret: as text, and as its UTF-8 bytes with one character for each. */
  private readonly forms = new TextIndex();

  get size(): number {
    return this.secrets.size;
  }

  /** Returns whether the secret is new. */
  add(secret: string): boolean {
    if (secret.trim().length < SHORTEST_SECRET || SWITCH.test(secret) || this.secrets.has(secret)) return false;
    this.secrets.add(secret);
    const text = secret.trim().replaceAll(/\p{Surrogate}/gu, "\uFFFD");
    const lines = text.split("\n").map((line) => line.trim());
    for (const piece of new Set([
      text,
      ...lines.filter((line) => line.length >= SHORTEST_LINE),
      ...slicesOfStart(text),
    ])) {
      const escaped = /[^\w.-]/.test(piece) ? ESCAPES.map((escape) => escape(piece)) : [];
      for (const form of new Set([piece, ...escaped])) {
        this.forms.add(form);
        // `Buffer.from(form)` would leave the secret in the memory that small Buffers share.
        if (/[^ -~]/.test(form)) this.forms.add(Buffer.from(new TextEncoder().encode(form).buffer).toString("latin1"));
      }
    }
    return true;
  }

  /** A masker of just these secrets: this one with the new ones added, unless it has one that is not among them. */
  withOnly(secrets: readonly string[]): Masker {
    const wanted = new Set(secrets);
    const masker = [...this.secrets].every((secret) => wanted.has(secret)) ? this : new Masker();
    for (const secret of wanted) masker.add(secret);
    return masker;
  }

  /** Masks the secrets of several maskers at once, so that one secret inside another leaves no part of the longer. */
  static maskAll(text: string, maskers: readonly Masker[]): string {
    if (maskers.length === 1) return maskers[0]!.mask(text);
    const ranges: Range[] = [];
    const found = maskers.flatMap((masker) => masker.search(text, false).ranges);
    for (const [start, end] of found.sort((a, b) => a[0] - b[0])) join(ranges, start, end);
    return masked(text, ranges);
  }

  mask(text: string): string {
    return this.size === 0 || text.length < SHORTEST_SECRET ? text : masked(text, this.search(text, false).ranges);
  }

  /**
   * Masks one chunk of a stream. Unless it is the `last`, an end that might be the start of a secret is `held`, for
   * the caller to put before the next chunk.
   */
  maskChunk(chunk: Buffer, last: boolean): { masked: Buffer; held: Buffer } {
    const bytes = this.size === 0 ? "" : chunk.toString("latin1");
    const { ranges, unfinished = chunk.length } = this.search(bytes, !last);
    const [start, end] = ranges.at(-1) ?? [0, 0];
    let cut = Math.max(unfinished, end);
    if (end > unfinished && chunk.length - start < LONGEST_HELD_RUN) cut = ranges.pop()![0];
    return {
      masked: ranges.length > 0 ? Buffer.from(masked(bytes.slice(0, cut), ranges), "latin1") : chunk.subarray(0, cut),
      held: chunk.subarray(cut),
    };
  }

  /** Where the secrets are, with those that overlap joined. If `more` may follow, it stops at one that is unfinished. */
  private search(text: string, more: boolean): { ranges: Range[]; unfinished?: number } {
    const { forms } = this;
    const ranges: Range[] = [];
    for (let at = forms.nextCandidate(text, 0); at < text.length; at = forms.nextCandidate(text, at + 1)) {
      const length = forms.matchAt(text, at, more);
      if (length === UNFINISHED) return { ranges, unfinished: at };
      if (length > 0) join(ranges, at, at + length);
    }
    return { ranges };
  }
}

/** `console.log` and a preview show only the start of a long text, so the start of a long secret is masked in slices. */
function slicesOfStart(text: string): string[] {
  return text.length > LONG_SECRET ? text.slice(0, 2 * LONG_SECRET).match(/.{32}/gsu)! : [];
}

/** Adds a range that starts no earlier than the others. */
function join(ranges: Range[], start: number, end: number): void {
  const previous = ranges.at(-1);
  if (previous && start < previous[1]) previous[1] = Math.max(previous[1], end);
  else ranges.push([start, end]);
}

function masked(text: string, ranges: readonly Range[]): string {
  let result = "";
  let position = 0;
  for (const [start, end] of ranges) {
    result += text.slice(position, start) + MASK;
    position = end;
  }
  return result + text.slice(position);
}

/** Where the longest end of `chunk` that begins `secret` starts; the chunk's length if there is none. */
export function unfinishedAt(chunk: Buffer, secret: Buffer): number {
  const from = Math.max(0, chunk.length - secret.length + 1);
  for (let at = chunk.indexOf(secret[0]!, from); at >= 0; at = chunk.indexOf(secret[0]!, at + 1)) {
    if (chunk.compare(secret, 0, chunk.length - at, at) === 0) return at;
  }
  return chunk.length;
}
