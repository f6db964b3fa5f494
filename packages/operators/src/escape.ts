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

/** A value's text for HTML: escaped, unless the template marked it with `| safe` or has escaped it already. */
export function htmlValue(text: string, value: unknown): string {
  return value instanceof Escaped && value.language === "html" ? text : escapeHtml(text);
}

/** Percent-encodes all but letters, digits and `-._~`, so that no later step of making a URL changes the result. */
export function escapeUrl(text: string): string {
  const byte = (char: string): string => `%${char.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeMasked(text, (plain) => encodeURIComponent(plain).replaceAll(/[!'()*]/g, byte));
}
