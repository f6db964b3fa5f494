import type { DagDetail, Rerun, RerunPreview } from "@taskflow/server/api/types";
import { RotateCw } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useApi, usePages } from "../api/queries.js";
import { call } from "../api/session.js";
import { FormDialog, textOf, type Outcome } from "../components/dialog.js";
import { isRefusal, Loaded, Notice } from "../components/feedback.js";
import { CheckField, InputField } from "../components/field.js";
import { StateBadge } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Time } from "../components/time.js";
import { plural } from "../lib/format.js";
import { dagUrl } from "../lib/urls.js";
import { UnbuiltNotice } from "../runs/edit-preview.js";
import { ConcurrencyField, Periods, usePeriod } from "./period.js";

const SWITCHES = {
  downstream: "Also everything after them",
  onlyFailed: "Only what failed",
  original: "Keep each run's own build",
};

const previewColumns = (timezone: string): Column<RerunPreview["runs"][number]>[] => [
  {
    title: `Logical date (${timezone})`,
    width: 150,
    cell: ({ logicalDate }) => <Time at={logicalDate} timezone={timezone} />,
  },
  { title: "State", width: 96, optional: true, cell: ({ state }) => <StateBadge state={state} /> },
  {
    title: "Plan",
    width: "1fr",
    cell: ({ refusal, instances, stale }) =>
      refusal ? (
        <Clipped className="field-error" text={refusal} />
      ) : (
        <Clipped text={plural(instances, "instance") + (stale > 0 ? `, and ${stale} left stale` : "")} />
      ),
  },
];

function Preview({
  preview: { runs, moves, unbuilt },
  timezone,
}: {
  preview: RerunPreview;
  timezone: string;
}): ReactNode {
  const changes = [...new Set(moves.flatMap((move) => move.changes))];
  return (
    <>
      <div className="dialog-table">
        <Table
          label="Runs"
          columns={previewColumns(timezone)}
          rows={runs}
          rowKey={(run) => run.runId}
          rowHeight={32}
          empty={<p className="muted padded">No run in this period has anything to run again.</p>}
        />
      </div>
      {moves[0] ? (
        <Notice>
          Runs move to the current build, {moves[0].to.slice(0, 8)}. {changes.join(" ")}
        </Notice>
      ) : (
        runs.length > 0 && <p className="muted">Each run stays on the build that it has.</p>
      )}
      <UnbuiltNotice unbuilt={unbuilt} />
    </>
  );
}

/** Starts a rerun, after a preview of what it would do in each run. */
export function RerunDialog({ dag: { dagId, timezone } }: { dag: DagDetail }): ReactNode {
  const { from, to, complete, fields } = usePeriod(timezone);
  const [patterns, setPatterns] = useState("");
  const [switches, setSwitches] = useState({ downstream: true, onlyFailed: false, original: false });
  const tasks = patterns
    .split(",")
    .map((pattern) => pattern.trim())
    .filter(Boolean);
  const input = { dagId, from, to, tasks, ...switches, downstream: switches.downstream && tasks.length > 0 };
  const preview = useApi("previewRerun", input, { enabled: complete, gcTime: 0 });
  const count = preview.data?.runs.filter(({ refusal }) => refusal === null).length;
  const submit = async (form: FormData): Promise<Outcome> => {
    await call("startRerun", { ...input, concurrency: Number(textOf(form, "concurrency")) || undefined });
    return { message: "Started the rerun", href: dagUrl(dagId, { view: "reruns" }) };
  };
  return (
    <FormDialog
      title={`Rerun ${dagId}`}
      verb={count ? `Rerun ${plural(count, "run")}` : "Rerun"}
      disabled={!count || isRefusal(preview.error)}
      submit={submit}
    >
      {(errors) => (
        <>
          {fields}
          <InputField
            label="Tasks"
            placeholder="Every task"
            hint="Tasks, groups or globs such as load_*, with commas between them."
            value={patterns}
            onChange={(event) => setPatterns(event.target.value)}
          />
          {(Object.keys(SWITCHES) as (keyof typeof SWITCHES)[]).map((name) => (
            <CheckField
              key={name}
              label={SWITCHES[name]}
              checked={switches[name]}
              onChange={(event) => setSwitches({ ...switches, [name]: event.target.checked })}
            />
          ))}
          {complete && <Loaded query={preview}>{(data) => <Preview preview={data} timezone={timezone} />}</Loaded>}
          <ConcurrencyField errors={errors} />
        </>
      )}
    </FormDialog>
  );
}

const runsUrl = ({ dagId, from, to }: Rerun): string => dagUrl(dagId, { view: "runs", from, to });

const COLUMNS: Column<Rerun>[] = [
  {
    title: "Tasks",
    width: "1.4fr",
    optional: true,
    cell: ({ tasks, onlyFailed }) => <Clipped text={(tasks.join(", ") || "All") + (onlyFailed ? ", if failed" : "")} />,
  },
  { title: "Stale runs", width: 80, optional: true, cell: ({ stale }) => stale || null },
  {
    title: "Refused",
    width: "1fr",
    optional: true,
    cell: ({ problems }) => <Clipped className="field-error" text={problems.find((run) => run.refusal)?.refusal} />,
  },
];

export function Reruns({ dag: { dagId, timezone } }: { dag: DagDetail }): ReactNode {
  return (
    <Periods<Rerun>
      noun="rerun"
      label="Reruns"
      icon={RotateCw}
      hint="A rerun runs tasks again in the runs of a past period."
      timezone={timezone}
      pages={usePages("listReruns", { dagId })}
      rowKey={(row) => row.rerunId}
      href={runsUrl}
      columns={COLUMNS}
      cancel={{
        send: ({ rerunId }) => call("cancelRerun", { dagId, rerunId }),
        effect: () => "The runs that are under way are cancelled. Those that still wait stay as they are.",
      }}
    />
  );
}
