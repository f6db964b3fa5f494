import type { Run } from "@taskflow/server/api/types";
import { useState, type ReactNode } from "react";
import type { Column } from "../components/table.js";

/** The runs that are ticked in a list. */
export interface Choice {
  /** `all` stands for every run that passes the list's filter, read or not. */
  chosen: ReadonlySet<string> | "all";
  column: Column<Run>;
  clear: () => void;
}

const NOTHING: ReadonlySet<string> = new Set();

/** Keeps track of ticked runs. They are forgotten when `filter` changes. */
export function useChoice(filter: object, rows: readonly Run[], canChooseAll: boolean): Choice {
  const key = JSON.stringify(filter);
  const [state, setState] = useState<{ key: string; chosen: Choice["chosen"] }>({ key, chosen: NOTHING });
  if (state.key !== key) setState({ key, chosen: NOTHING });
  const { chosen } = state;
  const choose = (chosen: Choice["chosen"]): void => setState({ key, chosen });
  const listed = (): Set<string> => new Set(rows.map(({ runId }) => runId));
  const isChosen = (runId: string): boolean => chosen === "all" || chosen.has(runId);
  const toggle = (runId: string): void => {
    const next = chosen === "all" ? listed() : new Set(chosen);
    if (!next.delete(runId)) next.add(runId);
    choose(next);
  };
  const everyOne = rows.every(({ runId }) => isChosen(runId));
  const box = (label: string, checked: boolean, onChange: () => void): ReactNode => (
    <label className="choice">
      <input type="checkbox" aria-label={label} checked={checked} onChange={onChange} />
    </label>
  );
  const column: Column<Run> = {
    title: "Chosen",
    width: 16,
    head: box("Choose all", everyOne, () => choose(everyOne ? NOTHING : canChooseAll ? "all" : listed())),
    cell: ({ runId }) => box(`Choose ${runId}`, isChosen(runId), () => toggle(runId)),
  };
  return { chosen, column, clear: () => choose(NOTHING) };
}
