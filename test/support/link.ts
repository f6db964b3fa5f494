import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A network between a client and the test's PostgreSQL at `url`, which counts round trips and can fail. */
export async function startLink(url: string) {
  const { port } = new URL(url);
  const link = {
    url,
    /** How often a client has written after an answer. */
    trips: 0,
    /** What happens to the next write: it is `delayed` until `deliver`, or `unanswered`. Either resets the client. */
    fault: undefined as "delayed" | "unanswered" | undefined,
    /** Resolves once the server has dealt with what was delayed. */
    deliver: async (): Promise<unknown> => undefined,
  };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: Number(port), host: "127.0.0.1", noDelay: true });
    let isAnswered = true;
    const end = () => void far.end();
    for (const socket of [near, far]) socket.on("error", () => {});
    far.on("data", () => (isAnswered = true)).pipe(near);
    near.on("close", end).on("data", (bytes: Buffer) => {
      if (isAnswered) link.trips++;
      isAnswered = false;
      const { fault } = link;
      if (!fault) return void far.write(bytes);
      link.fault = undefined;
      far.unpipe().resume();
      link.deliver = () => once(far.end(bytes), "close");
      const reset = () => near.off("close", end).destroy();
      if (fault === "delayed") reset();
      else void link.deliver().then(reset);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  link.url = url.replace(`:${port}/`, `:${(server.address() as AddressInfo).port}/`);
  return link;
}
