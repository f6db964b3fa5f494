import { useState, type ChangeEvent, type ReactNode } from "react";
import { Segments } from "../components/controls.js";
import type { FieldErrors } from "../components/dialog.js";
import { CheckField, Field, InputField } from "../components/field.js";
import { zoneName } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { describeField, initialText, readField, type Drafts, type FormField, type Schema } from "./schema.js";

interface ControlProps {
  field: FormField;
  drafts: Drafts;
  errors: FieldErrors;
  edit: (path: string, text: string) => void;
}

const INPUT_TYPES = { number: "number", date: "date", datetime: "datetime-local", text: "text" };

function hintOf({ schema, kind, required }: FormField): string {
  return [
    schema.description,
    required && schema.default === undefined && kind !== "boolean" && "Required",
    kind === "json" && "JSON",
    kind === "datetime" && zoneName(zone.get()),
  ]
    .filter(Boolean)
    .join(" · ");
}

function Controls({ field, ...rest }: ControlProps): ReactNode {
  return field.fields.map((part) => <Control key={part.key} field={part} {...rest} />);
}

function Control(props: ControlProps): ReactNode {
  const { field, drafts, errors, edit } = props;
  const { kind, path, schema } = field;
  const label = schema.title ?? field.key;
  if (kind === "object")
    return (
      <fieldset className="stack">
        <legend>{label}</legend>
        <Controls {...props} />
      </fieldset>
    );

  const initial = initialText(field, zone.get());
  const value = drafts.get(path) ?? initial;
  const error = [...errors].find(([name]) => `${name}.`.startsWith(`${path}.`))?.[1];
  const labels = { label, hint: hintOf(field), error };
  const onChange = (event: ChangeEvent<{ value: string }>): void => edit(path, event.target.value);
  if (kind === "boolean") {
    return (
      <CheckField
        label={label}
        hint={error ?? labels.hint}
        checked={value === "true"}
        onChange={(event) => edit(path, String(event.target.checked))}
      />
    );
  }
  if (kind === "choice") {
    return (
      <Field {...labels}>
        {(control) => (
          <select {...control} value={value} onChange={onChange}>
            {schema.default === undefined && <option value="">Choose…</option>}
            {schema.enum!.map((choice, index) => (
              <option key={index} value={JSON.stringify(choice)}>
                {String(choice)}
              </option>
            ))}
          </select>
        )}
      </Field>
    );
  }
  if (kind === "json" || initial.includes("\n")) {
    const rows = Math.min(12, Math.max(3, value.split("\n").length));
    return (
      <Field {...labels}>
        {(control) => <textarea {...control} rows={rows} spellCheck={false} value={value} onChange={onChange} />}
      </Field>
    );
  }
  const step = kind === "number" && schema.type !== "integer" ? "any" : 1;
  return <InputField {...labels} type={INPUT_TYPES[kind]} step={step} value={value} onChange={onChange} />;
}

/** The fields for a schema, and the value that they hold. */
export interface SchemaForm {
  render: (errors: FieldErrors) => ReactNode;
  /** Throws if a field holds bad JSON. */
  read: () => unknown;
}

const MODES = [
  ["form", "Form"],
  ["json", "JSON"],
] as const;

/** A form made from a JSON Schema, which can also be edited as JSON. `name` starts the names of its fields. */
export function useSchemaForm(name: string, schema: Schema | null | undefined, initial?: unknown): SchemaForm {
  const [given, setGiven] = useState(initial);
  const [drafts, setDrafts] = useState<Drafts>(new Map());
  const [asJson, setAsJson] = useState(false);
  const [problem, setProblem] = useState<string>();
  const structured = describeField(schema ?? {}, name, given);
  const field = asJson ? describeField({}, name, given) : structured;
  const read = (): unknown => readField(field, drafts, zone.get());
  const switchTo = (mode: "form" | "json"): void => {
    try {
      setGiven(read());
      setDrafts(new Map());
      setProblem(undefined);
      setAsJson(mode === "json");
    } catch {
      setProblem("Correct the JSON first.");
    }
  };
  const render = (errors: FieldErrors): ReactNode => {
    const props = {
      field,
      drafts,
      errors,
      edit: (path: string, text: string) => setDrafts(new Map(drafts).set(path, text)),
    };
    return (
      <>
        {field.kind === "object" ? <Controls {...props} /> : <Control {...props} />}
        {structured.kind === "object" && (
          <div className="row">
            <Segments label="Edit as" value={asJson ? "json" : "form"} options={MODES} onChange={switchTo} />
            <span className="field-error">{problem}</span>
          </div>
        )}
      </>
    );
  };
  return { render, read };
}
