import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import { findProject, RemoteWorker } from "@taskflow/runtime/api";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { WorkerFlags } from "../commands/worker.js";
import { note, oneLine, plainText, print } from "../output.js";
import { untilStopped } from "../signals.js";
import { shieldScripts } from "../systemd.js";
import { withStore } from "../with-store.js";

/** With the one that listens, a worker has three. */
const CONNECTIONS = 2;

async function serveHealth(worker: RemoteWorker, port: number, host: string): Promise<Server> {
  const server = createServer((request, response) => {
    const { health } = worker;
    const status = request.url !== "/healthz" ? 404 : health.ok ? 200 : 503;
    response.writeHead(status, { "content-type": "application/json", connection: "close" }).end(JSON.stringify(health));
  });
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new TaskflowError(
      "failed",
      `The health check cannot listen: ${messageOf(error)}. Choose another --health-port.`,
    );
  });
  print(`Health check at http://${host}:${(server.address() as AddressInfo).port}/healthz`);
  return server;
}

export function work({
  queues,
  concurrency,
  name = `${hostname()}:${process.pid}`,
  healthPort,
  host,
}: WorkerFlags): Promise<void> {
  shieldScripts();
  return withStore(
    async (store) => {
      // Preparing the current build tells of a package that is missing or differs, before the worker takes a task.
      const current = await store.builds.current();
      if (current) await store.builds.folder(current.hash);
      const worker = await RemoteWorker.start(store, { name, queues, concurrency }, (message) =>
        note(plainText(message)),
      );
      let health: Server | undefined;
      try {
        health = healthPort === undefined ? undefined : await serveHealth(worker, healthPort, host);
        const stopped = untilStopped(worker);
        print(oneLine(`Worker ${name} serves ${queues.join(", ")}, up to ${concurrency} at once.`, 2000));
        await stopped;
      } finally {
        health?.close();
        await worker.stop({ drain: false });
      }
    },
    { ...findProject(), connections: CONNECTIONS },
  );
}
