/** HTTP and SMTP servers in the test's own process, which keep what they receive. Each closes when its test ends. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import {
  createServer,
  request as forward,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import { createServer as createSecureServer } from "node:https";
import { connect, type AddressInfo } from "node:net";
import path from "node:path";
import { text } from "node:stream/consumers";
import { simpleParser, type ParsedMail } from "mailparser";
import { SMTPServer, type SMTPServerOptions } from "smtp-server";
import { onTestFinished } from "vitest";
import { temporaryFolder } from "./project.js";

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** What `answer` returns is sent as JSON. If that is `response` or nothing, the answer is left to it. With `tls` it speaks HTTPS. */
export async function startHttp(
  answer: (request: Received, response: ServerResponse) => unknown = () => ({}),
  tls?: { key: string; cert: string },
) {
  const requests: Received[] = [];
  const listener = (request: IncomingMessage, response: ServerResponse) => {
    void text(request).then((body) => {
      const received = { method: request.method ?? "", url: request.url ?? "", headers: request.headers, body };
      requests.push(received);
      const json = answer(received, response);
      if (json === undefined || json === response) return;
      response.setHeader("content-type", "application/json").end(JSON.stringify(json));
    });
  };
  const server = (tls ? createSecureServer(tls, listener) : createServer(listener)).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url: `${tls ? "https" : "http"}://${host}`, host, requests, server };
}

/** A proxy that takes every request and tunnel to the loopback server at `host`, and with `login` asks for that. */
export async function startProxy(host: string, login?: string) {
  const [hostname, port] = host.split(":") as [string, string];
  const seen: string[] = [];
  const admits = ({ method, url, headers }: IncomingMessage) => {
    seen.push(`${method} ${url}`);
    return !login || headers["proxy-authorization"] === `Basic ${btoa(login)}`;
  };
  const server = createServer((request, response) => {
    if (!admits(request)) return void response.writeHead(407).end();
    const { method, url, headers } = request;
    const onward = forward({ hostname, port, method, path: url, headers, agent: false });
    request
      .pipe(onward)
      .on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode!, answer.headers)));
  }).listen(0, "127.0.0.1");
  server.on("connect", (request, socket) => {
    if (!admits(request)) return void socket.end("HTTP/1.1 407 Login first\r\n\r\n");
    const onward = connect(Number(port), hostname).on("error", () => socket.destroy());
    socket.on("error", () => onward.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(onward).pipe(socket);
  });
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, seen };
}

/** A self-signed certificate for 127.0.0.1. It needs `openssl`. */
export function makeCertificate() {
  const cwd = temporaryFolder();
  const args =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -keyout key -out cert -subj /CN=test";
  execFileSync("openssl", [...args.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], { cwd, stdio: "ignore" });
  return { key: readFileSync(path.join(cwd, "key"), "utf8"), cert: readFileSync(path.join(cwd, "cert"), "utf8") };
}

/** With `login` it asks for that user and password, and with `key` and `cert` it offers TLS. */
export async function startSmtp({ login, ...options }: SMTPServerOptions & { login?: [string, string] } = {}) {
  const mails: (ParsedMail & { recipients: string[]; secure: boolean; user: unknown })[] = [];
  const server = new SMTPServer({
    authOptional: !login,
    disabledCommands: options.cert ? [] : ["STARTTLS"],
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth({ username, password }, _session, done) {
      if (username === login?.[0] && password === login?.[1]) done(null, { user: username });
      else done(new Error("Wrong user or password"));
    },
    onData(stream, { envelope, secure, user }, done) {
      const recipients = envelope.rcptTo.map(({ address }) => address);
      simpleParser(stream).then((mail) => done(void mails.push({ ...mail, recipients, secure, user })), done);
    },
    ...options,
  }).on("error", () => {});
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => new Promise<void>((resolve) => server.close(resolve)));
  const { port } = server.server.address() as AddressInfo;
  return { url: `smtp://127.0.0.1:${port}`, port, mails };
}
