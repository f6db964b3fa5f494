import type { Forecast, Input, Outlook } from "@taskflow/server/api/types";
import { Telescope } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useAllowed, useApi } from "../api/queries.js";
import { Button, Segments, Select } from "../components/controls.js";
import { Empty, Loaded, Notice } from "../components/feedback.js";
import { DagLink } from "../components/links.js";
import { Page, Tabs } from "../components/page.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Time } from "../components/time.js";
import { formatDuration, formatNumber, plural } from "../lib/format.js";
import { hereWith, oneOf, useSearchFields } from "../lib/location.js";

type Pool = Outlook["processes"] & { name: string; slots?: number; load?: number };

const POOLS: Column<Pool>[] = [
  { title: "Pool", width: "1.5fr", cell: ({ name }) => <Clipped className="name" text={name} /> },
  { title: "Peak", width: "1fr", cell: ({ peak, slots }) => (slots === undefined ? peak : `${peak} of ${slots}`) },
  { title: "Load", width: 60, optional: true, cell: ({ load }) => load !== undefined && `${Math.round(100 * load)}%` },
  {
    title: "Attempts that wait",
    width: "1fr",
    cell: ({ waited, attempts }) => `${formatNumber(waited)} of ${formatNumber(attempts)}`,
  },
  {
    title: "Mean wait",
    width: "1fr",
    optional: true,
    cell: ({ waited, meanWait }) => waited > 0 && formatDuration(meanWait),
  },
  { title: "Longest wait", width: "1fr", cell: ({ waited, longestWait }) => waited > 0 && formatDuration(longestWait) },
  { title: "Left waiting", width: 90, optional: true, cell: ({ stillWaiting }) => formatNumber(stillWaiting) },
];

const MISSES: Column<Outlook["slaMisses"][number]>[] = [
  { title: "DAG", width: "1fr", cell: ({ dagId }) => <DagLink dagId={dagId} /> },
  { title: "Task", width: "1fr", cell: ({ taskId }) => <Clipped text={taskId ?? "The whole run"} /> },
  { title: "Misses", width: 70, cell: ({ count }) => formatNumber(count) },
  { title: "First deadline", width: 142, optional: true, cell: ({ firstDeadline }) => <Time at={firstDeadline} /> },
  { title: "Late by up to", width: 100, cell: ({ mostLate }) => formatDuration(mostLate) },
];

const DAGS: Column<Outlook["dags"][number]>[] = [
  { title: "DAG", width: "1fr", cell: ({ dagId }) => <DagLink dagId={dagId} /> },
  { title: "Runs", width: 60, cell: ({ runs }) => formatNumber(runs) },
  { title: "Failed", width: 60, optional: true, cell: ({ failed }) => formatNumber(failed) },
  { title: "Unfinished", width: 80, optional: true, cell: ({ unfinished }) => formatNumber(unfinished) },
  { title: "Longest run", width: 90, cell: ({ longest }) => formatDuration(longest) },
  { title: "Tasks with no history", width: "1.5fr", cell: ({ noHistory }) => <Clipped text={noHistory.join(", ")} /> },
];

const CHANGES: Column<string>[] = [{ title: "Change", width: "1fr", cell: (change) => <Clipped text={change} /> }];

function Report({ forecast: { baseline, changed, changes } }: { forecast: Forecast }): ReactNode {
  const [shown, show] = useState<"baseline" | "changed">("baseline");
  const { runs, attempts, peakAt, processes, pools, slaMisses, dags, problems } =
    (shown === "changed" && changed) || baseline;
  const view = oneOf(
    useSearchFields().view,
    changed ? ["changes", "pools", "slas", "dags"] : ["pools", "slas", "dags"],
  );
  const unrecorded = dags.reduce((sum, { noHistory }) => sum + noHistory.length, 0);
  const none = (text: string): ReactNode => <p className="muted padded">{text}</p>;
  return (
    <>
      <div className="toolbar">
        {changed && (
          <Segments
            label="Pool sizes"
            value={shown}
            options={[
              ["baseline", "As it is"],
              ["changed", "With the other size"],
            ]}
            onChange={show}
          />
        )}
        <span>
          {plural(runs, "run")} with {plural(attempts, "attempt")}.
        </span>
        {peakAt && (
          <span>
            The peak is {processes.peak} at once, at <Time at={peakAt} />.
          </span>
        )}
      </div>
      <div className="page-notices">
        {problems.map(({ dagId, message }) => (
          <Notice key={dagId} tone="bad">
            <DagLink dagId={dagId} /> cannot start. {message}
          </Notice>
        ))}
        {unrecorded > 0 && (
          <Notice tone="warning">
            With no history, and counted as 1 s each: {plural(unrecorded, "task")}, listed under DAGs.
          </Notice>
        )}
      </div>
      <Tabs
        label="Parts of the forecast"
        tabs={{
          changes: changed !== null && "Changes",
          pools: "Pools",
          slas: `Missed SLAs (${slaMisses.length})`,
          dags: "DAGs",
        }}
        current={view}
        href={(name) => hereWith({ view: name })}
      />
      {view === "changes" && (
        <Table label="Changes" columns={CHANGES} rows={changes} empty={none("Nothing changes.")} />
      )}
      {view === "pools" && (
        <Table label="Pools" columns={POOLS} rows={[...pools, { ...processes, name: "(processes)" }]} empty={null} />
      )}
      {view === "slas" && (
        <Table label="Missed SLAs" columns={MISSES} rows={slaMisses} empty={none("No SLA is missed.")} />
      )}
      {view === "dags" && <Table label="DAGs" columns={DAGS} rows={dags} empty={none("No run is due.")} />}
    </>
  );
}

/** The coming days, as `taskflow simulate` reports them. Nothing is computed until the form is sent. */
export function ForecastPage(): ReactNode {
  const pools = useApi("listPools", {}).data?.items ?? [];
  const [pool, setPool] = useState("");
  const [input, setInput] = useState<Input<"simulate">>();
  const forecast = useApi("simulate", input ?? {}, { enabled: input !== undefined, gcTime: 0 });
  const allowed = useAllowed("operator");
  const send = (form: FormData): void => {
    const next = { days: Number(form.get("days")), pools: pool ? { [pool]: Number(form.get("slots")) } : {} };
    if (JSON.stringify(next) === JSON.stringify(input)) void forecast.refetch();
    else setInput(next);
  };
  return (
    <Page title="Forecast" summary="The coming days, played with each task's recorded durations.">
      <form
        className="toolbar"
        onSubmit={(event) => {
          event.preventDefault();
          send(new FormData(event.currentTarget));
        }}
      >
        <label className="row">
          Days
          <input className="input" name="days" type="number" min={1} max={366} defaultValue={7} required />
        </label>
        <Select
          label="Pool to resize"
          value={pool}
          options={[["", "Pools as they are"], ...pools.map(({ name }) => [name, `Resize ${name}`] as const)]}
          onChange={setPool}
        />
        {pool && (
          <label className="row">
            Slots
            <input className="input" name="slots" type="number" min={0} max={1_000_000} required />
          </label>
        )}
        <Button type="submit" className="primary" disabled={!allowed || forecast.isFetching}>
          Simulate
        </Button>
      </form>
      {input ? (
        <Loaded query={forecast}>{(data) => <Report forecast={data} />}</Loaded>
      ) : (
        <Empty icon={Telescope} title="No forecast yet">
          {allowed
            ? "Simulating starts no run and changes nothing."
            : "Simulating needs the role operator for all DAGs."}
        </Empty>
      )}
    </Page>
  );
}
