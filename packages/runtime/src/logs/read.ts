/** Logs as text. Offsets count bytes, and no piece starts or ends inside a character. */
import { setTimeout as sleep } from "node:timers/promises";
import type { LogId, LogStore } from "./types.js";

const PIECE_BYTES = 1 << 20;
const FOLLOW_EVERY_MS = 100;
const LONGEST_MATCH = 500;
const NEWLINE = 10;
// oxlint-disable-next-line no-control-regex
const TERMINAL_CODES = /\u001B\[[0-?]*[ -/]*[@-~]/g;

/** A piece of a log. The next piece starts at `end`; `size` is the whole log's. */
export interface LogPiece {
  text: string;
  start: number;
  end: number;
  size: number;
}

/** A line that holds the text searched for. `line` counts from 1, and `offset` is where `text` starts. */
export interface LogMatch {
  line: number;
  offset: number;
  text: string;
}

const isContinuation = (byte: number | undefined): boolean => byte !== undefined && byte >> 6 === 0b10;
const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** The length of `bytes` without a last character that is cut short. */
function wholeLength(bytes: Uint8Array): number {
  let lead = bytes.length - 1;
  while (lead > bytes.length - 4 && isContinuation(bytes[lead])) lead--;
  const needed = Math.clz32(~((bytes[lead] ?? 0) << 24));
  return needed <= 4 && lead + needed > bytes.length ? lead : bytes.length;
}

/** Up to `limit` bytes (default 1 MiB) from the offset `from`. */
export async function readLog(logs: LogStore, id: LogId, from = 0, limit = PIECE_BYTES): Promise<LogPiece> {
  const size = await logs.size(id);
  if (from >= size) return { text: "", start: size, end: size, size };
  const bytes = asBuffer(await logs.read(id, from, Math.min(size, from + Math.max(limit, 4))));
  let first = 0;
  while (from > 0 && first < 3 && isContinuation(bytes[first])) first++;
  const last = Math.max(first, wholeLength(bytes));
  return { text: bytes.toString("utf8", first, last), start: from + first, end: from + last, size };
}

/** The last `limit` bytes (default 64 KiB), from the start of a line where there is one. */
export async function tailLog(logs: LogStore, id: LogId, limit = 1 << 16): Promise<LogPiece> {
  const from = Math.max(0, (await logs.size(id)) - limit);
  const newline = from === 0 ? -1 : (await logs.read(id, from - 1, from + limit - 1)).indexOf(NEWLINE);
  return readLog(logs, id, from + Math.max(newline, 0), limit);
}

/**
 * A log's text from the offset `from`, piece by piece. With `ended` it waits for more, until that has answered true
 * and all is read, or `signal` aborts.
 */
export async function* followLog(
  logs: LogStore,
  id: LogId,
  { from = 0, ended, signal }: { from?: number; ended?: () => boolean | Promise<boolean>; signal?: AbortSignal } = {},
): AsyncGenerator<LogPiece> {
  let last = !ended;
  for (let offset = from; !signal?.aborted;) {
    const piece = await readLog(logs, id, offset);
    offset = piece.end;
    if (piece.text !== "") yield piece;
    else if (last) return;
    else if (await ended?.()) last = true;
    else await sleep(FOLLOW_EVERY_MS);
  }
}

/** Where the text that a terminal shows of `line` has `pattern`, as a position in `line`, or -1. */
function findShown(line: string, pattern: RegExp): number {
  let at = line.replaceAll(TERMINAL_CODES, "").search(pattern);
  for (const code of at < 0 ? [] : line.matchAll(TERMINAL_CODES)) if (code.index <= at) at += code[0].length;
  return at;
}

/** The first `limit` lines that hold `query`, in any case and whatever their colours. Of a long line, only the part around the match is given. */
export async function searchLog(logs: LogStore, id: LogId, query: string, limit = 200): Promise<LogMatch[]> {
  const pattern = new RegExp(query.replaceAll(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "i");
  const matches: LogMatch[] = [];
  let line = 1;
  for (let offset = 0; matches.length < limit;) {
    const piece = asBuffer(await logs.read(id, offset, offset + PIECE_BYTES));
    if (piece.length === 0) break;
    // A line longer than a piece is searched in parts that overlap.
    const overlap = Math.min(Buffer.byteLength(query), PIECE_BYTES / 2);
    const length = piece.length < PIECE_BYTES ? piece.length : piece.lastIndexOf(NEWLINE) + 1 || PIECE_BYTES - overlap;
    const worthReading = pattern.test(piece.toString().replaceAll(TERMINAL_CODES, ""));
    for (let start = 0; start < length && matches.length < limit;) {
      const newline = piece.indexOf(NEWLINE, start);
      const end = newline < 0 ? piece.length : newline;
      const text = worthReading && matches.at(-1)?.line !== line ? piece.toString("utf8", start, end) : "";
      const at = text === "" ? -1 : findShown(text, pattern);
      if (at >= 0) {
        const cut = text.length > LONGEST_MATCH ? Math.max(0, at - LONGEST_MATCH / 2) : 0;
        const skipped = Buffer.byteLength(text.slice(0, cut));
        matches.push({ line, offset: offset + start + skipped, text: text.slice(cut, cut + LONGEST_MATCH) });
      }
      if (newline >= 0) line++;
      start = end + 1;
    }
    offset += length;
  }
  return matches;
}
