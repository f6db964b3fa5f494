import type { ReactNode } from "react";
import { setFilter, useSearchFields } from "../lib/location.js";
import { SearchBox } from "./controls.js";

/** A search field whose text is the address's field `name`. */
export function TextFilter({ name, label }: { name: string; label: string }): ReactNode {
  return <SearchBox label={label} value={useSearchFields()[name] ?? ""} onChange={(text) => setFilter(name, text)} />;
}

/** Whether any of `texts` holds `search`, in any case. */
export function matches(search: string | undefined, ...texts: (string | null)[]): boolean {
  return !search || texts.some((text) => text?.toLowerCase().includes(search.toLowerCase()));
}
