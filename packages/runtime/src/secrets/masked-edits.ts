/** What is stored when someone saves a value that still has the `***` of a listing in it. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { decodeUrlPart, MASK, showConnection } from "@taskflow/sdk/secret-rules";
import { urlParts } from "@taskflow/sdk/url-parts";

function refuse(field: string, message: string): never {
  throw new TaskflowError("invalid", `${message} Nothing was changed.`, [{ field, message }]);
}

/** The edited URL, with each `***` replaced by what the stored URL has in that place. */
export function unmaskUrl(id: string, edited: string, stored: string | undefined): string {
  const parts = urlParts(edited);
  if (!parts.some(({ text }) => decodeUrlPart(text) === MASK)) return edited;
  if (stored !== undefined && edited === showConnection(stored)) return stored;
  const unknown = `The URL has ${MASK} in place of a secret that is not stored for "${id}". Enter the secret itself.`;
  if (stored === undefined) refuse("url", unknown);
  const [before, after] = [URL.parse(stored), URL.parse(edited)];
  const extraHost = (url: URL | null): unknown => url?.searchParams.getAll("host").join();
  // Otherwise whoever may edit a connection could have its password sent to a server of their own.
  if (
    before?.protocol !== after?.protocol ||
    before?.hostname !== after?.hostname ||
    extraHost(before) !== extraHost(after)
  ) {
    refuse("url", `The secrets of "${id}" are kept only for the same scheme and host. Enter them in place of ${MASK}.`);
  }
  const kept = urlParts(stored);
  const unmasked = parts.map(({ text, place }) => {
    if (decodeUrlPart(text) !== MASK) return text;
    const position = kept.findIndex((part) => part.place === place);
    return place === undefined || position < 0 ? refuse("url", unknown) : kept.splice(position, 1)[0]!.text;
  });
  return unmasked.join("");
}

/** Whether the edited text of a masked Variable stands for its stored one. Throws if it would store a mask. */
export function keepsVariable(key: string, edited: string, shown: string): boolean {
  const trimmed = edited.trim();
  if (trimmed === shown.trim() || trimmed === MASK || trimmed === `"${MASK}"`) return true;
  if (!edited.includes(MASK) || (shown === MASK && !/[:="]\*\*\*([@;&"\s]|$)/.test(edited))) return false;
  return refuse("value", `The value for Variable "${key}" has ${MASK} in place of a secret. Enter the secret itself.`);
}
