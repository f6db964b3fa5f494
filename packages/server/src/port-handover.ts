/** Lets a new server take the port of one that drains, on the same machine and store. */
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { liveOwners, readSetting, saveSetting, type Store } from "@taskflow/runtime/api";
import { listen, PortInUse } from "./http/listen.js";

/** Both in milliseconds. */
const POLL_INTERVAL = 50;
const LONGEST_WAIT = 2000;

const nameOf = (port: number): string => `${hostname()}:${port}`;

/** Listens. If the port is in use and the store has another server, first asks that one for it. */
export async function takePort({ db, project }: Store, host: string, port: number): ReturnType<typeof listen> {
  let giveUpAt: number | undefined;
  try {
    for (; ; await sleep(POLL_INTERVAL)) {
      try {
        return await listen(host, port);
      } catch (error) {
        if (!(error instanceof PortInUse) || Date.now() > (giveUpAt ?? Infinity)) throw error;
        if (giveUpAt !== undefined) continue;
        if (!(await liveOwners(db, project.home)).some(({ kind }) => kind === "serve")) throw error;
        await saveSetting(db, "wanted_port", nameOf(port));
        giveUpAt = Date.now() + LONGEST_WAIT;
      }
    }
  } finally {
    if (giveUpAt !== undefined) await saveSetting(db, "wanted_port", "");
  }
}

/** For a server that drains: resolves with true once a new one asks for its port, or with false when `signal` aborts. */
export async function isPortWanted({ db }: Store, http: Server, signal: AbortSignal): Promise<boolean> {
  const name = nameOf((http.address() as AddressInfo).port);
  while (await sleep(POLL_INTERVAL, true, { signal }).catch(() => false)) {
    if ((await readSetting(db, "wanted_port").catch(() => undefined)) === name) return true;
  }
  return false;
}
