/** How two outlooks differ, in sentences. */
import { formatDuration } from "@taskflow/sdk/duration";
import { counted } from "../queries/reasons.js";
import type { Outlook } from "../queries/shapes/forecast.js";

/** Each figure that is compared, by its name in a sentence. Those that are absent have the value `none`. */
function figuresOf({ runs, processes, pools, slaMisses, dags, problems }: Outlook): Map<string, string> {
  const total = (field: "failed" | "unfinished"): string => String(dags.reduce((sum, dag) => sum + dag[field], 0));
  const waits = ({ waited, longestWait }: Outlook["processes"]): string =>
    waited === 0 ? "none" : `${counted(waited, "attempt")}, for up to ${formatDuration(longestWait)}`;
  return new Map([
    ["Runs", String(runs)],
    ["Runs that fail", total("failed")],
    ["Runs that are unfinished at the end", total("unfinished")],
    ["Attempts at once", String(processes.peak)],
    ["Missed SLAs", String(slaMisses.reduce((sum, { count }) => sum + count, 0))],
    ["Waits for a process", waits(processes)],
    ...pools.map((pool) => [`Waits for the pool "${pool.name}"`, waits(pool)] as const),
    ...problems.map(({ dagId, message }) => [`Problem of "${dagId}"`, message.replace(/\.$/, "")] as const),
    ...slaMisses.map(({ dagId, taskId, count, mostLate }) => {
      const name = `Missed SLAs of ${taskId === null ? "" : `"${taskId}" in `}"${dagId}"`;
      return [name, `${count}, by up to ${formatDuration(mostLate)}`] as const;
    }),
    ...dags.map(({ dagId, longest }) => [`Longest run of "${dagId}"`, formatDuration(longest)] as const),
  ]);
}

export function describeChanges(baseline: Outlook, changed: Outlook): string[] {
  const [before, after] = [figuresOf(baseline), figuresOf(changed)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
    const [was, is] = [before.get(name) ?? "none", after.get(name) ?? "none"];
    return was === is ? [] : `${name}: ${was} → ${is}`;
  });
}
