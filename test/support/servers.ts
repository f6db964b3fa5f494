/** Real servers for tests, started from installed programs, on loopback, in folders that are removed afterwards. */
import { execFileSync, spawn, type ChildProcess, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir, userInfo } from "node:os";
import path from "node:path";
import { globSync } from "tinyglobby";
import { describe, it } from "vitest";

const PROGRAMS = {
  postgres: { names: ["initdb"], install: "apt-get install postgresql" },
  pgbouncer: { names: ["pgbouncer"], install: "apt-get install pgbouncer" },
  mariadb: { names: ["mariadbd"], install: "apt-get install mariadb-server" },
  psycopg2: { names: ["psycopg2"], install: "apt-get install python3-psycopg2" },
  mysqlclient: { names: ["MySQLdb"], install: "apt-get install python3-mysqldb" },
  jinja2: { names: ["jinja2"], install: "apt-get install python3-jinja2" },
  redis: { names: ["redis-server"], install: "apt-get install redis-server" },
  chromium: { names: ["chromium", "chromium-browser", "google-chrome"], install: "apt-get install chromium" },
  python: { names: ["python3"], install: "apt-get install python3 python3-venv" },
  uv: { names: ["uv"], install: "pip install uv" },
  podman: { names: ["podman"], install: "apt-get install podman" },
  runc: { names: ["runc"], install: "apt-get install runc" },
  busybox: { names: ["busybox"], install: "apt-get install busybox-static" },
  pendulum: { names: ["pendulum"], install: "apt-get install python3-pendulum" },
  firefox: { names: ["firefox-esr", "firefox"], install: "apt-get install firefox-esr" },
  openssl: { names: ["openssl"], install: "apt-get install openssl" },
};

export type Program = keyof typeof PROGRAMS;

/** The program's path, if it is installed. For `postgres`, that of `initdb`. */
export function findProgram(program: Program) {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  // Debian keeps PostgreSQL's server programs off the PATH.
  if (program === "postgres") {
    folders.unshift(...globSync("*/bin", { cwd: "/usr/lib/postgresql", absolute: true, onlyDirectories: true }));
  }
  if (program === "mariadb" || program === "pgbouncer") folders.push("/usr/sbin");
  if (PROGRAMS[program].install.includes("install python3-")) folders.push("/usr/lib/python3/dist-packages");
  return PROGRAMS[program].names.flatMap((name) => folders.map((folder) => path.join(folder, name))).find(existsSync);
}

/** A `describe` that needs programs. Without one it is skipped, saying how to install it; under `CI=true` it fails. */
export function describeWith(needs: Program | Program[], name: string, suite: () => void) {
  const missing = [needs].flat().find((program) => !findProgram(program));
  if (!missing) return describe(name, suite);
  const message = `"${name}" needs ${missing}. Install it with: ${PROGRAMS[missing].install}`;
  if (process.env.CI === "true") {
    return it(name, () => {
      throw new Error(message);
    });
  }
  process.stderr.write(`Skipped: ${message}\n`);
  return it.skip(`${name} (needs ${missing})`, () => {});
}

export interface TestServer {
  url: string;
  port: number;
  /** Ends the server at once, as a crash would, and keeps its data. */
  stop(): Promise<void>;
  /** Starts it again on the same port, stopping it first if it runs. */
  restart(): Promise<void>;
  /** Stops it and removes its data. Call it in `afterAll`. */
  close(): Promise<void>;
}

/** A port that the system has just found free. */
export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

interface Recipe {
  folder: string;
  program: string;
  args: (port: number) => string[];
  options?: SpawnOptions;
  ready: RegExp;
  stopSignal: NodeJS.Signals;
  url: (port: number) => string;
}

