import type { DagDetail } from "@taskflow/server/api/types";
import { stringifyExactJson } from "@taskflow/server/client/transport";
import { useState, type ReactNode } from "react";
import { call } from "../api/session.js";
import { FormDialog, openDialog, textOf, type Outcome } from "../components/dialog.js";
import { InputField } from "../components/field.js";
import { toast } from "../components/toast.js";
import { parseWallClock, zoneName } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { runUrl } from "../lib/urls.js";
import { fetchDag, useParamsForm } from "./params-form.js";

function TriggerDialog({ dag, given }: { dag: DagDetail; given: unknown }): ReactNode {
  const params = useParamsForm(dag, given);
  // After a lost answer, sending the same input again must not start a second run, and other input must start its own.
  const [keys] = useState(() => new Map<string, string>());
  const submit = async (form: FormData): Promise<Outcome> => {
    const date = textOf(form, "logicalDate");
    const logicalDate = date ? parseWallClock(date, zone.get()) : undefined;
    const run = await params.send((params) => {
      const input = { dagId: dag.dagId, params, logicalDate };
      const text = stringifyExactJson(input);
      if (!keys.has(text)) keys.set(text, `web-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`);
      return call("triggerRun", { ...input, idempotencyKey: keys.get(text) });
    });
    return { message: `Started a run of ${dag.dagId}`, href: runUrl(run.runId) };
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
                max="9999-12-31T23:59"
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
  fetchDag(dagId).then(
    (dag) => openDialog(<TriggerDialog dag={dag} given={given} />),
    (error: Error) => toast(error.message, "bad"),
  );
}
