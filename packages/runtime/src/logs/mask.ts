import { MASK } from "@taskflow/sdk/secret-rules";

/** Masking a shorter text would shred a log, and its gaps would give the secret away. */
const SHORTEST_SECRET = 3;
const SHORTEST_LINE = 8;

type Range = [start: number, end: number];

/** Hides known secrets: as they are, as JSON and URLs write them, and line by line. */
export class Masker {
  private readonly secrets = new Set<string>();
  private readonly forms = new Set<string>();
  private readonly encodedForms: Buffer[] = [];

  get size(): number {
    return this.secrets.size;
  }

  /** Returns whether the secret is new. */
  add(secret: string): boolean {
    if (secret.trim().length < SHORTEST_SECRET || this.secrets.has(secret)) return false;
    this.secrets.add(secret);
    const text = Buffer.from(secret.trim()).toString();
    const lines = text.split("\n").map((line) => line.trim());
    const escaped = [JSON.stringify(text).slice(1, -1), encodeURIComponent(text)];
    for (const form of [text, ...escaped, ...lines.filter((line) => line.length >= SHORTEST_LINE)]) {
      if (!this.forms.has(form)) this.encodedForms.push(Buffer.from(form));
      this.forms.add(form);
    }
    return true;
  }

  mask(text: string): string {
    let masked = "";
    let position = 0;
    for (const [start, end] of occurrences(text, this.forms)) {
      masked += text.slice(position, start) + MASK;
      position = end;
    }
    return masked + text.slice(position);
  }

  /**
   * Masks one chunk of a stream. Unless it is the `last`, an end that might be the start of a secret is `held`, for
   * the caller to put before the next chunk.
   */
  maskChunk(chunk: Buffer, last: boolean): { masked: Buffer; held: Buffer } {
    let cut = chunk.length;
    if (!last) for (const form of this.encodedForms) cut = Math.min(cut, unfinishedAt(chunk, form));
    const parts: Buffer[] = [];
    let position = 0;
    for (const [start, end] of occurrences<Buffer>(chunk, this.encodedForms)) {
      if (end > cut) {
        // A run of overlapping secrets is held whole, unless it would grow without bound.
        if (chunk.length - start < 1 << 20) cut = Math.min(cut, start);
        if (start >= cut) break;
      }
      parts.push(chunk.subarray(position, start), Buffer.from(MASK));
      position = end;
    }
    cut = Math.max(cut, position);
    const rest = chunk.subarray(position, cut);
    return { masked: parts.length > 0 ? Buffer.concat([...parts, rest]) : rest, held: chunk.subarray(cut) };
  }
}

/** Where the needles are, in order, with those that overlap joined. */
function occurrences<T extends { length: number }>(
  haystack: { indexOf(needle: T, from: number): number },
  needles: Iterable<T>,
): Range[] {
  const found: Range[] = [];
  for (const needle of needles) {
    for (let at = haystack.indexOf(needle, 0); at >= 0; at = haystack.indexOf(needle, at + 1)) {
      found.push([at, at + needle.length]);
    }
  }
  const joined: Range[] = [];
  for (const range of found.sort((a, b) => a[0] - b[0])) {
    const previous = joined.at(-1);
    if (previous && range[0] < previous[1]) previous[1] = Math.max(previous[1], range[1]);
    else joined.push(range);
  }
  return joined;
}

/** Where the longest end of `chunk` that begins `secret` starts; the chunk's length if there is none. */
export function unfinishedAt(chunk: Buffer, secret: Buffer): number {
  const from = Math.max(0, chunk.length - secret.length + 1);
  for (let at = chunk.indexOf(secret[0]!, from); at >= 0; at = chunk.indexOf(secret[0]!, at + 1)) {
    if (chunk.compare(secret, 0, chunk.length - at, at) === 0) return at;
  }
  return chunk.length;
}
