import type { Input, Output } from "@taskflow/server/api/types";
import { Ban, StepForward } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button } from "../components/controls.js";
import { FormDialog, openDialog } from "../components/dialog.js";
import { isRefusal, Loaded, Notice } from "../components/feedback.js";
import { StateBadge } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { Time } from "../components/time.js";
import { formatNumber, plural } from "../lib/format.js";
import { BuildChanges, OriginalField, UnbuiltNotice } from "./edit-preview.js";

/** Some runs: those with these ids, or all that pass a filter. */
export type Batch = Input<"cancelRuns">;

const COMMANDS = {
  cancelRuns: {
    verb: "Cancel",
    done: "Cancelled",
    icon: Ban,
    effect: "Those of the chosen runs that are queued or running are cancelled. Their teardowns still run.",
  },
  resumeRuns: {
    verb: "Resume",
    done: "Resumed",
    icon: StepForward,
    effect: "In those of the chosen runs that failed or were cancelled, whatever did not succeed runs again.",
  },
};
type Command = keyof typeof COMMANDS;

const RUNS: Column<Output<"cancelRuns">["runs"][number]>[] = [
  { title: "DAG", width: "1fr", cell: ({ dagId }) => <Clipped text={dagId} /> },
  { title: "Logical date", width: 142, cell: ({ logicalDate }) => <Time at={logicalDate} /> },
  { title: "State", width: 96, optional: true, cell: ({ state }) => <StateBadge state={state} /> },
];

interface Props {
  batch: Batch;
  onDone: () => void;
}

function BatchDialog({ command, batch, onDone }: Props & { command: Command }): ReactNode {
  const { verb, done, effect } = COMMANDS[command];
  const [original, setOriginal] = useState(false);
  const chosen = { ...batch, ...(original && { original }) };
  const preview = useApi(command, { ...chosen, preview: true }, { gcTime: 0 });
  const total = preview.data?.total;
  const unlisted = (total ?? 0) - (preview.data?.runs.length ?? 0);
  const refusal = preview.data?.refused[0];
  const submit = async (): Promise<string> => {
    // Only the runs that were shown, and of those only the ones that still pass the filter.
    const input = { ...chosen, runIds: preview.data!.runIds };
    const { total, refused } = await call(command, input);
    onDone();
    const left = refused.length > 0 ? `, and left ${formatNumber(refused.length)} alone. ${refused[0]!.message}` : "";
    return `${done} ${plural(total, "run")}${left}`;
  };
  return (
    <FormDialog
      title={`${verb} several runs`}
      verb={total ? `${verb} ${plural(total, "run")}` : verb}
      danger={command === "cancelRuns"}
      disabled={!total || isRefusal(preview.error)}
      submit={submit}
    >
      <p className="muted">{effect}</p>
      <div className="dialog-table">
        <Loaded query={preview}>
          {({ runs }) => (
            <Table
              label="Preview"
              columns={RUNS}
              rows={runs}
              rowKey={(run) => run.runId}
              rowHeight={32}
              empty={<p className="muted padded">None of the chosen runs is in such a state.</p>}
            />
          )}
        </Loaded>
      </div>
      {unlisted > 0 && <p className="muted">And {formatNumber(unlisted)} more.</p>}
      {preview.data?.moves.map((move) => (
        <BuildChanges
          key={move.dagId + move.previousBuild}
          {...move}
          subject={`${plural(move.runs, "run")} of ${move.dagId}`}
        />
      ))}
      <UnbuiltNotice unbuilt={preview.data?.unbuilt} />
      {refusal && (
        <Notice tone="warning">
          {plural(preview.data!.refused.length, "run")} will be left alone. {refusal.message}
        </Notice>
      )}
      {command === "resumeRuns" && <OriginalField checked={original} onChange={setOriginal} />}
    </FormDialog>
  );
}

/** The commands that apply to several runs at once. */
export function BatchActions(props: Props): ReactNode {
  return (Object.keys(COMMANDS) as Command[]).map((command) => (
    <Button
      key={command}
      icon={COMMANDS[command].icon}
      onClick={() => openDialog(<BatchDialog command={command} {...props} />)}
    >
      {COMMANDS[command].verb}
    </Button>
  ));
}
