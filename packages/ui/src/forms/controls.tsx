import { type ChangeEvent, type ClipboardEvent, type KeyboardEvent, type ReactNode } from "react";
import type { FieldErrors } from "../components/dialog.js";
import { CheckField, Field, InputField } from "../components/field.js";
import { zoneName } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { initialText, type Drafts, type FormField } from "./fields.js";
import { describeRange } from "./ranges.js";
import { emptyMeans } from "./read.js";

interface ControlProps {
  field: FormField;
  drafts: Drafts;
  errors: FieldErrors;
  /** Without a text, the field goes back to what it first showed. */
  edit: (path: string, text: string | undefined) => void;
}

const MOST_ROWS = 12;
const INPUTS = {
  number: { type: "number", step: "any" },
  date: { type: "date", max: "9999-12-31" },
  datetime: { type: "datetime-local", step: 1, max: "9999-12-31T23:59:59" },
};

function hintOf(field: FormField): string {
  const { schema, kind } = field;
  const range = describeRange(field, zone.get());
  const empty = {
    unset: "Optional",
    null: "Empty means none",
    text: "",
    missing: schema.default === undefined && "Required",
  };
  return [
    schema.description,
    schema.secret && "Secret",
    kind !== "boolean" && field.path !== field.key && empty[emptyMeans(field)],
    range && range[0]!.toUpperCase() + range.slice(1),
    kind === "json" && (field.path === field.key ? "JSON. A field that is left out gets its default" : "JSON"),
    kind === "datetime" && zoneName(zone.get()),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** In a text of one line, Enter sends the form as it does in an `input`. Shift+Enter starts a new line. */
function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>): void {
  const { value, form } = event.currentTarget;
  if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || value.includes("\n")) return;
  event.preventDefault();
  form!.querySelector<HTMLElement>("[type=submit]")!.click();
}

/** A control for each part of an object. */
export function Controls({ field, ...rest }: ControlProps): ReactNode {
  return field.fields.map((part) => <Control key={part.key} field={part} {...rest} />);
}

/** The control for one field. */
export function Control(props: ControlProps): ReactNode {
  const { field, drafts, errors, edit } = props;
  const { kind, path, schema } = field;
  const label = schema.title ?? field.key;
  const initial = initialText(field, zone.get());
  const value = drafts.get(path) ?? initial;
  const box = {
    label,
    checked: value === "true",
    onChange: (event: ChangeEvent<HTMLInputElement>) => edit(path, String(event.target.checked)),
  };
  if (kind === "object") {
    return (
      <fieldset className="stack">
        <legend>{field.optional || field.nullable ? <CheckField {...box} /> : label}</legend>
        {box.checked ? <Controls {...props} /> : <p className="muted">No value. Tick it to enter one.</p>}
      </fieldset>
    );
  }

  const error = [...errors].find(([name]) => `${name}.`.startsWith(`${path}.`))?.[1];
  if (kind === "boolean") return <CheckField {...box} hint={error ?? hintOf(field)} />;
  const reset = value !== initial && initial !== "" && (
    <button type="button" className="link small" onClick={() => edit(path, undefined)}>
      Reset
    </button>
  );
  const labels = { label, hint: hintOf(field), error, action: reset };
  const onChange = (event: ChangeEvent<{ value: string }>): void => edit(path, event.target.value);
  if (kind === "choice") {
    const empty = { unset: "Not set", null: "None", text: "", missing: initial === "" && "Choose…" }[emptyMeans(field)];
    return (
      <Field {...labels}>
        {(control) => (
          <select {...control} value={value} onChange={onChange}>
            {empty && <option value="">{empty}</option>}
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
  if (schema.secret && (kind === "text" || kind === "number") && !value.includes("\n")) {
    // A pasted key keeps its lines, by moving to the `textarea` below.
    const onPaste = (event: ClipboardEvent): void => {
      const pasted = event.clipboardData.getData("text");
      if (!pasted.trim().includes("\n")) return;
      event.preventDefault();
      edit(path, pasted);
    };
    return <InputField {...labels} type="password" autoComplete="new-password" {...{ value, onChange, onPaste }} />;
  }
  if (kind !== "json" && kind !== "text")
    return <InputField {...labels} {...INPUTS[kind]} value={value} onChange={onChange} />;
  // An `input` would turn the line breaks of a pasted text into spaces.
  const rows = Math.min(MOST_ROWS, Math.max(kind === "json" ? 3 : 1, value.split("\n").length));
  const onKeyDown = kind === "text" ? submitOnEnter : undefined;
  return (
    <Field {...labels}>
      {(control) => (
        <textarea
          {...control}
          data-secret={schema.secret ? kind : undefined}
          rows={rows}
          spellCheck={false}
          value={value}
          onChange={onChange}
          onKeyDown={onKeyDown}
        />
      )}
    </Field>
  );
}
