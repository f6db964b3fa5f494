/** PostgreSQL's `LISTEN`. A signal only shortens a wait: one sent while the connection is down is lost, so listeners also poll. */
import pg from "pg";
import type { Queries } from "./database.js";
import {
  BACKEND_PID,
  backendPid,
  connectClient,
  disconnect,
  isPooled,
  socketOf,
  withTimeout,
} from "./postgres-client.js";

/** All in milliseconds. */
const RECONNECT_DELAY = 500;
const PING_INTERVAL = 10_000;

/** Whether the client keeps one server process to itself, as it does not behind a pooler in transaction mode. */
async function hasSession(client: pg.Client, db: Queries): Promise<boolean> {
  if (!(await isPooled(client))) return true;
  const own = await backendPid(client);
  for (let round = 0; round < 3; round++) {
    if ((await db.get<{ pid: number }>(BACKEND_PID))!.pid === own || (await backendPid(client)) !== own) return false;
  }
  return true;
}

/** Listens on a connection of its own, and makes a new one when that is lost. */
export class Listener {
  /** Whether signals reach it now. If not, its user polls more often. */
  hears = false;
  #client: pg.Client | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  /** @param channels What hears the payloads of each channel. */
  constructor(
    private readonly url: string,
    private readonly db: Queries,
    private readonly channels: Record<string, (payload: string) => void>,
  ) {}

  /** Resolves after the first try, and never rejects. */
  async start(): Promise<void> {
    let client: pg.Client | undefined;
    try {
      const opened = (client = await connectClient(this.url));
      if (!(await hasSession(opened, this.db))) return await disconnect(opened);
      opened.on("notification", ({ channel, payload = "" }) => this.channels[channel]?.(payload));
      await this.#listen(opened);
      if (this.#isClosed) return await disconnect(opened);
      this.#client = opened.once("end", () => this.#startLater());
      this.hears = true;
      // Saying it again finds a connection that has gone silent.
      this.#timer = setInterval(() => void this.#listen(opened).catch(() => {}), PING_INTERVAL);
    } catch {
      if (client) socketOf(client).destroy();
      this.#startLater();
    }
  }

  #listen(client: pg.Client): Promise<unknown> {
    const statements = Object.keys(this.channels).map((channel) => `LISTEN ${pg.escapeIdentifier(channel)}`);
    return withTimeout(client, PING_INTERVAL / 2, () => client.query(statements.join(";")));
  }

  #startLater(): void {
    this.hears = false;
    this.#client = undefined;
    clearTimeout(this.#timer);
    if (!this.#isClosed) this.#timer = setTimeout(() => void this.start(), RECONNECT_DELAY);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    if (this.#client) await disconnect(this.#client);
  }
}
