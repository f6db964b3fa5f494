import { useMemo } from "react";
import { useParams } from "wouter";
import { usePathname, useSearch } from "wouter/use-browser-location";
import { appPath, navigate } from "./prefix.js";
import { withSearch, type Search } from "./urls.js";

/** The router's view of the address. The router half decodes a path, which this undoes, so an id may hold any sign. */
export function useRawLocation(): [string, typeof navigate] {
  return [appPath(usePathname()).replaceAll("%", "%25"), navigate];
}

/** The decoded parameters of the route's path. */
export function usePathParams<Params extends Record<string, string | undefined>>(): Params {
  const entries = Object.entries(useParams()).map(([name, value]) => [name, value && decodeURIComponent(value)]);
  return Object.fromEntries(entries) as Params;
}

/** The fields of the address's query string. */
export function useSearchFields(): Record<string, string | undefined> {
  const search = useSearch();
  return useMemo(() => Object.fromEntries(new URLSearchParams(search)), [search]);
}

/** The present address with some fields of its query string changed. */
export function hereWith(changes: Search): string {
  return withSearch(appPath(), { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

/** Puts a filter in the address, without a step in the history. An empty value removes it. */
export function setFilter(name: string, value: string | undefined): void {
  navigate(hereWith({ [name]: value || undefined }), { replace: true });
}

/** `wanted` if it is one of `names`, and otherwise the first of them. */
export function oneOf<Name extends string>(wanted: string | undefined, names: readonly [Name, ...Name[]]): Name {
  return names.find((name) => name === wanted) ?? names[0];
}
