import type { DagDetail } from "@taskflow/server/api/types";
import { useState, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { apiQuery, queryClient } from "../api/queries.js";
import { call } from "../api/session.js";
import { FormDialog, openDialog, textOf } from "../components/dialog.js";
import { InputField } from "../components/field.js";
import { toast } from "../components/toast.js";
import { useSchemaForm } from "../forms/schema-form.js";
import { parseWallClock, zoneName } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { runUrl } from "../lib/urls.js";

function TriggerDialog({ dag, given }: { dag: DagDetail; given: unknown }): ReactNode {
  const params = useSchemaForm("params", dag.params, given);
  // Sending the form again after a lost answer must not start a second run.
  const [idempotencyKey] = useState(() => `web-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`);
  const submit = async (form: FormData): Promise<string> => {
    const date = textOf(form, "logicalDate");
    const logicalDate = date ? parseWallClock(date, zone.get()) : undefined;
    const run = await call("triggerRun", { dagId: dag.dagId, params: params.read(), logicalDate, idempotencyKey });
    navigate(runUrl(run.runId));
    return `Started a run of ${dag.dagId}`;
  };
  return (
    <FormDialog title={`Trigger ${dag.dagId}`} verb="Start the run" submit={submit}>
      {(errors) => (
        <>
          {dag.params ? params.render(errors) : <p className="muted">This DAG declares no params.</p>}
          <details open={!dag.params && given !== undefined}>
            <summary className="muted">More options</summary>
            <div className="stack more-options">
              <InputField
                label="Logical date"
                name="logicalDate"
                type="datetime-local"
                hint={`${zoneName(zone.get())}. Default: now.`}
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

/** Opens the form that starts a run, filled with `given` if there is that, and otherwise with the defaults. */
export function openTrigger(dagId: string, given?: unknown): void {
  queryClient.fetchQuery(apiQuery("getDag", { dagId })).then(
    (dag) => openDialog(<TriggerDialog dag={dag} given={given} />),
    (error: Error) => toast(error.message, "bad"),
  );
}
