import { useQuery } from "@tanstack/react-query";
import type { Variable } from "@taskflow/server/api/types";
import { Braces, Download, Lock, Plus, Upload } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useAction, useApi, useAllowed } from "../api/queries.js";
import { call } from "../api/session.js";
import { Code } from "../components/code.js";
import { Button } from "../components/controls.js";
import { Dialog, FormDialog, openDialog, textOf } from "../components/dialog.js";
import { Empty, Loaded, NoMatches, Notice } from "../components/feedback.js";
import { CheckField, Field, InputField } from "../components/field.js";
import { matches, TextFilter } from "../components/filters.js";
import { Page } from "../components/page.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { RelativeTime } from "../components/time.js";
import { toast } from "../components/toast.js";
import { download } from "../lib/files.js";
import { plural } from "../lib/format.js";
import { parseJsonField } from "../lib/json.js";
import { useSearchFields } from "../lib/location.js";
import { describedEdit } from "./edits.js";
import { OverriddenTag, RowActions } from "./row-actions.js";

const PREVIEW_LENGTH = 200;

function SecretField({ variable }: { variable: Variable | undefined }): ReactNode {
  const hint = "Automatic hides it if its key has a word such as password or token. A URL's password is always hidden.";
  return (
    <Field label="Visibility" hint={hint}>
      {(control) => (
        <select {...control} name="secret" defaultValue={variable?.declared ? String(variable.secret) : ""}>
          {!variable?.declared && <option value="">Automatic</option>}
          <option value="true">Secret</option>
          <option value="false">Not secret</option>
        </select>
      )}
    </Field>
  );
}

function VariableDialog({ variable }: { variable?: Variable }): ReactNode {
  const submit = async (form: FormData, edited: (name: string) => boolean): Promise<string> => {
    const key = variable?.key ?? textOf(form, "key").trim();
    const [text, json] = [textOf(form, "value"), form.has("json")];
    const replaced = !variable || edited("value");
    if (json && replaced) parseJsonField("value", text);
    const rest = replaced || edited("json") || edited("secret");
    await call("setVariable", {
      key,
      ...(replaced && { value: text }),
      ...((replaced || edited("json")) && { json }),
      ...(edited("secret") && { secret: textOf(form, "secret") === "true" }),
      ...describedEdit(variable, form, { description: edited("description"), rest }),
    });
    return `Saved ${key}`;
  };
  return (
    <FormDialog title={variable ? `Edit ${variable.key}` : "Add a Variable"} verb="Save" submit={submit}>
      {(errors) => (
        <>
          <InputField
            label="Key"
            name="key"
            required
            readOnly={variable !== undefined}
            defaultValue={variable?.key}
            error={errors.get("key")}
          />
          <Field
            label="Value"
            error={errors.get("value")}
            hint={variable?.secret && "A secret is never shown. Leave this empty to keep it."}
          >
            {(control) => (
              <textarea
                {...control}
                name="value"
                rows={6}
                spellCheck={false}

                defaultValue={variable?.secret ? "" : variable?.value}
              />
            )}
          </Field>
          <CheckField label="The value is JSON" name="json" defaultChecked={variable?.json} />
          <SecretField variable={variable} />
          <InputField
            label="Description"
            name="description"
            defaultValue={variable?.description ?? ""}
            error={errors.get("description")}
          />
        </>
      )}
    </FormDialog>
  );
}

const MOST_NAMED = 20;

/** The text of a file and its keys, as the server reads them. It takes the same files as the command line does. */
async function inspect(chosen: File): Promise<{ file: string; keys: string[] }> {
  const bytes = await chosen.arrayBuffer();
  let file: string;
  try {
    file = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("The file is not UTF-8 text. Save it as UTF-8.");
  }
  return { file, keys: (await call("importVariables", { file, preview: true })).keys };
}

