/** Reads a string or a name that has values in it, such as `'%${word}%'` or `events_${sql.ident(day)}`. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { withoutEscapes } from "../escape.js";
import { HOLE, Identifier, type Hole, type Replacement } from "../fragment.js";
import type { Dialect } from "./dialect.js";
import type { Token } from "./tokens.js";

/** What stands between a token's quotes: the author's texts, and one value between each two. */
export interface Parts {
  texts: string[];
  holes: Hole[];
}

const POSTGRES_ESCAPES: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
const MYSQL_ESCAPES: Record<string, string> = { ...POSTGRES_ESCAPES, f: "f", 0: "\0", Z: "\x1a", "%": "\\%", _: "\\_" };

export function splitAtHoles({ kind, text, at }: Token, all: ReadonlyMap<number, Hole>): Parts {
  const opening = kind === "word" ? "" : (/^(\$[^$]*\$|\w*[^])/.exec(text)?.[0] ?? "");
  const closing = kind === "dollar" ? opening.length : Math.min(opening.length, 1);
  return {
    texts: text.slice(opening.length, text.length - closing).split(HOLE),
    holes: Array.from(text.matchAll(/\0/g), ({ index }) => all.get(at + index) as Hole),
  };
}

function unescape({ kind, text: whole }: Token, text: string, dialect: Dialect): string {
  const quote = whole.slice(-1);
  if (kind === "dollar") return text;
  if (kind !== "escaped") return text.replaceAll(quote + quote, quote);
  const escapes = dialect.name === "MySQL" ? MYSQL_ESCAPES : POSTGRES_ESCAPES;
  return text.replaceAll(new RegExp(`${quote}${quote}|\\\\([^]?)`, "g"), (_all, char: string = quote) => {
    if (char && (dialect.name === "MySQL" || !/[0-7xuU]/.test(char))) return escapes[char] ?? char;
    throw new TaskflowError("invalid", "A value cannot stand beside this backslash escape. Join the two in SQL.");
  });
}

/** The whole text of a string. One that holds nothing but a null is null. */
export function readQuoted(token: Token, { texts, holes }: Parts, dialect: Dialect): string | null | undefined {
  const only = holes.length === 1 && texts.join("") === "" ? holes[0] : undefined;
  if (only && (only.value === null || only.value === undefined)) return only.value;
  const isEscape = ({ from, to }: Replacement): boolean =>
    /^['"\\]$/.test(from) && (to === from + from || to === `\\${from}`) && unescape(token, to, dialect) === from;
  const print = (hole: Hole): string =>
    hole.value instanceof Date && !hole.fromTemplate
      ? dialect.literals.dateText(hole.value)
      : withoutEscapes(hole, isEscape);
  return texts
    .map((text, index) => unescape(token, text, dialect) + (holes[index] ? print(holes[index]) : ""))
    .join("");
}

/** A name whose values are identifiers, in quotes. Outside quotes, a dot from a template parts a schema from a table. */
export function quoteName(token: Token, { texts, holes }: Parts, dialect: Dialect, advice: string): string {
  const isBare = token.kind === "word";
  const isPostgres = dialect.name === "PostgreSQL";
  const fold = (text: string): string => text.replaceAll(/[A-Z]/g, (letter) => letter.toLowerCase());
  const names = [""];
  for (const [index, text] of texts.entries()) {
    names[names.length - 1] += isBare ? (isPostgres ? fold(text) : text) : unescape(token, text, dialect);
    const hole = holes[index];
    if (!hole) break;
    if (!(hole.value instanceof Identifier) || (!isBare && hole.value.names.length > 1)) {
      throw new TaskflowError("invalid", `A value cannot be part of a name. Text goes in single quotes. ${advice}`);
    }
    const [first, ...more] = isBare && hole.fromTemplate ? hole.value.toString().split(".") : hole.value.names;
    names[names.length - 1] += first ?? "";
    names.push(...more);
  }
  // PostgreSQL would cut it short, and could then reach another table.
  const long = isPostgres && names.find((name) => Buffer.byteLength(name) > 63);
  if (long) throw new TaskflowError("invalid", `The name "${long}" is longer than PostgreSQL's 63 bytes.`);
  const quote = dialect.nameQuote;
  return new Identifier(names).names.map((name) => quote + name.replaceAll(quote, quote + quote) + quote).join(".");
}
