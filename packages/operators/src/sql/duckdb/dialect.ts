import { lazy } from "../../lazy.js";
import { encodeMasked } from "../../masking.js";
import type { Dialect } from "../dialect.js";
import { quoted } from "../literals.js";
import { postgres } from "../postgres/dialect.js";
import { optionalDriver } from "../session.js";

const driver = lazy(() => optionalDriver("@duckdb/node-api", () => import("./driver.js")));

/** A NUL ends the statement, and after a comment with a quote in it DuckDB turns each of these spaces into a plain one. */
const NOT_KEPT = /[\0\u00a0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]/;

function text(value: string): string {
  if (!NOT_KEPT.test(value)) return quoted(value);
  return `decode(from_hex('${encodeMasked(value, (plain) => Buffer.from(plain).toString("hex"))}'))`;
}

/** DuckDB quotes as PostgreSQL does. */
export const duckdb: Dialect = {
  name: "DuckDB",
  tokens: [...postgres.tokens, ["placeholder", /\?/y]],
  nameQuote: '"',
  literals: {
    ...postgres.literals,
    text,
    bytes: (hex) => `from_hex('${hex}')`,
    float: (value) => (Number.isFinite(value) ? value.toExponential() : `'${value}'::double`),
    dateText: (date) => date.toISOString().replace(/^\+/, ""),
    array: (items) => `[${items.join()}]`,
  },
  emptyList: "SELECT NULL WHERE FALSE",
  transactions: {
    begin: "BEGIN",
    outside: /^((FORCE )?CHECKPOINT|DETACH)\b/,
    harmless: /^(SET|RESET|USE|INSTALL|LOAD|ATTACH|DETACH|VACUUM|ANALYZE|(FORCE )?CHECKPOINT)\b/,
    afterCommit: /^((FORCE )?CHECKPOINT|DETACH)\b/,
  },
  open: async (connection, signal) => (await driver()).openDuckdb(connection, signal),
};
