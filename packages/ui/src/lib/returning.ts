/** What a list looked like when the user left it, for Back and for the links above a page's title. */
import { useLayoutEffect, useRef, type RefObject } from "react";
import { appPath } from "./prefix.js";

/** The history state of a link that leads back to where the user came from. */
export const RETURNING = "returning";

const offsets = new Map<string, number>();
const addresses = new Map<string, string>();
let returning = false;

const here = (): string => appPath() + location.search;

// The router announces its own steps as events of these names.
for (const type of ["popstate", "pushState", "replaceState"]) {
  addEventListener(type, () => (returning = type === "popstate" || history.state === RETURNING));
}

/** Notes the present address as that of its path's list. */
export function rememberAddress(): void {
  addresses.set(appPath(), here());
}

/** The address at which the user last saw the list at `path`, with its filters. */
export function lastAddressAt(path: string): string {
  return addresses.get(path) ?? path;
}

/** Scrolls a list to where it was, if the user is coming back to it. Returns the list's scroll handler. */
export function useKeptScroll(name: string, scroller: RefObject<HTMLElement | null>, rowCount: number): () => void {
  const wanted = useRef(returning ? offsets.get(name + here()) : undefined);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || wanted.current === undefined) return;
    // If the rows that far down have yet to be read, this scrolls to the end, which reads them.
    element.scrollTop = wanted.current;
    if (element.scrollTop >= wanted.current - 1) wanted.current = undefined;
  }, [scroller, rowCount]);
  return () => void offsets.set(name + here(), scroller.current!.scrollTop);
}
