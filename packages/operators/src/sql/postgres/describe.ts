import type pg from "pg";

/** The types that PostgreSQL finds for a statement's parameters and columns. */
export interface Description {
  parameters: number[];
  columns: number[];
}

function ask(client: pg.ClientBase, text: string): Promise<Description | undefined> {
  return new Promise((resolve) => {
    const found: Description = { parameters: [], columns: [] };
    const onParameters = ({ dataTypeIDs }: { dataTypeIDs: number[] }): void => void (found.parameters = dataTypeIDs);
    const finish = (connection: pg.Connection, result: Description | undefined): void => {
      connection.off("parameterDescription", onParameters);
      resolve(result);
    };
    const request = {
      submit(connection: pg.Connection): void {
        connection.on("parameterDescription", onParameters);
        connection.parse({ name: "", text, types: [] }, true);
        connection.describe({ type: "S", name: "" }, true);
        connection.sync();
      },
      handleRowDescription({ fields }: { fields: pg.FieldDef[] }): void {
        found.columns = fields.map(({ dataTypeID }) => dataTypeID);
      },
      handleError: (_error: unknown, connection: pg.Connection) => finish(connection, undefined),
      handleReadyForQuery: (connection: pg.Connection) => finish(connection, found),
    };
    client.query(request);
  });
}

/** Has a statement parsed but not run. Gives `undefined`, and keeps any transaction alive, if the server refuses it. */
export async function describe(client: pg.ClientBase, text: string): Promise<Description | undefined> {
  if (client.getTransactionStatus() !== "T") return ask(client, text);
  await client.query("SAVEPOINT taskflow_describe");
  const description = await ask(client, text);
  await client.query(`${description ? "" : "ROLLBACK TO taskflow_describe; "}RELEASE taskflow_describe`);
  return description;
}
