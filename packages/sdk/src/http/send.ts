/** Sends one request to its server, or through a proxy. */
import http, { type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { urlToHttpOptions } from "node:url";
import { messageOf } from "../errors.js";
import { basicAuthorization } from "./credentials.js";
import { parseProxy, proxyFromEnvironment } from "./proxy.js";

/** How a request reaches its server. */
export interface Route {
  tls?: Pick<https.RequestOptions, "ca" | "cert" | "key" | "rejectUnauthorized">;
  /** By protocol, without its colon. */
  proxies?: Record<string, string>;
  ignoresEnvironment?: boolean;
}

export interface Request<Settings extends Route = Route> {
  method: string;
  url: URL;
  /** By name, in lower case. */
  headers: Record<string, string>;
  body: Uint8Array | undefined;
  settings: Settings;
}

const DEFAULT_HEADERS = {
  "user-agent": "taskflow",
  accept: "application/json, */*;q=0.8",
  "accept-encoding": "gzip, br",
};
/** Methods that only read, and so may be sent again. */
const SAFE = /^(GET|HEAD|OPTIONS)$/;
/** Milliseconds for which an unused connection is kept, and for which a proxy may leave a tunnel unanswered. */
const IDLE = 30_000;

const agents = new Map<string, http.Agent>();

const clientFor = (protocol: string): typeof http | typeof https => (protocol === "https:" ? https : http);

/** `route` is a protocol, or the URL of a proxy to tunnel through. */
async function agentFor(route: string | URL, keepAlive: boolean): Promise<http.Agent> {
  const key = `${keepAlive} ${route.toString()}`;
  const options = { keepAlive, timeout: IDLE };
  const agent =
    agents.get(key) ??
    (route instanceof URL
      ? new (await import("https-proxy-agent")).HttpsProxyAgent(route, options)
      : new (clientFor(route).Agent)(options));
  agents.set(key, agent);
  return agent;
}

async function open(request: Request, proxy: URL | undefined, keepAlive: boolean): Promise<ClientRequest> {
  const { method, url, body, settings } = request;
  const headers = { ...DEFAULT_HEADERS, ...request.headers, ...(body && { "content-length": body.length }) };
  if (!proxy || url.protocol === "https:") {
    const agent = await agentFor(proxy ?? url.protocol, keepAlive);
    return clientFor(url.protocol).request(url, { method, headers, agent, ...settings.tls });
  }
  const authorization = basicAuthorization(proxy);
  return clientFor(proxy.protocol).request({
    ...urlToHttpOptions(new URL(proxy.origin)),
    // Node would check an HTTPS proxy's certificate against the `host` header.
    servername: isIP(proxy.hostname.replace(/^\[|\]$/g, "")) ? "" : proxy.hostname,
    method,
    path: url.origin + url.pathname + url.search,
    headers: { host: url.host, ...headers, ...(authorization && { "proxy-authorization": authorization }) },
    agent: await agentFor(proxy.protocol, keepAlive),
  });
}

function answerTo(sent: ClientRequest, body: Uint8Array | undefined): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    // A proxy's refusal must not pass for the server's answer.
    sent.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
      if (statusCode !== 200) reject(new Error(`the tunnel was refused with status ${statusCode}`));
    });
    sent.on("response", resolve).on("error", reject).end(body);
  });
}

/**
 * A server may close a kept-alive connection just as a request leaves, and nobody can tell whether that request arrived.
 * So one that reads is then sent again, and any other gets a new connection from the start.
 */
export async function send(request: Request, onSent: (sent: ClientRequest) => void): Promise<IncomingMessage> {
  const { url, settings } = request;
  const named =
    settings.proxies?.[url.protocol.slice(0, -1)] ?? (settings.ignoresEnvironment ? "" : proxyFromEnvironment(url));
  const proxy = named ? parseProxy(named) : undefined;
  for (let keepAlive = SAFE.test(request.method); ; keepAlive = false) {
    const sent = await open(request, proxy, keepAlive);
    const answer = answerTo(sent, request.body);
    onSent(sent);
    try {
      return await answer;
    } catch (error) {
      const { code = "" } = error as NodeJS.ErrnoException;
      if (sent.reusedSocket && /^(ECONNRESET|EPIPE)$/.test(code)) continue;
      throw proxy ? new Error(`${messageOf(error) || code} (through the proxy ${proxy.host})`) : error;
    }
  }
}
