import { TaskflowError } from "@taskflow/sdk/errors";
import type { Hole, Replacement } from "./fragment.js";
import { encodeMasked } from "./masking.js";

/** Makes text inert in HTML, attributes included. */
export function escapeHtml(text: string): string {
  const names: Record<string, string> = { "&": "amp", "<": "lt", ">": "gt", '"': "#34", "'": "#39" };
  return text.replaceAll(/[&<>"']/g, (char) => `&${names[char]};`);
}

/** Makes text inert in a Slack message, where `<...>` is a link or a mention. Slack knows only these three entities. */
export function escapeSlack(text: string): string {
  return text.replaceAll(/[&<>]/g, escapeHtml);
}

/** Text that a template has already made safe for one language, which is therefore not escaped again there. */
export class Escaped {
  constructor(
    readonly language: "html" | "url",
    readonly text: string,
  ) {}
}

/** Whether a template's `replace` is a way to escape a character in the place where the value is printed. */
export type IsEscape = (replacement: Replacement) => boolean;

/** Cuts a value's text at the escapes that the template's own `replace` has put into it, and gives those apart. */
function splitAtEscapes(text: string, { hints }: Hole, isEscape: IsEscape): (string | Replacement)[] {
  const escapes = hints?.replacements.filter(isEscape) ?? [];
  if (escapes.length === 0) return [text];
  const pattern = new RegExp(`(${escapes.map(({ to }) => to.replaceAll(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|")})`);
  return text.split(pattern).map((part, at) => (at % 2 === 0 ? part : escapes.find(({ to }) => to === part)!));
}

/**
 * A value's text for an operator that binds it. Airflow needs `replace("'", "''")` and the like, which are undone. The
 * escape of another character is refused, as it may as well be meant for JSON or a pattern inside the text.
 */
export function withoutEscapes(hole: Hole, isEscape: IsEscape): string {
  const parts = splitAtEscapes(hole.text(), hole, isEscape);
  const undo = ({ from, to }: Replacement): string => {
    if (from === "'") return from;
    throw new TaskflowError(
      "invalid",
      `The template replaces ${from} with ${to}, which Airflow would read back as ${from}. A value needs no escapes, so remove that \`replace\`. To keep ${to}, make the replacement in TypeScript.`,
    );
  };
  return parts.map((part) => (typeof part === "string" ? part : undo(part))).join("");
}

/** Escapes a value's text, but for what the template's own `replace` has escaped. */
export function escapeOnce(text: string, hole: Hole, isEscape: IsEscape, escape: (text: string) => string): string {
  const parts = splitAtEscapes(text, hole, isEscape);
  return parts.map((part) => (typeof part === "string" ? escape(part) : part.to)).join("");
}

/** A value's text for HTML: escaped, unless the template marked it with `| safe` or has escaped it already. */
export function htmlValue(text: string, hole: Hole): string {
  if (hole.value instanceof Escaped && hole.value.language === "html") return text;
  return escapeOnce(text, hole, ({ to }) => /^(&#?\w+;|<br ?\/?>)$/.test(to), escapeHtml);
}

/** A value's text for a URL or a form: percent-encoded, unless the template has encoded it already. */
export function urlValue(hole: Hole): string {
  if (hole.value instanceof Escaped && hole.value.language === "url") return hole.text();
  const isEscape: IsEscape = ({ from, to }) => /^(%[\da-f]{2})+$/i.test(to) || (from === " " && to === "+");
  return escapeOnce(hole.text(), hole, isEscape, escapeUrl);
}

/** Percent-encodes all but letters, digits and `-._~`, so that no later step of making a URL changes the result. */
export function escapeUrl(text: string): string {
  const byte = (char: string): string => `%${char.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeMasked(text, (plain) => encodeURIComponent(plain).replaceAll(/[!'()*]/g, byte));
}
