/** Jinja's `Markup`: a string that `| escape` leaves alone, and that escapes what is added to it. */
import { Escaped, escapeHtml } from "../../escape.js";
import { Marked, print, represent, type Value } from "./values.js";

export class Markup extends Marked {
  /** Text that is not `isHtml`, such as JSON with its quotes, is still escaped when it is put into a mail. */
  constructor(
    text: string,
    readonly isHtml = true,
  ) {
    super(text, isHtml ? new Escaped("html", text) : text);
  }

  override represent(): string {
    return `Markup(${represent(this.print())})`;
  }
}

export function escape(value: Value): Markup {
  return value instanceof Markup ? value : new Markup(escapeHtml(print(value)));
}

/** `text`, which was made from `original`, as `Markup` if that was. */
export function markedLike(original: Value, text: string): Value {
  return original instanceof Markup ? new Markup(text, original.isHtml) : text;
}
