/** PostgreSQL's `LISTEN`. A signal only shortens a wait: one sent while the connection is down is lost, so listeners also poll. */
import pg from "pg";
import { connectionConfig } from "./postgres.js";

const RECONNECT_DELAY = 500;

/** The channel of one scheduler or worker. */
export function channelOf(ownerId: string): string {
  return `taskflow_${ownerId}`;
}

/** Calls `hear` with the payload of each signal on the channel. Resolves, once listening, with a function that stops. */
export async function listen(
  url: string,
  channel: string,
  hear: (payload: string) => void,
): Promise<() => Promise<void>> {
  let client: pg.Client;
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;

  async function connect(): Promise<void> {
    client = new pg.Client(connectionConfig(url));
    // A client emits `end` after any failure, that of `connect` included, and cannot be used again.
    client.on("error", () => {}).on("notification", ({ payload = "" }) => hear(payload));
    client.once("end", () => {
      if (!stopped) timer = setTimeout(() => void connect(), RECONNECT_DELAY);
    });
    try {
      await client.connect();
      await client.query(`LISTEN ${pg.escapeIdentifier(channel)}`);
    } catch {
      void client.end();
    }
  }

  await connect();
  return async () => {
    stopped = true;
    clearTimeout(timer);
    await client.end();
  };
}
