// A file service on loopback. It prints its address, answers 429 past five requests a second, and refuses one file
// until it gets POST /release.
import { createServer } from "node:http";

const ACCOUNTS = {
  acme: { "jan.csv": 10, "feb.csv": 20 },
  globex: { "jan.csv": 100, "feb.csv": 200, "mar.csv": 300 },
  initech: {},
};
const quarantined = new Set(["/accounts/globex/files/feb.csv"]);
let recent = [];

const server = createServer(({ method, url }, response) => {
  if (method === "POST" && url === "/release") {
    quarantined.clear();
    return void response.end();
  }
  recent = recent.filter((time) => time > Date.now() - 1000);
  if (recent.length >= 5) return void response.writeHead(429, { "retry-after": "1" }).end();
  recent.push(Date.now());
  if (quarantined.has(url)) return void response.writeHead(410).end("The file is in quarantine");

  const [, , account, , file] = url.split("/");
  const body = file
    ? { bytes: ACCOUNTS[account]?.[file] }
    : Object.keys(account ? (ACCOUNTS[account] ?? {}) : ACCOUNTS);
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
