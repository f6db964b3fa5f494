/** What the dialogs and the lists of backfills and reruns share. */
import type { Backfill } from "@taskflow/server/api/types";
import type { LucideIcon } from "lucide-react";
import { useState, type ComponentProps, type ReactNode } from "react";
import { Link } from "wouter";
import { useMayOperate } from "../api/queries.js";
import { Button } from "../components/controls.js";
import { FormDialog, openDialog, type FieldErrors } from "../components/dialog.js";
import { Empty, Loaded } from "../components/feedback.js";
import { InputField } from "../components/field.js";
import { StateBadge, StateBar } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { RelativeTime, Time } from "../components/time.js";
import { formatNumber, wallClockIn } from "../lib/format.js";
import { describeCounts, leadingState } from "../lib/states.js";
import { runUrl } from "../lib/urls.js";

const WEEK_MS = 7 * 86_400_000;

/** The fields for a period, at first the last week. Its ends have no offset, so the server reads them in the DAG's zone. */
export function usePeriod(timezone: string): { from: string; to: string; complete: boolean; fields: ReactNode } {
  const [from, setFrom] = useState(() => `${wallClockIn(Date.now() - WEEK_MS, timezone).slice(0, 10)}T00:00`);
  const [to, setTo] = useState(() => `${wallClockIn(Date.now(), timezone).slice(0, 10)}T23:59`);
  const time = { type: "datetime-local", max: "9999-12-31T23:59", required: true, hint: `${timezone}, the DAG's zone` };
  const fields = (
    <div className="field-row">
      <InputField label="From" {...time} value={from} onChange={(event) => setFrom(event.target.value)} />
      <InputField label="To" {...time} value={to} onChange={(event) => setTo(event.target.value)} />
    </div>
  );
  return { from: `${from}:00`, to: `${to}:00`, complete: from !== "" && to !== "", fields };
}

export function ConcurrencyField({ errors }: { errors: FieldErrors }): ReactNode {
  return (
    <InputField
      label="Runs at once"
      name="concurrency"
      type="number"
      min={1}
      placeholder="Default"
      error={errors.get("concurrency")}
    />
  );
}

type Progress = Pick<Backfill, "from" | "to" | "done" | "total" | "counts" | "heldBy" | "dagId" | "createdAt">;

function progressColumns<Row extends Progress>(timezone: string, href: (row: Row) => string): Column<Row>[] {
  return [
    {
      title: "State",
      width: 96,
      optional: true,
      cell: ({ done, counts }) => <StateBadge state={done ? (leadingState(counts) ?? "cancelled") : "running"} />,
    },
    {
      title: `Period (${timezone})`,
      width: "4fr",
      cell: (row) => (
        <Link className="link clip" href={href(row)}>
          <Time at={row.from} timezone={timezone} minutes /> to <Time at={row.to} timezone={timezone} minutes />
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
    {
      title: "Runs",
      width: "2.2fr",
      optional: true,
      cell: ({ counts, heldBy: [first] }) =>
        first ? (
          <Link
            className="link clip"
            href={runUrl(first.runId)}
            title={`${describeCounts(counts)}. dependsOnPast waits for a repair of this run.`}
          >
            Held by {wallClockIn(Date.parse(first.logicalDate), timezone).slice(0, 16).replace("T", " ")}
          </Link>
        ) : (
          <Clipped text={describeCounts(counts)} />
        ),
    },
  ];
}

interface PeriodsProps<Row> {
  /** "backfill" or "rerun". */
  noun: string;
  label: string;
  icon: LucideIcon;
  /** Says what one is, while there is none. */
  hint: string;
  timezone: string;
  pages: ComponentProps<typeof Loaded<Row[]>>["query"] & { more: (() => void) | undefined };
  rowKey(row: Row): string;
  href(row: Row): string;
  /** They follow those of the progress. */
  columns: Column<Row>[];
  cancel: { send(row: Row): Promise<unknown>; effect(row: Row): ReactNode };
  /** The action of one that is done. */
  afterwards?(row: Row): ReactNode;
}

function Action<Row extends Progress>({ row, noun, cancel, afterwards }: PeriodsProps<Row> & { row: Row }): ReactNode {
  if (!useMayOperate(row.dagId)) return null;
  if (row.done) return afterwards?.(row);
  const submit = (): Promise<string> => cancel.send(row).then(() => `Cancelled the ${noun}`);
  const dialog = (
    <FormDialog title={`Cancel this ${noun}?`} verb={`Cancel the ${noun}`} danger submit={submit}>
      <p>{cancel.effect(row)}</p>
    </FormDialog>
  );
  return (
    <Button className="compact" onClick={() => openDialog(dialog)}>
      Cancel
    </Button>
  );
}

/** A DAG's backfills or reruns, and their progress. */
export function Periods<Row extends Progress>(props: PeriodsProps<Row>): ReactNode {
  const { label, pages, href } = props;
  const columns: Column<Row>[] = [
    ...progressColumns(props.timezone, href),
    ...props.columns,
    { title: "Started", width: 70, optional: true, cell: ({ createdAt }) => <RelativeTime at={createdAt} /> },
    { title: "Actions", width: 70, actions: true, cell: (row) => <Action {...props} row={row} /> },
  ];
  const empty = (
    <Empty icon={props.icon} title={`No ${props.noun}s`}>
      {props.hint}
    </Empty>
  );
  return (
    <Loaded query={pages}>
      {(rows) => (
        <Table
          label={label}
          columns={columns}
          rows={rows}
          rowKey={props.rowKey}
          href={href}
          onEnd={pages.more}
          empty={empty}
        />
      )}
    </Loaded>
  );
}
