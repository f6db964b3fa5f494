import { counted, findProject, readBuild } from "@taskflow/runtime/api";
import { formatDuration } from "@taskflow/sdk/duration";
import type { Outlook } from "@taskflow/server/api/types";
import { withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { ensureBuild } from "../building.js";
import { hasSources } from "../current-build.js";
import { oneLine, paint, print, printJson } from "../output.js";
import { shortTime } from "../states.js";
import { type Cell, printTable } from "../table.js";

export interface SimulateFlags extends JsonOption {
  days?: number;
  pool?: Record<string, number>;
  deployed?: boolean;
}

/** The most rows of one list. */
const MOST_SHOWN = 20;

export function simulate(flags: SimulateFlags): Promise<void> {
  return withApi(flags, async (api) => {
    const project = api.store?.project ?? findProject();
    const built = !flags.deployed && hasSources({ project }) ? await readBuild(await ensureBuild(project)) : undefined;
    const manifest = built && JSON.stringify(built.manifest);
    const forecast = await api.call("simulate", { days: flags.days, pools: flags.pool, manifest });
    if (flags.json) return printJson(forecast);
    const { from, to, baseline, changed, changes } = forecast;
    print(`From ${shortTime(from)} to ${shortTime(to)}, on the build ${baseline.build}:`);
    printOutlook(baseline);
    if (!changed) return;
    const given = [
      ...(changed.build === baseline.build ? [] : ["the present sources"]),
      ...Object.entries(flags.pool ?? {}).map(([name, slots]) => `${counted(slots, "slot")} in ${name}`),
    ];
    const title = `With ${given.join(" and ")}`;
    if (changes.length === 0) print(`\n${title}, nothing changes.`);
    printList(`${title}:`, changes);
    const known = new Set(unrecorded(baseline));
    printList(
      "No history in the present sources:",
      unrecorded(changed).filter((line) => !known.has(line)),
    );
  });
}

function printOutlook(outlook: Outlook): void {
  const { runs, attempts, peakAt, processes, pools, slaMisses, dags, problems } = outlook;
  const peak = peakAt ? ` The peak is ${processes.peak} at once, at ${shortTime(peakAt)}.` : "";
  print(`${counted(runs, "run")} with ${counted(attempts, "attempt")}.${peak}\n`);
  const waits = ({ waited, attempts, meanWait, longestWait, stillWaiting }: Outlook["processes"]): Cell[] => [
    `${waited} of ${attempts}`,
    ...[meanWait, longestWait].map((wait) => (waited > 0 ? formatDuration(wait) : null)),
    stillWaiting,
  ];
  printTable(
    ["POOL", "SLOTS", "PEAK", "LOAD", "WAITED", "MEAN WAIT", "LONGEST", "LEFT WAITING"],
    [
      ...pools.map((pool) => [pool.name, pool.slots, pool.peak, `${Math.round(100 * pool.load)}%`, ...waits(pool)]),
      ["(processes)", null, processes.peak, null, ...waits(processes)],
    ],
  );
  if (slaMisses.length === 0) print("\nNo SLA is missed.");
  printList(
    "Missed SLAs:",
    slaMisses.map(({ dagId, taskId, count, firstDeadline, mostLate }) => {
      const when = `first at ${shortTime(firstDeadline)}, by up to ${formatDuration(mostLate)}`;
      return `${dagId}${taskId === null ? "" : ` ${taskId}`}: ${counted(count, "time")}, ${when}`;
    }),
  );
  printList(
    "Cannot start:",
    problems.map(({ dagId, message }) => `${dagId}: ${message}`),
  );
  for (const [title, field] of [
    ["Runs that fail:", "failed"],
    ["Unfinished at the end:", "unfinished"],
  ] as const)
    printList(
      title,
      dags.flatMap((dag) => (dag[field] > 0 ? `${dag.dagId}: ${dag[field]} of ${dag.runs}` : [])),
    );
  printList("No history, so counted as 1s each:", unrecorded(outlook));
}

function unrecorded({ dags }: Outlook): string[] {
  return dags.flatMap(({ dagId, noHistory }) => (noHistory.length > 0 ? `${dagId}: ${noHistory.join(", ")}` : []));
}

function printList(title: string, lines: readonly string[]): void {
  if (lines.length === 0) return;
  const rest = lines.length > MOST_SHOWN ? [`and ${lines.length - MOST_SHOWN} more, which --json lists`] : [];
  print(
    [
      `\n${paint("bold", title)}`,
      ...[...lines.slice(0, MOST_SHOWN), ...rest].map((line) => `  ${oneLine(line, 300)}`),
    ].join("\n"),
  );
}
