import type { Run } from "@taskflow/server/api/types";
import { Ban, Play, StepForward, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useApi, useMayOperate } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button, IconButton } from "../components/controls.js";
import { FormDialog, openDialog } from "../components/dialog.js";
import { Notice } from "../components/feedback.js";
import { openTrigger } from "../dags/trigger.js";
import { formatNumber } from "../lib/format.js";
import { dagUrl } from "../lib/urls.js";
import { EditPreview, OriginalField } from "./edit-preview.js";
import { NoteButton } from "./notes.js";

function DeleteDialog({ run: { runId, dagId } }: { run: Run }): ReactNode {
  return (
    <FormDialog
      title={`Delete this run of ${dagId}?`}
      verb="Delete the run"
      danger
      submit={() => call("deleteRun", { runId }).then(() => ({ message: "Deleted the run", href: dagUrl(dagId) }))}
    >
      <p>Its logs, results and notes go with it. This cannot be undone.</p>
    </FormDialog>
  );
}

function CancelDialog({ run: { runId, dagId } }: { run: Run }): ReactNode {
  return (
    <FormDialog
      title={`Cancel this run of ${dagId}?`}
      verb="Cancel the run"
      danger
      submit={() => call("cancelRun", { runId }).then(() => "Cancelling the run")}
    >
      <p>Running tasks are stopped, and no others start except teardowns. You can resume the run later.</p>
    </FormDialog>
  );
}

function ResumeDialog({ run: { runId, dagId, currentBuild, state } }: { run: Run }): ReactNode {
  const [original, setOriginal] = useState(false);
  const preview = useApi("previewResume", { runId, original }, { gcTime: 0 });
  const submit = (): Promise<string> => call("resumeRun", { runId, original }).then(() => "Resumed the run");
  return (
    <FormDialog
      title={`Resume this run of ${dagId}?`}
      verb="Resume the run"
      disabled={!preview.isSuccess}
      submit={submit}
    >
      <p>
        Whatever {state === "success" ? "is stale" : "did not succeed"} runs again, and so does whatever read it. Other
        tasks keep their results.
      </p>
      {(currentBuild || preview.data?.previousBuild || original) && (
        <OriginalField checked={original} onChange={setOriginal} />
      )}
      <EditPreview runId={runId} query={preview} empty="Nothing has failed. The run goes on with what has not run." />
      {preview.isSuccess && preview.data.marked !== undefined && (
        <Notice tone="warning">
          Marked instances among them: {formatNumber(preview.data.marked)}. Those keep their mark, and only lose their
          stale pushed values. To compute the values again, clear them instead.
        </Notice>
      )}
    </FormDialog>
  );
}

/** What an admin can do with a run. */
export function RunActions({ run }: { run: Run }): ReactNode {
  if (!useMayOperate(run.dagId)) return null;
  const note = <NoteButton place={{ runId: run.runId, taskId: null }} />;
  if (run.endedAt === null) {
    return (
      <>
        {note}{" "}
        <Button icon={Ban} disabled={run.stopping !== null} onClick={() => openDialog(<CancelDialog run={run} />)}>
          Cancel
        </Button>
      </>
    );
  }
  return (
    <>
      {note}
      <IconButton icon={Trash2} label="Delete the run" onClick={() => openDialog(<DeleteDialog run={run} />)} />
      <Button
        icon={Play}
        title="Start a new run for this logical date, from these params"
        onClick={() => openTrigger(run.dagId, run)}
      >
        Run again
      </Button>
      {(run.state !== "success" || run.stale) && (
        <Button className="primary" icon={StepForward} onClick={() => openDialog(<ResumeDialog run={run} />)}>
          Resume
        </Button>
      )}
    </>
  );
}
