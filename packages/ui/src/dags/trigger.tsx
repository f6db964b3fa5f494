import type { DagDetail, Run } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { call } from "../api/session.js";
import { FormDialog, openDialog, textOf, type Outcome } from "../components/dialog.js";
import { InputField } from "../components/field.js";
import { toast } from "../components/toast.js";
import { useIdempotencyKeys } from "../forms/idempotency.js";
import { parseWallClock, wallClock, zoneName } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { runUrl } from "../lib/urls.js";
import { fetchDag, useParamsForm } from "./params-form.js";

function TriggerDialog({ dag, again }: { dag: DagDetail; again: Run | undefined }): ReactNode {
  const given = again?.givenParams ?? again?.params;
  const dateOfRun = again && wallClock(again.logicalDate, zone.get()).slice(0, 19);
  const params = useParamsForm(dag, given);
  const keyFor = useIdempotencyKeys();
  const submit = async (form: FormData): Promise<Outcome> => {
    const date = textOf(form, "logicalDate");
    const logicalDate = date ? parseWallClock(date, zone.get()) : undefined;
    const run = await params.send((params) => {
      const input = { dagId: dag.dagId, params, logicalDate, again: again?.runId };
      return call("triggerRun", { ...input, idempotencyKey: keyFor(input) });
    });
    return { message: `Started a run of ${dag.dagId}`, href: runUrl(run.runId) };
  };
  return (
    <FormDialog title={`Trigger ${dag.dagId}`} verb="Start the run" submit={submit}>
      {(errors) => (
        <>
          {again && (
            <p>
              The new run is for {dateOfRun} ({zoneName(zone.get())}), unless you choose another logical date.
            </p>
          )}
          {dag.params ? params.render(errors) : <p className="muted">This DAG declares no params.</p>}
          <details open={!dag.params && given !== undefined}>
            <summary className="muted">More options</summary>
            <div className="stack more-options">
              <InputField
                label="Logical date"
                name="logicalDate"
                type="datetime-local"
                max="9999-12-31T23:59"
                hint={`${zoneName(zone.get())}. Default: ${dateOfRun ?? "now"}.`}
                error={errors.get("logicalDate")}
              />
              {!dag.params && params.render(errors)}
            </div>
          </details>
        </>
      )}
    </FormDialog>
  );
}

/** Opens the form that starts a run, with the logical date and the entered params of `again`, or else with the defaults. */
export function openTrigger(dagId: string, again?: Run): void {
  fetchDag(dagId).then(
    (dag) => openDialog(<TriggerDialog dag={dag} again={again} />),
    (error: Error) => toast(error.message, "bad"),
  );
}
