/** The path prefix under which the app is served. Everywhere else, a path is below it. */
import { navigate as navigateBrowser } from "wouter/use-browser-location";

/** Such as `/taskflow`, or empty at the root of a host. */
export const PREFIX: string = new URL(document.baseURI).pathname.replace(/\/$/, "");

/** The `href` of an element that leads to a path of the app. */
export const withPrefix = (path: string): string => PREFIX + path;

/** The app's path in one of the browser's: by default the present one. */
export const appPath = (path: string = location.pathname): string => path.slice(PREFIX.length) || "/";

export const navigate: typeof navigateBrowser = (to, options) => navigateBrowser(withPrefix(String(to)), options);

/** A visitor who bypasses the proxy may come without the prefix. */
export function enterPrefix(): void {
  const { pathname, search, hash } = location;
  if (!`${pathname}/`.startsWith(`${PREFIX}/`)) history.replaceState(null, "", PREFIX + pathname + search + hash);
}
