import { lazy } from "../../lazy.js";
import type { Dialect } from "../dialect.js";
import { quoted, wallClock } from "../literals.js";
import { BACKTICK_NAME, QUOTED_NAME, SPACE, STRING, WORD } from "../tokens.js";

const driver = lazy(() => import("./driver.js"));

const PRAGMA = String.raw`PRAGMA (\S+ \. )?`;
const SESSION_SETTING = `${PRAGMA}(FOREIGN_KEYS|SYNCHRONOUS|TEMP_STORE|JOURNAL_MODE|LOCKING_MODE) [=(]`;
const FILE_SETTING = `${PRAGMA}(PAGE_SIZE|AUTO_VACUUM|ENCODING) [=(]`;
const AFTER_COMMIT = `${SESSION_SETTING}|${PRAGMA}WAL_CHECKPOINT|DETACH`;

function float(value: number): string {
  if (Number.isFinite(value)) return value.toExponential();
  return Number.isNaN(value) ? "NULL" : `${Math.sign(value)}e999`;
}

/** Values mean what they do as parameters of Python's `sqlite3`. */
export const sqlite: Dialect = {
  name: "SQLite",
  tokens: [
    SPACE,
    STRING,
    QUOTED_NAME,
    BACKTICK_NAME,
    ["name", /\[[^\]]*\]/y],
    ["comment", /--[^\n]*|\/\*[^]*?(?:\*\/|$)/y],
    ["sealed", /x'[^']*'/iy],
    ["placeholder", /\?\d*|[:@$][\w\0\u0080-\uffff]+/y],
    WORD,
  ],
  // In double quotes, a name that does not exist would be a string.
  nameQuote: "`",
  literals: {
    // A NUL would end the statement, so such text is read from JSON.
    text: (value) => (value.includes("\0") ? `(${quoted(JSON.stringify(value))} ->> '$')` : quoted(value)),
    bytes: (hex) => `x'${hex}'`,
    float,
    dateText: wallClock,
  },
  emptyList: "",
  transactions: {
    begin: "BEGIN IMMEDIATE",
    outside: new RegExp(`^(VACUUM|${FILE_SETTING}|${AFTER_COMMIT})`),
    harmless: new RegExp(`^(VACUUM|ANALYZE|REINDEX|ATTACH|DETACH|PRAGMA(?!.*(_VERSION|APPLICATION_ID) [=(]))`),
    afterCommit: new RegExp(`^(${AFTER_COMMIT})`),
    breaksRollback: new RegExp(`^${PRAGMA}JOURNAL_MODE [=(] ['"]?OFF`),
  },
  open: async (connection, signal) => (await driver()).openSqlite(connection, signal),
};
