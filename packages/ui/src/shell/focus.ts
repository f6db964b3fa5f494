/** Keeps the keyboard's place when the element that has the focus goes away. */

/** The element that last had the focus outside a dialog, and its ancestors, innermost first. */
let inPage: HTMLElement[] = [];
/** The same within a dialog, until the focus is back in the page. */
let inDialog: HTMLElement[] = [];

function noteFocus({ target }: FocusEvent): void {
  const trail: HTMLElement[] = [];
  for (let element = target as HTMLElement | null; element; element = element.parentElement) trail.push(element);
  if (trail.some((element) => element.localName === "dialog")) inDialog = trail;
  else [inPage, inDialog] = [trail, []];
}

function restoreFocus(): void {
  const trail = [...inDialog, ...inPage];
  if (document.activeElement !== document.body || !trail[0] || trail[0].isConnected) return;
  for (const element of [...trail, document.querySelector("main")]) {
    const place = element?.matches(".field") ? element.querySelector<HTMLElement>(".input") : element;
    // This does nothing for an element that is gone or takes no focus.
    place?.focus({ preventScroll: true });
    if (document.activeElement !== document.body) return;
  }
}

/** Gives a lost focus to the nearest place that is left: its field, dialog, table or panel, or else the view. */
export function keepFocus(): void {
  document.body.addEventListener("focusin", noteFocus);
  new MutationObserver(restoreFocus).observe(document.body, { childList: true, subtree: true });
}

/** Moves the focus to the start of the view. */
export function focusView(): void {
  document.querySelector("main")!.focus();
}
