/** Renders a template that is a request's `body`, so that its values stay values in the body's media type. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { escapeOnce, htmlValue, urlValue, type IsEscape } from "../escape.js";
import { startsWithLiteral, type Fragment, type Hole } from "../fragment.js";
import { toFragment, type Text } from "../template/template.js";

const SPELLS_FIELDS =
  'A value holds "name=value", which would be encoded as one word. Write the name outside the braces, or add "| raw".';

export async function renderBody(body: Text, contentType: string): Promise<string> {
  const fragment = await toFragment(body);
  const mediaType = contentType.replace(/\s*;.*/s, "").toLowerCase();
  // One value with nothing around it is the whole document.
  if (fragment.parts.filter((part) => typeof part !== "string" || part.trim()).length === 1) return String(fragment);
  if (/[/+-](nd)?json$/.test(mediaType)) return inJson(fragment);
  if (/[/+]xml$/.test(mediaType)) return inXml(fragment);
  if (/[/+]html$/.test(mediaType)) return fragment.join((hole) => htmlValue(hole.text(), hole));
  return mediaType === "application/x-www-form-urlencoded" ? inUrl(fragment) : String(fragment);
}

/** Percent-encodes the values of a URL or a form, but for `base`. */
export function inUrl({ parts }: Fragment, base?: Fragment["parts"][number]): string {
  let written = "";
  for (const [index, part] of parts.entries()) {
    if (typeof part === "string") written += part;
    else if (part === base) written += part.text();
    else if (spellsFields(part, written, parts[index + 1])) throw new TaskflowError("invalid", SPELLS_FIELDS);
    else written += urlValue(part);
  }
  return written;
}

/** Whether a value holds `name=value` where a field's name belongs, or the template has built it to start a field. */
function spellsFields(hole: Hole, before: string, next: string | Hole | undefined): boolean {
  const { value } = hole;
  if (typeof value !== "string" || before.endsWith("=") || (typeof next === "string" && next.startsWith("=")))
    return false;
  if (/[?&]$/.test(before)) return /^[^=]+=[^=]/.test(value);
  return /^[?&][\w.[\]-]+=/.test(value) && startsWithLiteral(hole);
}

/** A CDATA section has no entities. A new section starts wherever a value could help to spell the end of one. */
function inXml({ parts }: Fragment): string {
  let isInSection = false;
  const write = (part: Fragment["parts"][number]): string => {
    if (typeof part !== "string") {
      return isInSection
        ? part.text().replaceAll(/(?<=^\]?|\]\])>|(?<=\])$/g, "]]><![CDATA[$&")
        : htmlValue(part.text(), part);
    }
    for (const [mark] of part.matchAll(/<!\[CDATA\[|\]\]>/g)) isInSection = mark !== "]]>";
    return part;
  };
  return parts.map(write).join("");
}

const isJsonEscape: IsEscape = ({ from, to }) => to !== from && to === inJsonString(from);
const inJsonString = (text: string): string => JSON.stringify(text).slice(1, -1);

function inJson({ parts }: Fragment): string {
  let isInString = false;
  const write = (part: Fragment["parts"][number]): string => {
    if (typeof part !== "string") {
      return isInString ? escapeOnce(part.text(), part, isJsonEscape, inJsonString) : checked(part.text());
    }
    for (const [token] of part.matchAll(/\\.|"/gs)) if (token === '"') isInString = !isInString;
    return part;
  };
  return parts.map(write).join("");
}

/** Outside quotes, a value must be JSON by itself, or items of a list. */
function checked(text: string): string {
  try {
    JSON.parse(`[${text}]`);
    return text;
  } catch {
    throw new TaskflowError("invalid", "A value outside quotes in a JSON `body` is not JSON. Add `| tojson` to it.");
  }
}