function ImportDialog(): ReactNode {
  const [chosen, setChosen] = useState<{ file: File; at: number }>();
  const { data, error } = useQuery({
    queryKey: ["importVariables", { at: chosen?.at }],
    queryFn: () => inspect(chosen!.file),
    enabled: chosen !== undefined,
    gcTime: 0,
  });
  const { file, keys = [] } = data ?? {};
  const existing = new Set(useApi("listVariables", {}).data?.items.map(({ key }) => key));
  const replaced = keys.filter((key) => existing.has(key));
  const submit = async (): Promise<string> =>
    `Imported ${plural((await call("importVariables", { file })).imported, "Variable")}`;
  return (
    <FormDialog
      title="Import Variables"
      verb={keys.length > 0 ? `Import ${plural(keys.length, "Variable")}` : "Import"}
      disabled={file === undefined}
      submit={submit}
    >
      <InputField
        label="File"
        type="file"
        hint="An export from Taskflow or from Airflow."
        error={error?.message}
        onChange={(event) => setChosen(event.target.files?.[0] && { file: event.target.files[0], at: event.timeStamp })}
      />
      {replaced.length > 0 && (
        <Notice tone="warning">
          This replaces {plural(replaced.length, "Variable")}: {replaced.slice(0, MOST_NAMED).join(", ")}
          {replaced.length > MOST_NAMED && "…"}
        </Notice>
      )}
    </FormDialog>
  );
}

async function exportVariables(): Promise<void> {
  const { file, omitted } = await call("exportVariables", {});
  download("variables.json", file);
  if (omitted.length > 0)
    toast(`Exported without ${plural(omitted.length, "secret")}. "taskflow variables export" includes them.`);
}

function Value({ variable: { key, value, secret, json } }: { variable: Variable }): ReactNode {
  if (secret)
    return (
      <span className="tag">
        <Lock />
        secret
      </span>
    );
  const dialog = (
    <Dialog title={key}>
      <div className="dialog-body stack">
        <Code text={value} coloured={json} />
      </div>
    </Dialog>
  );
  return (
    <button type="button" className="mono clip" title="Show the value" onClick={() => openDialog(dialog)}>
      {value.slice(0, PREVIEW_LENGTH) || <span className="muted">empty</span>}
    </button>
  );
}

const COLUMNS: Column<Variable>[] = [
  {
    title: "Key",
    width: "1.4fr",
    cell: ({ key, overridden }) => (
      <>
        <Clipped className="name" text={key} />
        <OverriddenTag overridden={overridden} />
      </>
    ),
  },
  { title: "Value", width: "2fr", cell: (variable) => <Value variable={variable} /> },
  {
    title: "Description",
    width: "1.6fr",
    optional: true,
    cell: ({ description }) => <Clipped className="muted" text={description} />,
  },
  { title: "Changed", width: 80, optional: true, cell: ({ updatedAt }) => <RelativeTime at={updatedAt} /> },
  {
    title: "Actions",
    width: 66,
    actions: true,
    cell: (variable) => (
      <RowActions
        name={variable.key}
        editor={<VariableDialog variable={variable} />}
        remove={() => call("deleteVariable", { key: variable.key })}
        warning="A task that reads it without a default will fail."
      />
    ),
  },
];

/** The stored Variables, with import and export. */
export function VariablesPage(): ReactNode {
  const { search } = useSearchFields();
  const admin = useAllowed("admin");
  const exporting = useAction(exportVariables);
  const actions = (
    <>
      <Button icon={Download} onClick={exporting.run}>
        Export
      </Button>
      {admin && (
        <Button icon={Upload} onClick={() => openDialog(<ImportDialog />)}>
          Import
        </Button>
      )}
      {admin && (
        <Button className="primary" icon={Plus} onClick={() => openDialog(<VariableDialog />)}>
          Add a Variable
        </Button>
      )}
    </>
  );
  const empty = search ? (
    <NoMatches things="Variables" />
  ) : (
    <Empty icon={Braces} title="No Variables">
      Add one here, and read it in a task with <code>variable.get("my_key")</code>.
    </Empty>
  );
  return (
    <Page title="Variables" summary="Settings that tasks read while they run." actions={actions}>
      <div className="toolbar">
        <TextFilter name="search" label="Search Variables" />
      </div>
      <Loaded query={useApi("listVariables", {})}>
        {({ items }) => (
          <Table
            label="Variables"
            columns={COLUMNS}
            rows={items.filter(({ key, description }) => matches(search, key, description))}
            rowKey={({ key }) => key}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}
