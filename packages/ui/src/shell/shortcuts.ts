/** Outside a dialog, `/` focuses the innermost search field and Escape closes the task panel, unless a field uses the key. */
export function handleShortcut(event: KeyboardEvent): void {
  // Escape first empties a search field.
  const users = event.key === "Escape" ? "[type=search]:not(:placeholder-shown)" : "input:not([type=checkbox]), select";
  if (event.ctrlKey || event.metaKey || (event.target as Element).matches(users)) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") document.querySelector<HTMLElement>("[aria-keyshortcuts=Escape]")?.click();
  const search = [...document.querySelectorAll<HTMLElement>("input[type=search]")].at(-1);
  if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
}
