import { closest, distance } from "fastest-levenshtein";

const MOST_LISTED = 12;

/** A sentence for the error about a wrong name: the nearest known name, or else the known ones. */
export function suggest(name: string, known: readonly string[]): string {
  if (known.length === 0) return "There are none.";
  // A task inside a group, or a city, is often named by its last part alone.
  const whole = known.filter((each) => each.endsWith(`.${name}`) || each.endsWith(`/${name}`));
  if (whole.length > 0) return `Did you mean "${whole.slice(0, MOST_LISTED).join('" or "')}"?`;
  const nearest = closest(name, known);
  if (distance(name.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, name.length / 3)) {
    return `Did you mean "${nearest}"?`;
  }
  const more = known.length > MOST_LISTED ? ` and ${known.length - MOST_LISTED} more` : "";
  return `Expected one of: ${known.slice(0, MOST_LISTED).join(", ")}${more}.`;
}
