import { textOf } from "../components/dialog.js";

/** What a dialog knows of the Variable or connection that it opened with. */
interface Opened {
  description: string | null;
  updatedAt: string;
}

/**
 * The description, if it was edited, and what must still be so for the edit to be saved. An edit of the description
 * alone goes through although the value has changed meanwhile, since it leaves the value alone.
 */
export function describedEdit(
  opened: Opened | undefined,
  form: FormData,
  edited: { description: boolean; rest: boolean },
): { description?: string; expected: Partial<Opened> | null } {
  const description = edited.description && { description: textOf(form, "description") };
  if (!opened) return { ...description, expected: null };
  const expected = {
    ...(edited.rest && { updatedAt: opened.updatedAt }),
    ...(description && { description: opened.description }),
  };
  return { ...description, expected };
}
