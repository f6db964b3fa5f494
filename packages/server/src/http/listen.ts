import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";

/** How long the last answers may take to reach their callers, in milliseconds. */
const CLOSE_GRACE = 2000;

export class PortInUse extends TaskflowError {}

/** A server that has its port and no handler yet, and the address at which this machine reaches it. */
export async function listen(host: string, port: number): Promise<{ http: Server; url: string }> {
  const http = createServer().listen(port, host);
  try {
    await once(http, "listening");
  } catch (error) {
    const taken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    const fix = taken ? "The port is in use. Pick another with --port; 0 takes any free one." : messageOf(error);
    throw new (taken ? PortInUse : TaskflowError)("failed", `Cannot listen on ${host}, port ${port}. ${fix}`);
  }
  const name = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : isIPv6(host) ? `[${host}]` : host;
  return { http, url: `http://${name}:${(http.address() as AddressInfo).port}` };
}

/** Takes no more requests, and resolves once those under way are answered. */
export async function close(http: Server): Promise<void> {
  const idle = setInterval(() => http.closeIdleConnections(), 20);
  const all = setTimeout(() => http.closeAllConnections(), CLOSE_GRACE);
  await new Promise((resolve) => http.close(resolve));
  clearInterval(idle);
  clearTimeout(all);
}
