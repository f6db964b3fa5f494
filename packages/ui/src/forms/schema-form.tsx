import type { FieldIssue } from "@taskflow/server/api/types";
import { TaskflowApiError } from "@taskflow/server/client/transport";
import { useState, type ReactNode } from "react";
import { Segments } from "../components/controls.js";
import type { FieldErrors } from "../components/dialog.js";
import { zone } from "../lib/preferences.js";
import { Control, Controls } from "./controls.js";
import { dateIssues } from "./dates.js";
import { describeForm, type Drafts, type Schema } from "./fields.js";
import { maskedIssues, maskSecrets, unmaskSecrets } from "./masked.js";
import { readForm } from "./read.js";

/** The fields for a schema, and a way to send what they hold. */
export interface SchemaForm {
  render: (errors: FieldErrors) => ReactNode;
  /** Calls `act` with the form's value. What the form or the server finds wrong with it is thrown, in plain words. */
  send: <Result>(act: (value: unknown) => Promise<Result>) => Promise<Result>;
}

const MODES = [
  ["form", "Form"],
  ["json", "JSON"],
] as const;

function refusal(name: string, issues: readonly FieldIssue[]): TaskflowApiError {
  const lines = issues.map(({ field, message }) => `${field.replace(`${name}.`, "")}: ${message}`);
  return new TaskflowApiError(400, lines.join("\n"), issues);
}

/** A form made from a JSON Schema, which can also be edited as JSON. `name` starts the names of its fields. */
export function useSchemaForm(name: string, schema: Schema | null | undefined, initial?: unknown): SchemaForm {
  const [given, setGiven] = useState(initial);
  const [drafts, setDrafts] = useState<Drafts>(new Map());
  const [asJson, setAsJson] = useState(false);
  const [problem, setProblem] = useState<string>();
  const structured = describeForm(schema ?? {}, name, given);
  const field = asJson ? describeForm({}, name, maskSecrets(structured, given)) : structured;

  const read = (): ReturnType<typeof readForm> => {
    const { value, issues } = readForm(field, drafts, zone.get());
    return { value: asJson ? unmaskSecrets(structured, value, given) : value, issues };
  };
  const switchTo = (mode: "form" | "json"): void => {
    const { value, issues } = read();
    // An empty field loses nothing by being left out, but a wrong one would lose what was typed.
    const wrong = issues.filter((issue) => drafts.get(issue.field));
    setProblem(wrong.length > 0 ? refusal(name, wrong).message : undefined);
    if (wrong.length > 0) return;
    setGiven(value);
    setDrafts(new Map());
    setAsJson(mode === "json");
  };
  const edit = (path: string, text: string | undefined): void => {
    const next = new Map(drafts);
    if (text === undefined) next.delete(path);
    else next.set(path, text);
    setDrafts(next);
  };
  return {
    render(errors) {
      const Fields = field.kind === "object" ? Controls : Control;
      return (
        <>
          <Fields field={field} drafts={drafts} errors={errors} edit={edit} />
          {(asJson || structured.kind === "object") && (
            <div className="row">
              <Segments label="Edit as" value={asJson ? "json" : "form"} options={MODES} onChange={switchTo} />
              <span className="field-error">{problem}</span>
            </div>
          )}
        </>
      );
    },
    async send(act) {
      const { value, issues } = read();
      issues.push(...maskedIssues(value, initial, name), ...dateIssues(value, schema ?? {}, name));
      if (issues.length > 0) throw refusal(name, issues);
      return act(value).catch((error: unknown) => {
        const aboutForm = error instanceof TaskflowApiError && error.issues[0]?.field.startsWith(name);
        throw aboutForm ? refusal(name, error.issues) : error;
      });
    },
  };
}
