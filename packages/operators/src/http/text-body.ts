/** Renders a template that is a request's `body`, so that its values stay values in the body's media type. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { Escaped, escapeUrl, htmlValue } from "../escape.js";
import type { Fragment } from "../fragment.js";
import { toFragment, type Text } from "../template/template.js";

export async function renderBody(body: Text, contentType: string): Promise<string> {
  const fragment = await toFragment(body);
  const mediaType = contentType.replace(/\s*;.*/s, "").toLowerCase();
  // One value with nothing around it is the whole document.
  if (fragment.parts.filter((part) => typeof part !== "string" || part.trim()).length === 1) return String(fragment);
  if (/[/+-](nd)?json$/.test(mediaType)) return inJson(fragment);
  if (/[/+](xml|html)$/.test(mediaType)) return fragment.join((hole) => htmlValue(hole.text(), hole.value));
  if (mediaType !== "application/x-www-form-urlencoded") return String(fragment);
  return fragment.join((hole) =>
    hole.value instanceof Escaped && hole.value.language === "url" ? hole.text() : escapeUrl(hole.text()),
  );
}

function inJson({ parts }: Fragment): string {
  let isInString = false;
  const write = (part: Fragment["parts"][number]): string => {
    if (typeof part !== "string") return isInString ? JSON.stringify(part.text()).slice(1, -1) : checked(part.text());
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
