import { useEffect, useRef, type ReactNode } from "react";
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

interface DateFilterProps {
  label: string;
  value: string | undefined;
  onChange(date: string | undefined): void;
}

export function DateFilter({ label, value = "", onChange }: DateFilterProps): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  // A controlled field would lose the parts of a date that is still being typed.
  useEffect(() => {
    if (input.current !== document.activeElement) input.current!.value = value.slice(0, 10);
  }, [value]);
  return (
    <input
      ref={input}
      className="input date-filter"
      type="date"
      max="9999-12-31"
      aria-label={label}
      title={label}
      onChange={(event) => onChange(event.target.value || undefined)}
    />
  );
}
