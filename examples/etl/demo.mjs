// Starts a shop's API and a mail server on loopback, then runs the pipeline against them.
// Its arguments go to `taskflow run`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { simpleParser } from "mailparser";
import { SMTPServer } from "smtp-server";

const ORDERS = {
  Berlin: [
    { id: 1, customer: "O'Neill", items: [{ price: 19.99, count: 2 }] },
    { id: 2, customer: "Иванова", items: [{ price: 5, count: 1 }] },
  ],
  上海: [{ id: 3, customer: "王芳", items: [{ price: 7.5, count: 4 }] }],
};

const shop = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://shop");
  const name = pathname.split("/")[2];
  if (name && searchParams.get("day") > "2024-12-31")
    return void response.writeHead(404).end("That day is not closed yet");
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify(name ? ORDERS[decodeURIComponent(name)] : Object.keys(ORDERS)));
});

const mail = new SMTPServer({
  authOptional: true,
  disabledCommands: ["STARTTLS"],
  disableReverseLookup: true,
  onData(stream, _session, done) {
    simpleParser(stream).then(({ to, subject }) => done(console.error(`Mail to ${to.text}: ${subject}`)), done);
  },
});

await Promise.all([shop, mail].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
const env = {
  TASKFLOW_CONN_SHOP: `http://127.0.0.1:${shop.address().port}`,
  TASKFLOW_CONN_WAREHOUSE: "sqlite:out/warehouse.db",
  TASKFLOW_SMTP_URL: `smtp://127.0.0.1:${mail.server.address().port}`,
};
const taskflow = fileURLToPath(new URL("../../dist/taskflow.js", import.meta.url));
const run = spawn(process.execPath, [taskflow, "run", "orders", ...process.argv.slice(2)], {
  env: { ...process.env, ...env },
  stdio: "inherit",
});
const [status] = await once(run, "exit");
process.exit(status ?? 1);
