import type { Backfill, BackfillStarted, DagDetail } from "@taskflow/server/api/types";
import { CalendarRange } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useApi, usePages } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button } from "../components/controls.js";
import { FormDialog, openDialog, textOf, type Outcome } from "../components/dialog.js";
import { isRefusal, Loaded } from "../components/feedback.js";
import { CheckField } from "../components/field.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Time } from "../components/time.js";
import { useIdempotencyKeys } from "../forms/idempotency.js";
import { plural } from "../lib/format.js";
import { dagUrl } from "../lib/urls.js";
import { useParamsForm } from "./params-form.js";
import { ConcurrencyField, Periods, usePeriod } from "./period.js";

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
  const period = usePeriod(timezone);
  const [rerun, setRerun] = useState(false);
  const params = useParamsForm(dag);
  const input = { dagId: dag.dagId, from: period.from, to: period.to, rerun };
  const { complete } = period;
  const preview = useApi("startBackfill", { ...input, dryRun: true }, { enabled: complete, gcTime: 0 });
  const count = preview.data?.dates.filter(({ skipped }) => !skipped).length;
  const keyFor = useIdempotencyKeys();
  const submit = async (form: FormData): Promise<Outcome> => {
    const concurrency = Number(textOf(form, "concurrency")) || undefined;
    const { backfill } = await params.send((params) => {
      const request = { ...input, concurrency, params };
      return call("startBackfill", { ...request, idempotencyKey: keyFor(request) });
    });
    return { message: `Queued ${plural(backfill?.total ?? 0, "run")}`, href: dagUrl(dag.dagId, { view: "backfills" }) };
  };
  return (
    <FormDialog
      title={`Backfill ${dag.dagId}`}
      verb={count ? `Start ${plural(count, "run")}` : "Start"}
      disabled={!count || isRefusal(preview.error)}
      submit={submit}
    >
      {(errors) => (
        <>
          {period.fields}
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
          <ConcurrencyField errors={errors} />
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

function CancelPreview({ backfill }: { backfill: Backfill }): ReactNode {
  const { counts } = useApi("getBackfill", { backfillId: backfill.backfillId }, { gcTime: 0 }).data ?? backfill;
  return `This cancels ${plural((counts.queued ?? 0) + (counts.running ?? 0), "unfinished run")}.`;
}

const runsUrl = ({ dagId, backfillId }: Backfill): string => dagUrl(dagId, { view: "runs", backfill: backfillId });

function RetryButton({ backfill: { backfillId, counts } }: { backfill: Backfill }): ReactNode {
  if (!counts.failed) return null;
  const submit = async (): Promise<string> => {
    const { backfill } = await call("retryBackfill", { backfillId });
    return backfill ? `Queued ${plural(backfill.total, "run")}` : "Every date has succeeded since, or is under way";
  };
  const dialog = (
    <FormDialog title="Run the failed dates again?" verb="Run failed dates" submit={submit}>
      <p>Each date of this period that has not succeeded gets a new run, with the params of this backfill.</p>
    </FormDialog>
  );
  return (
    <Button className="compact" title="Run the failed dates again" onClick={() => openDialog(dialog)}>
      Retry
    </Button>
  );
}

const COLUMNS: Column<Backfill>[] = [
  {
    title: "Error",
    width: "1fr",
    optional: true,
    cell: ({ error }) => <Clipped className="field-error" text={error} />,
  },
  { title: "At once", width: 50, optional: true, cell: ({ concurrency }) => concurrency },
];

export function Backfills({ dag: { dagId, timezone } }: { dag: DagDetail }): ReactNode {
  return (
    <Periods<Backfill>
      noun="backfill"
      label="Backfills"
      icon={CalendarRange}
      hint="A backfill runs the DAG for each tick of a past period."
      timezone={timezone}
      pages={usePages("listBackfills", { dagId })}
      rowKey={(row) => row.backfillId}
      href={runsUrl}
      columns={COLUMNS}
      cancel={{
        send: ({ backfillId }) => call("cancelBackfill", { backfillId }),
        effect: (backfill) => <CancelPreview backfill={backfill} />,
      }}
      afterwards={(backfill) => <RetryButton backfill={backfill} />}
    />
  );
}
