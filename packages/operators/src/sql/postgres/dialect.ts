import { TaskflowError } from "@taskflow/sdk/errors";
import { precisionOf } from "@taskflow/sdk/timestamp";
import { lazy } from "../../lazy.js";
import { encodeMasked } from "../../masking.js";
import type { Dialect } from "../dialect.js";
import { quoted } from "../literals.js";
import { QUOTED_NAME, SPACE, STRING, WORD } from "../tokens.js";

const driver = lazy(() => import("./driver.js"));

/** `E'...'` means the same whatever `standard_conforming_strings` is. A backslash in octal survives any client encoding. */
function text(value: string): string {
  if (value.includes("\0")) {
    throw new TaskflowError("invalid", "PostgreSQL's text cannot hold a NUL character. Remove it, or pass bytes.");
  }
  if (!value.includes("\\")) return quoted(value);
  return `E${quoted(encodeMasked(value, (plain) => plain.replaceAll("\\", "\\134")))}`;
}

/** ISO text, but for the years outside 1 to 9999, which PostgreSQL spells in its own way. */
function dateText(date: Date): string {
  const year = date.getUTCFullYear();
  const digits = String(year < 1 ? 1 - year : year).padStart(4, "0");
  return date.toISOString().replace(/^[-+]?\d+/, digits) + (year < 1 ? " BC" : "");
}

/** Values are spelled as psycopg2 spells them. */
export const postgres: Dialect = {
  name: "PostgreSQL",
  tokens: [
    SPACE,
    STRING,
    QUOTED_NAME,
    ["comment", /--[^\r\n]*/y],
    ["escaped", /e'[^'\\]*(?:(?:''|\\[^])[^'\\]*)*'/iy],
    ["sealed", /(?:[bx]|u&)'[^']*(?:''[^']*)*'|u&"[^"]*(?:""[^"]*)*"/iy],
    ["string", /n'[^']*(?:''[^']*)*'/iy],
    ["dollar", /(\$(?:[A-Za-z_\u0080-\uffff][\w\u0080-\uffff]*)?\$)[^]*?\1/y],
    ["placeholder", /\$\d+/y],
    WORD,
  ],
  nameQuote: '"',
  literals: {
    text,
    bytes: (hex) => `E'\\\\x${hex}'::bytea`,
    float: (value) => (Number.isFinite(value) ? String(value) : `'${value}'::float8`),
    dateText,
    dateType: (date) => (precisionOf(date)?.zoneless ? "timestamp" : "timestamptz"),
    array: (items) => (items.every((item) => item === "NULL") ? `'{${items.join()}}'` : `ARRAY[${items.join()}]`),
  },
  transactions: {
    begin: "BEGIN",
    outside:
      /^(VACUUM|ALTER SYSTEM|DISCARD ALL|PREPARE TRANSACTION|(CREATE|DROP) (DATABASE|TABLESPACE)|(CREATE|DROP) (UNIQUE )?INDEX CONCURRENTLY|REINDEX (.* )?(CONCURRENTLY|SCHEMA|DATABASE|SYSTEM))\b/,
    harmless: /^(SET(?! LOCAL| TRANSACTION| CONSTRAINTS)|RESET|DISCARD|SHOW|VACUUM|ANALY[SZ]E|REINDEX|CHECKPOINT)\b/,
  },
  open: async (connection, signal) => (await driver()).openPostgres(connection, signal),
};
