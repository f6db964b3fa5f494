import type { Backfill, BackfillStarted, DagDetail } from "@taskflow/server/api/types";
import { CalendarRange } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { useApi, useMayOperate, usePages } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button } from "../components/controls.js";
import { FormDialog, openDialog, textOf, type Outcome } from "../components/dialog.js";
import { Empty, Loaded } from "../components/feedback.js";
import { CheckField, InputField } from "../components/field.js";
import { StateBadge, StateBar } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { RelativeTime, Time } from "../components/time.js";
import { formatNumber, plural, wallClockIn } from "../lib/format.js";
import { describeCounts, leadingState } from "../lib/states.js";
import { dagUrl } from "../lib/urls.js";
import { useParamsForm } from "./params-form.js";

const WEEK_MS = 7 * 86_400_000;

const dateColumns = (timezone: string): Column<BackfillStarted["dates"][number]>[] => [
  {
    title: `Logical date (${timezone})`,
    width: "2fr",
    cell: ({ logicalDate }) => <Time at={logicalDate} timezone={timezone} />,
  },
  {
    title: "Plan",
    width: "1fr",
    cell: ({ skipped }) => (skipped ? <span className="muted">Keeps its run</span> : "New run"),
  },
];

/** Starts a backfill, after a dry run that lists its dates. */
export function BackfillDialog({ dag }: { dag: DagDetail }): ReactNode {
  const { timezone } = dag;
  const [from, setFrom] = useState(() => `${wallClockIn(Date.now() - WEEK_MS, timezone).slice(0, 10)}T00:00`);
  const [to, setTo] = useState(() => `${wallClockIn(Date.now(), timezone).slice(0, 10)}T23:59`);
  const [rerun, setRerun] = useState(false);
  const params = useParamsForm(dag);
  // The server reads a time without an offset in the DAG's zone.
  const input = { dagId: dag.dagId, from: `${from}:00`, to: `${to}:00`, rerun };
  const complete = from !== "" && to !== "";
  const preview = useApi("startBackfill", { ...input, dryRun: true }, { enabled: complete, gcTime: 0 });
  const count = preview.data?.dates.filter(({ skipped }) => !skipped).length;
  const submit = async (form: FormData): Promise<Outcome> => {
    const concurrency = Number(textOf(form, "concurrency")) || undefined;
    const { backfill } = await params.send((params) => call("startBackfill", { ...input, concurrency, params }));
    return { message: `Queued ${plural(backfill?.total ?? 0, "run")}`, href: dagUrl(dag.dagId, { view: "backfills" }) };
  };
  const time = { type: "datetime-local", max: "9999-12-31T23:59", required: true, hint: `${timezone}, the DAG's zone` };
  return (
    <FormDialog
      title={`Backfill ${dag.dagId}`}
      verb={count ? `Start ${plural(count, "run")}` : "Start"}
      disabled={!count}
      submit={submit}
    >
      {(errors) => (
        <>
          <div className="field-row">
            <InputField label="From" {...time} value={from} onChange={(event) => setFrom(event.target.value)} />
            <InputField label="To" {...time} value={to} onChange={(event) => setTo(event.target.value)} />
          </div>
          <CheckField
            label="Also run the dates that already succeeded"
            checked={rerun}
            onChange={(event) => setRerun(event.target.checked)}
          />
          <div className="dialog-table">
            {complete && (
              <Loaded query={preview}>
                {({ dates }) => (
                  <Table
                    label="Dates"
                    columns={dateColumns(timezone)}
                    rows={dates}
                    rowKey={(date) => date.logicalDate}
                    rowHeight={32}
                    empty={<p className="muted padded">The schedule has no tick in this period.</p>}
                  />
                )}
              </Loaded>
            )}
          </div>
          <InputField
            label="Runs at once"
            name="concurrency"
            type="number"
            min={1}
            placeholder="Default"
            error={errors.get("concurrency")}
          />
          {dag.params && (
            <fieldset className="stack">
              <legend>Params</legend>
              {params.render(errors)}
            </fieldset>
          )}
        </>
      )}
    </FormDialog>
  );
}

const unfinished = ({ counts }: Backfill): number => (counts.queued ?? 0) + (counts.running ?? 0);
const runsUrl = ({ dagId, backfillId }: Backfill): string => dagUrl(dagId, { view: "runs", backfill: backfillId });

function CancelButton({ backfill }: { backfill: Backfill }): ReactNode {
  if (!useMayOperate(backfill.dagId) || backfill.done) return null;
  const submit = (): Promise<string> =>
    call("cancelBackfill", { backfillId: backfill.backfillId }).then(() => "Cancelled the backfill");
  const dialog = (
    <FormDialog title="Cancel this backfill?" verb="Cancel the backfill" danger submit={submit}>
      <p>This cancels {plural(unfinished(backfill), "unfinished run")}.</p>
    </FormDialog>
  );
  return (
    <Button className="compact" onClick={() => openDialog(dialog)}>
      Cancel
    </Button>
  );
}

const backfillColumns = (timezone: string): Column<Backfill>[] => [
  {
    title: "State",
    width: 96,
    optional: true,
    cell: ({ done, counts }) => <StateBadge state={done ? (leadingState(counts) ?? "cancelled") : "running"} />,
  },
  {
    title: `Period (${timezone})`,
    width: "4fr",
    cell: (backfill) => (
      <Link className="link clip" href={runsUrl(backfill)}>
        <Time at={backfill.from} timezone={timezone} minutes /> to <Time at={backfill.to} timezone={timezone} minutes />
      </Link>
    ),
  },
  {
    title: "Succeeded",
    width: "1.6fr",
    cell: ({ counts, total }) => (
      <>
        <span className="number">
          {formatNumber(counts.success ?? 0)}/{formatNumber(total)}
        </span>
        <StateBar counts={counts} />
      </>
    ),
  },
  { title: "Runs", width: "2.2fr", optional: true, cell: ({ counts }) => <Clipped text={describeCounts(counts)} /> },
  {
    title: "Error",
    width: "1fr",
    optional: true,
    cell: ({ error }) => <Clipped className="field-error" text={error} />,
  },
  { title: "At once", width: 50, optional: true, cell: ({ concurrency }) => concurrency },
  { title: "Started", width: 70, optional: true, cell: ({ createdAt }) => <RelativeTime at={createdAt} /> },
  { title: "Actions", width: 70, actions: true, cell: (backfill) => <CancelButton backfill={backfill} /> },
];

/** A DAG's backfills and their progress. */
export function Backfills({ dag: { dagId, timezone } }: { dag: DagDetail }): ReactNode {
  const backfills = usePages("listBackfills", { dagId });
  const empty = (
    <Empty icon={CalendarRange} title="No backfills">
      A backfill runs the DAG for each tick of a past period.
    </Empty>
  );
  return (
    <Loaded query={backfills}>
      {(rows) => (
        <Table
          label="Backfills"
          columns={backfillColumns(timezone)}
          rows={rows}
          rowKey={(row) => row.backfillId}
          href={runsUrl}
          onEnd={backfills.more}
          empty={empty}
        />
      )}
    </Loaded>
  );
}