async function launch({ program, args, options, ready }: Recipe, port: number) {
  const child = spawn(program, args(port), { ...options, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  await new Promise<void>((resolve, reject) => {
    const read = (chunk: Buffer) => {
      output = output.slice(-4000) + chunk.toString();
      if (ready.test(output)) resolve();
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    child.on("error", reject).on("close", () => reject(new Error(`${program} did not start:\n${output}`)));
  });
  return child;
}

async function serve(recipe: Recipe): Promise<TestServer> {
  const port = await freePort();
  let child: ChildProcess = await launch(recipe, port);
  const kill = () => child.kill(recipe.stopSignal);
  process.on("exit", kill);
  const stop = async () => {
    if (kill()) await once(child, "exit");
  };
  return {
    url: recipe.url(port),
    port,
    stop,
    async restart() {
      await stop();
      child = await launch(recipe, port);
    },
    async close() {
      await stop();
      process.off("exit", kill);
      rmSync(recipe.folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

/** PostgreSQL refuses to run as root. */
function postgresUser() {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync("id", [flag, "postgres"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

/** Starts an empty PostgreSQL. `createDatabase()` gives the URL of a new database in it. */
export async function startPostgres() {
  const initdb = realpathSync(findProgram("postgres") ?? "initdb");
  const folder = mkdtempSync(path.join(tmpdir(), "taskflow-postgres-"));
  const user = postgresUser();
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };
  execFileSync(initdb, ["-D", folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"], options);
  const settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "shared_buffers=16MB"];
  const address = (port: number, database: string) => `postgres://postgres@127.0.0.1:${port}/${database}`;
  const server = await serve({
    folder,
    program: path.join(path.dirname(initdb), "postgres"),
    args: (port) => ["-D", folder, "-p", String(port), ...settings.flatMap((setting) => ["-c", setting])],
    options,
    ready: /ready to accept connections/,
    stopSignal: "SIGQUIT",
    url: (port) => address(port, "postgres"),
  });
  let databases = 0;
  const createDatabase = async () => {
    const name = `test_${++databases}`;
    const { Client } = await import("pg");
    const client = new Client(server.url);
    await client.connect();
    await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
    return address(server.port, name);
  };
  return { ...server, folder, createDatabase };
}

/** Starts a PgBouncer with its stock settings, in front of the PostgreSQL on that port. */
export function startPgbouncer(postgresPort: number, mode: "session" | "transaction") {
  const folder = mkdtempSync(path.join(tmpdir(), "taskflow-pgbouncer-"));
  const user = postgresUser();
  if (user) chownSync(folder, user.uid, user.gid);
  const args = (port: number) => {
    const settings = `listen_addr=127.0.0.1\nlisten_port=${port}\nunix_socket_dir=\nauth_type=any\npool_mode=${mode}`;
    const databases = `* = host=127.0.0.1 port=${postgresPort} user=postgres`;
    writeFileSync(path.join(folder, "settings.ini"), `[databases]\n${databases}\n[pgbouncer]\n${settings}\n`);
    return ["settings.ini"];
  };
  return serve({
    folder,
    program: findProgram("pgbouncer") ?? "pgbouncer",
    args,
    options: { ...user, cwd: folder },
    ready: /process up/,
    stopSignal: "SIGKILL",
    url: (port) => `postgres://postgres@127.0.0.1:${port}/postgres`,
  });
}

/** Starts an empty MariaDB, which lets anyone in. `createDatabase()` gives the URL of a new database in it. */
export async function startMariadb(settings: string[] = []) {
  const folder = mkdtempSync(path.join(tmpdir(), "taskflow-mariadb-"));
  const small = ["--innodb-buffer-pool-size=16M", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"];
  const files = [`--datadir=${folder}`, `--socket=${folder}/socket`, `--user=${userInfo().username}`];
  execFileSync("mariadb-install-db", ["--no-defaults", ...files, ...small, "--skip-test-db"], { stdio: "ignore" });
  const access = ["--bind-address=127.0.0.1", "--skip-grant-tables", "--character-set-server=utf8mb4"];
  const server = await serve({
    folder,
    program: findProgram("mariadb") ?? "mariadbd",
    args: (port) => ["--no-defaults", `--port=${port}`, ...files, ...access, ...small, ...settings],
    ready: /ready for connections/,
    stopSignal: "SIGKILL",
    url: (port) => `mysql://root@127.0.0.1:${port}`,
  });
  let databases = 0;
  const createDatabase = async () => {
    const name = `test_${++databases}`;
    const { createConnection } = await import("mysql2/promise");
    const client = await createConnection(server.url);
    await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
    return `${server.url}/${name}`;
  };
  return { ...server, createDatabase };
}

/** Starts an empty Redis. It forgets everything at a restart, unless `persist` is set. */
export function startRedis({ persist = false } = {}) {
  const folder = mkdtempSync(path.join(tmpdir(), "taskflow-redis-"));
  const storage = ["--dir", folder, "--save", "", "--appendonly", persist ? "yes" : "no", "--appendfsync", "always"];
  return serve({
    folder,
    program: findProgram("redis") ?? "redis-server",
    args: (port) => ["--bind", "127.0.0.1", "--port", String(port), ...storage],
    ready: /Ready to accept connections/,
    stopSignal: "SIGKILL",
    url: (port) => `redis://127.0.0.1:${port}`,
  });
}
