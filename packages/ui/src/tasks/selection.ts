import { createContext, use } from "react";
import type { Search } from "../lib/urls.js";

/** What the task panel shows. It is all in the address. */
export interface Selection {
  /** Absent for a task's definition alone. */
  runId?: string | undefined;
  taskId: string;
  /** A map index such as `3.1`. Without it a mapped task shows the list of its instances. */
  map?: string | undefined;
  attempt?: string | number | undefined;
  tab?: string | undefined;
}

/** The page's selection, and the address at which it would have another, or none. */
export interface Selector {
  selection: Selection | undefined;
  href: (selection: Selection | undefined) => string;
}

export const SelectorContext = createContext<Selector | undefined>(undefined);

/** The `Selector` of the page. */
export function useSelector(): Selector {
  return use(SelectorContext)!;
}

/** The fields of the query string that belong to the panel. A new selection drops the last one's filter. */
export function selectionFields(selection: Selection | undefined): Search {
  return { map: selection?.map, attempt: selection?.attempt, tab: selection?.tab, only: undefined, label: undefined };
}
