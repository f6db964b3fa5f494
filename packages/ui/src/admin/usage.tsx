import type { ReactNode } from "react";
import { formatNumber } from "../lib/format.js";

/** How much of a limit is in use, as a bar and in figures. */
export function Usage({ used, of }: { used: number; of: number }): ReactNode {
  return (
    <>
      <span className="meter" aria-hidden>
        <span style={{ width: `${(100 * used) / Math.max(1, of)}%` }} />
      </span>
      <span className="number usage">
        {formatNumber(used)} of {formatNumber(of)}
      </span>
    </>
  );
}
