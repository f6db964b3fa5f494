import type { Connection } from "@taskflow/server/api/types";
import { Plug, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useApi, useAllowed } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button } from "../components/controls.js";
import { FormDialog, openDialog, textOf } from "../components/dialog.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { InputField } from "../components/field.js";
import { matches, TextFilter } from "../components/filters.js";
import { Page } from "../components/page.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { useSearchFields } from "../lib/location.js";
import { describedEdit } from "./edits.js";
import { OverriddenTag, RowActions } from "./row-actions.js";

function ConnectionDialog({ connection }: { connection?: Connection }): ReactNode {
  const submit = async (form: FormData, edited: (name: string) => boolean): Promise<string> => {
    const id = connection?.id ?? textOf(form, "id").trim();
    await call("setConnection", {
      id,
      url: (edited("url") && textOf(form, "url").trim()) || undefined,
      ...describedEdit(connection, form, { description: edited("description"), rest: edited("url") }),
    });
    return `Saved ${id}`;
  };
  const hint = connection
    ? "Each *** keeps what is stored there, as long as the scheme and the host stay the same."
    : "It is stored encrypted, and its secrets are never shown again.";
  return (
    <FormDialog title={connection ? `Edit ${connection.id}` : "Add a connection"} verb="Save" submit={submit}>
      {(errors) => (
        <>
          <InputField
            label="Id"
            name="id"
            required
            readOnly={connection !== undefined}
            defaultValue={connection?.id}
            error={errors.get("id")}
          />
          <InputField
            label="URL"
            name="url"
            required
            defaultValue={connection?.url}
            placeholder="postgres://user:password@host/database"
            hint={hint}
            error={errors.get("url")}
          />
          <InputField
            label="Description"
            name="description"
            defaultValue={connection?.description ?? ""}
            error={errors.get("description")}
          />
        </>
      )}
    </FormDialog>
  );
}

const COLUMNS: Column<Connection>[] = [
  {
    title: "Id",
    width: "1.2fr",
    cell: ({ id, overridden }) => (
      <>
        <Clipped className="name" text={id} />
        <OverriddenTag overridden={overridden} />
      </>
    ),
  },
  { title: "Type", width: 90, optional: true, cell: ({ type }) => <span className="tag">{type}</span> },
  { title: "URL", width: "2.4fr", cell: ({ url }) => <Clipped className="mono" text={url} /> },
  {
    title: "Description",
    width: "1.6fr",
    optional: true,
    cell: ({ description }) => <Clipped className="muted" text={description} />,
  },
  {
    title: "Actions",
    width: 66,
    actions: true,
    cell: (connection) => (
      <RowActions
        name={connection.id}
        editor={<ConnectionDialog connection={connection} />}
        remove={() => call("deleteConnection", { id: connection.id })}
        warning="A task that uses it will fail."
      />
    ),
  },
];

/** The stored connections, with their secrets masked. */
export function ConnectionsPage(): ReactNode {
  const { search } = useSearchFields();
  const add = useAllowed("admin") && (
    <Button className="primary" icon={Plus} onClick={() => openDialog(<ConnectionDialog />)}>
      Add a connection
    </Button>
  );
  const empty = search ? (
    <NoMatches things="connections" />
  ) : (
    <Empty icon={Plug} title="No connections">
      Add one here, and name it in a task, as in <code>sql("warehouse")</code>.
    </Empty>
  );
  return (
    <Page title="Connections" summary="Addresses and credentials of the systems that tasks use." actions={add}>
      <div className="toolbar">
        <TextFilter name="search" label="Search connections" />
      </div>
      <Loaded query={useApi("listConnections", {})}>
        {({ items }) => (
          <Table
            label="Connections"
            columns={COLUMNS}
            rows={items.filter(({ id, url, description }) => matches(search, id, url, description))}
            rowKey={({ id }) => id}
            empty={empty}
          />
        )}
      </Loaded>
    </Page>
  );
}
