import { TaskflowError } from "@taskflow/sdk/errors";
import { lazy } from "../../lazy.js";
import { encodeMasked } from "../../masking.js";
import type { Dialect } from "../dialect.js";
import { quoted, wallClock } from "../literals.js";
import { optionalDriver } from "../session.js";
import { BACKTICK_NAME, SPACE, WORD } from "../tokens.js";

const driver = lazy(() => optionalDriver("mysql2", () => import("./driver.js")));

/** Text with a backslash is written in hex, which means the same with and without `NO_BACKSLASH_ESCAPES`. */
function text(value: string): string {
  if (!/[\\\0]/.test(value)) return quoted(value);
  return `_utf8mb4 x'${encodeMasked(value, (plain) => Buffer.from(plain).toString("hex"))}'`;
}

function float(value: number): string {
  if (Number.isFinite(value)) return value.toExponential();
  throw new TaskflowError("invalid", `MySQL has no ${value}. Pass null instead.`);
}

/** MySQL and MariaDB. Values mean what they do with mysqlclient. */
export const mysql: Dialect = {
  name: "MySQL",
  tokens: [
    SPACE,
    BACKTICK_NAME,
    ["escaped", /n?'[^'\\]*(?:(?:''|\\[^])[^'\\]*)*'|"[^"\\]*(?:(?:""|\\[^])[^"\\]*)*"/iy],
    // The server runs a comment that starts with `/*!`, depending on its version.
    ["sealed", /[bx]'[^']*'|\/\*M?![^]*?\*\//iy],
    ["comment", /(?:#|--(?![\0!-~\u0080-\uffff]))[^\n]*|\/\*[^]*?\*\//y],
    ["placeholder", /\?/y],
    ["word", /\$[\w$\0\u0080-\uffff]*/y],
    WORD,
  ],
  nameQuote: "`",
  literals: { text, bytes: (hex) => `_binary x'${hex}'`, float, dateText: wallClock },
  emptyList: "SELECT NULL FROM DUAL WHERE FALSE",
  transactions: {
    begin: "BEGIN",
    // Each of these commits the transaction that is open. A versioned comment may hold any of them.
    outside:
      /^((CREATE|DROP)(?! (OR REPLACE )?TEMPORARY TABLE| PREPARE)|ALTER|RENAME|TRUNCATE|GRANT|REVOKE|LOCK|UNLOCK|FLUSH|RESET|ANALYZE|CHECK|OPTIMIZE|REPAIR|INSTALL|UNINSTALL|SET (PASSWORD|.*AUTOCOMMIT))\b|^\/\*M?!\d*\s*(?![\d\s]|SET\b)/,
    harmless: /^(SET(?! PASSWORD)|USE|SHOW|ANALYZE|CHECK|OPTIMIZE|FLUSH)\b/,
  },
  open: async (connection, signal) => (await driver()).openMysql(connection, signal),
};
