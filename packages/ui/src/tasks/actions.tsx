import type { Instance, MapIndex, Run, TaskDefinition, TaskState } from "@taskflow/server/api/types";
import { parseExactJson } from "@taskflow/server/client/transport";
import { Flag, RotateCcw, UserCheck } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useApi, useMayOperate } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button, Segments } from "../components/controls.js";
import { FormDialog, openDialog, type Outcome } from "../components/dialog.js";
import { CheckField, InputField } from "../components/field.js";
import { RunLink } from "../components/links.js";
import { useSchemaForm } from "../forms/schema-form.js";
import { plural } from "../lib/format.js";
import { hereWith } from "../lib/location.js";
import { STATE_LABELS } from "../lib/states.js";
import { instanceName } from "../lib/urls.js";
import { EditPreview, OriginalField } from "../runs/edit-preview.js";
import { NoteButton } from "../runs/notes.js";

/** An instance, or with an empty `mapIndex` every instance of a task. */
export interface Target {
  runId: string;
  taskId: string;
  mapIndex: MapIndex;
}

/** What the list of a mapped task's instances is limited to. */
interface Filters {
  onlyState?: TaskState | undefined;
  label?: string | undefined;
}

/** The instances that a clear or a mark applies to. */
type Chosen = Target & Filters;

function nameOf({ taskId, mapIndex, onlyState, label }: Chosen): string {
  const limits = [onlyState && STATE_LABELS[onlyState].toLowerCase(), label && `with "${label}" in the label`].filter(
    Boolean,
  );
  return instanceName(taskId, mapIndex) + (limits.length > 0 ? `, only ${limits.join(" and ")}` : "");
}

function ClearDialog({ chosen, run }: { chosen: Chosen; run: Run }): ReactNode {
  const [downstream, setDownstream] = useState(true);
  const [original, setOriginal] = useState(false);
  const input = { ...chosen, downstream, original };
  const preview = useApi("clearTask", { ...input, preview: true }, { gcTime: 0 });
  const { total, previousBuild } = preview.data ?? {};
  const submit = async (): Promise<Outcome> => ({
    message: `Cleared ${plural((await call("clearTask", input)).total, "instance")}`,
    // The panel follows the new attempt, even if a link opened it at an old one.
    href: hereWith({ attempt: undefined }),
  });
  return (
    <FormDialog
      title={`Clear ${nameOf(chosen)}`}
      verb={total ? `Clear ${plural(total, "instance")}` : "Clear"}
      disabled={(!total && !previousBuild) || preview.isError}
      submit={submit}
    >
      <p className="muted">These instances will run again. Their earlier attempts and logs are kept.</p>
      <CheckField
        label="Include downstream tasks"
        checked={downstream}
        onChange={(event) => setDownstream(event.target.checked)}
      />
      {(run.currentBuild || previousBuild || original) && <OriginalField checked={original} onChange={setOriginal} />}
      <EditPreview runId={chosen.runId} query={preview} empty="Nothing has run yet, so there is nothing to clear." />
    </FormDialog>
  );
}

const MARKS = [
  ["success", "Success"],
  ["failed", "Failed"],
  ["skipped", "Skipped"],
] as const;

/** The value of the JSON in a field, which is `undefined` while the field is empty. */
function parseResult(text: string): { result?: unknown; error?: string } {
  try {
    return text.trim() === "" ? {} : { result: parseExactJson(text) };
  } catch {
    return { error: 'This is not JSON. Put a text in quotes: "text".' };
  }
}

function MarkDialog({ chosen }: { chosen: Chosen }): ReactNode {
  const [state, setState] = useState<(typeof MARKS)[number][0]>("success");
  const [text, setText] = useState("");
  const { result, error } = parseResult(state === "success" ? text : "");
  const input = { ...chosen, state, result };
  const preview = useApi("markTask", { ...input, preview: true }, { gcTime: 0, keep: true });
  const marked = preview.error ? undefined : preview.data?.marked;
  const submit = async (): Promise<string> =>
    `Marked ${plural((await call("markTask", input)).marked ?? 0, "instance")} as ${state}`;
  return (
    <FormDialog
      title={`Mark ${nameOf(chosen)}`}
      verb={marked && marked > 1 ? `Mark ${plural(marked, "instance")} as ${state}` : `Mark as ${state}`}
      disabled={!marked || preview.isPlaceholderData || error !== undefined}
      submit={submit}
    >
      <p className="muted">
        This sets the state without running any code, and stops an attempt that is running. An instance that has the
        state already is left alone.
      </p>
      <Segments label="State" value={state} options={MARKS} onChange={setState} />
      {state === "success" && (
        <InputField
          label="Result"
          hint="JSON. Needed if a task that reads it cannot take undefined."
          error={error}
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
      )}
      <EditPreview runId={chosen.runId} query={preview} empty="Nothing that is chosen is in another state." />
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
  attempt,
  form,
}: {
  place: Target;
  prompt: string;
  /** The attempt that asks `prompt`. No later one takes the answer. */
  attempt: number;
  form: TaskDefinition["form"];
}): ReactNode {
  const [answer, setAnswer] = useState<"approve" | "reject">("approve");
  const approved = answer === "approve";
  const values = useSchemaForm("values", form);
  const submit = async (): Promise<string> => {
    const send = (values?: unknown): Promise<unknown> => call("approveTask", { ...place, attempt, approved, values });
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

/** What an operator can do with an instance or, without `instance`, with a mapped task's that pass `filters`. */
export function TaskActions({
  place,
  task,
  instance,
  filters,
}: {
  place: Target;
  task: TaskDefinition;
  instance?: Instance;
  filters?: Filters | undefined;
}): ReactNode {
  const run = useApi("getRun", { runId: place.runId, tasks: false }).data;
  if (!useMayOperate(run?.dagId) || !run) return null;
  const chosen = { ...place, ...filters };
  const prompt =
    instance?.state === "waiting" && instance.reason?.type === "approval" ? String(instance.reason.prompt) : undefined;
  return (
    <div className="row push">
      {prompt !== undefined && (
        <Button
          className="compact primary"
          icon={UserCheck}
          onClick={() =>
            openDialog(<ApprovalDialog place={place} prompt={prompt} attempt={instance!.attempts} form={task.form} />)
          }
        >
          Answer
        </Button>
      )}
      <Button
        className="compact"
        icon={RotateCcw}
        onClick={() => openDialog(<ClearDialog chosen={chosen} run={run} />)}
      >
        Clear
      </Button>
      <NoteButton place={place} compact />
      <Button className="compact" icon={Flag} onClick={() => openDialog(<MarkDialog chosen={chosen} />)}>
        Mark
      </Button>
    </div>
  );
}
