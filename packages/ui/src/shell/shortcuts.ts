/** Outside a field or a dialog, `/` focuses the innermost search field and Escape closes the task panel. */
export function handleShortcut(event: KeyboardEvent): void {
  if (event.ctrlKey || event.metaKey || (event.target as Element).matches("input, textarea, select")) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") document.querySelector<HTMLElement>("[aria-keyshortcuts=Escape]")?.click();
  const search = [...document.querySelectorAll<HTMLElement>("input[type=search]")].at(-1);
  if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
}
