import type { Instance, MapIndex, TaskDefinition } from "@taskflow/server/api/types";
import { Flag, RotateCcw, UserCheck } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useApi, useMayOperate } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button, Segments } from "../components/controls.js";
import { FormDialog, openDialog, type Outcome } from "../components/dialog.js";
import { Loaded } from "../components/feedback.js";
import { CheckField } from "../components/field.js";
import { RunLink } from "../components/links.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { useSchemaForm } from "../forms/schema-form.js";
import { formatNumber, plural } from "../lib/format.js";
import { hereWith } from "../lib/location.js";
import { instanceName } from "../lib/urls.js";
import { NoteButton } from "../runs/notes.js";

/** An instance, or with an empty `mapIndex` every instance of a task. */
export interface Target {
  runId: string;
  taskId: string;
  mapIndex: MapIndex;
}

const AFFECTED: Column<string>[] = [{ title: "Instance", width: "1fr", cell: (name) => <Clipped text={name} /> }];

function ClearDialog({ place, all }: { place: Target; all: boolean }): ReactNode {
  const [downstream, setDownstream] = useState(true);
  const input = { ...place, downstream };
  const preview = useApi("clearTask", { ...input, preview: true }, { gcTime: 0 });
  const total = preview.data?.total;
  const submit = async (): Promise<Outcome> => ({
    message: `Cleared ${plural((await call("clearTask", input)).total, "instance")}`,
    // The panel follows the new attempt, even if a link opened it at an old one.
    href: hereWith({ attempt: undefined }),
  });
  return (
    <FormDialog
      title={`Clear ${instanceName(place.taskId, place.mapIndex)}`}
      verb={total ? `Clear ${plural(total, "instance")}` : "Clear"}
      disabled={!total}
      submit={submit}
    >
      <p className="muted">
        These instances will run again. Their earlier attempts and logs are kept.
        {all && " To run only those that failed, resume the run."}
      </p>
      <CheckField
        label="Include downstream tasks"
        checked={downstream}
        onChange={(event) => setDownstream(event.target.checked)}
      />
      <div className="dialog-table">
        <Loaded query={preview}>
          {({ affected }) => (
            <Table
              label="Preview"
              columns={AFFECTED}
              rows={affected.map(({ taskId, mapIndex }) => instanceName(taskId, mapIndex))}
              rowKey={(name) => name}
              rowHeight={32}
              empty={<p className="muted padded">Nothing has run yet, so there is nothing to clear.</p>}
            />
          )}
        </Loaded>
      </div>
      {preview.data && preview.data.total > preview.data.affected.length && (
        <p className="muted">And {formatNumber(preview.data.total - preview.data.affected.length)} more.</p>
      )}
    </FormDialog>
  );
}

const MARKS = [
  ["success", "Success"],
  ["failed", "Failed"],
  ["skipped", "Skipped"],
] as const;

function MarkDialog({ place, all }: { place: Target; all: boolean }): ReactNode {
  const [state, setState] = useState<(typeof MARKS)[number][0]>("success");
  const submit = async (): Promise<string> => {
    await call("markTask", { ...place, state });
    return `Marked as ${state}`;
  };
  return (
    <FormDialog title={`Mark ${instanceName(place.taskId, place.mapIndex)}`} verb={`Mark as ${state}`} submit={submit}>
      <p className="muted">
        This sets the state of {all ? "every instance of the task" : "the instance"} without running its code, and stops
        an attempt that is running.
      </p>
      <Segments label="State" value={state} options={MARKS} onChange={setState} />
    </FormDialog>
  );
}

const ANSWERS = [
  ["approve", "Approve"],
  ["reject", "Reject"],
] as const;

/** Approves or rejects a waiting approval. */
export function ApprovalDialog({
  place,
  prompt,
  form,
}: {
  place: Target;
  prompt: string;
  form: TaskDefinition["form"];
}): ReactNode {
  const [answer, setAnswer] = useState<"approve" | "reject">("approve");
  const approved = answer === "approve";
  const values = useSchemaForm("values", form);
  const submit = async (): Promise<string> => {
    const send = (values?: unknown): Promise<unknown> => call("approveTask", { ...place, approved, values });
    await (approved && form ? values.send(send) : send());
    return approved ? "Approved" : "Rejected";
  };
  return (
    <FormDialog
      title={`Answer ${instanceName(place.taskId, place.mapIndex)}`}
      verb={approved ? "Send approval" : "Send rejection"}
      danger={!approved}
      submit={submit}
    >
      {(errors) => (
        <>
          <p className="row muted nowrap">
            Run <RunLink runId={place.runId} />
          </p>
          <p className="prompt">{prompt}</p>
          <Segments label="Answer" value={answer} options={ANSWERS} onChange={setAnswer} />
          {approved && form && values.render(errors)}
        </>
      )}
    </FormDialog>
  );
}

/** What an operator can do with an instance or, without `instance`, with all of a mapped task's. */
export function TaskActions({
  place,
  task,
  instance,
}: {
  place: Target;
  task: TaskDefinition;
  instance?: Instance;
}): ReactNode {
  if (!useMayOperate(useApi("getRun", { runId: place.runId, tasks: false }).data?.dagId)) return null;
  const prompt =
    instance?.state === "waiting" && instance.reason?.type === "approval" ? String(instance.reason.prompt) : undefined;
  return (
    <div className="row push">
      {prompt !== undefined && (
        <Button
          className="compact primary"
          icon={UserCheck}
          onClick={() => openDialog(<ApprovalDialog place={place} prompt={prompt} form={task.form} />)}
        >
          Answer
        </Button>
      )}
      <Button
        className="compact"
        icon={RotateCcw}
        onClick={() => openDialog(<ClearDialog place={place} all={!instance} />)}
      >
        Clear
      </Button>
      <NoteButton place={place} compact />
      <Button className="compact" icon={Flag} onClick={() => openDialog(<MarkDialog place={place} all={!instance} />)}>
        Mark
      </Button>
    </div>
  );
}
