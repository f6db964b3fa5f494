// PostgreSQL and Redis on loopback, both syncing every commit. Each measurement starts its own.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, readdirSync } from "node:fs";
import { connect, createServer } from "node:net";
import path from "node:path";
import { exec, start } from "./processes.mjs";
import { newFolder, remove } from "./scratch.mjs";

/** Debian keeps PostgreSQL's server programs here, off the PATH. */
const DEBIAN = "/usr/lib/postgresql";
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).map(Number) : [];
export const postgresProgram = (name) =>
  versions.length > 0 ? path.join(DEBIAN, String(Math.max(...versions)), "bin", name) : name;

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return String(port);
}

async function initialisePostgres() {
  const cwd = newFolder("postgres");
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"], { encoding: "utf8" }));
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  if (user) chownSync(cwd, user.uid, user.gid);
  const options = { cwd, ...user };
  await exec(
    [postgresProgram("initdb"), "-D", ".", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale"],
    options,
  );
  return options;
}

let initialised;

/** PostgreSQL with its default settings and an empty database. One runs at a time. */
export async function startPostgres(wrap = (command) => command) {
  const options = await (initialised ??= initialisePostgres());
  const address = ["-h", "127.0.0.1", "-p", await freePort()];
  const server = start(wrap([postgresProgram("postgres"), "-D", ".", "-k", "", ...address]), options);
  await server.prints(/ready to accept connections/);
  await exec([postgresProgram("createdb"), ...address, "-U", "bench", "bench"]);
  const url = `postgres://bench@127.0.0.1:${address[3]}/bench`;
  return {
    pid: server.pid,
    url,
    env: { PG_URL: url, PSQL: postgresProgram("psql") },
    async stop() {
      await exec([postgresProgram("dropdb"), ...address, "-U", "bench", "--force", "bench"]);
      await server.stop("SIGINT");
    },
  };
}

/** A proxy in front of the server at `url`, which adds this many milliseconds to each round trip. */
export async function startDelay(url, milliseconds) {
  const { port } = new URL(url);
  const later = (work) => setTimeout(() => work(), milliseconds);
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port, noDelay: true });
    near.on("data", (bytes) => later(() => far.write(bytes))).on("close", () => later(() => far.end()));
    far.on("error", () => near.destroy()).pipe(near.on("error", () => far.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return { url: url.replace(`:${port}/`, `:${proxy.address().port}/`), stop: () => void proxy.close() };
}

/** The HTTP service that the pipeline calls. Gives its address. */
export async function startService(defer) {
  const service = start([process.execPath, path.join(import.meta.dirname, "../drivers/service.mjs")]);
  defer(() => service.stop());
  return (await service.prints(/http:\S+/))[0];
}

export async function startRedis(wrap = (command) => command) {
  const [cwd, port] = [newFolder("redis"), await freePort()];
  const storage = ["--save", "", "--appendonly", "yes", "--appendfsync", "always"];
  const server = start(wrap(["redis-server", "--bind", "127.0.0.1", "--port", port, ...storage]), { cwd });
  await server.prints(/Ready to accept connections/);
  return {
    pid: server.pid,
    env: { REDIS_PORT: port },
    async stop() {
      await server.stop();
      remove(cwd);
    },
  };
}
