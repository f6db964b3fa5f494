import { expect, it, onTestFinished, vi } from "vitest";
import { startHttp } from "../../../../test/support/loopback.js";
import { createTransport } from "./transport.js";

it("follows no redirect, which would make a read of a change", async () => {
  const { url, requests } = await startHttp((request, response) =>
    request.url.startsWith("/old") ? response.writeHead(301, { location: request.url.slice(4) }).end() : { items: [] },
  );
  await expect(createTransport(`${url}/old`, "t").call("triggerRun", { dagId: "d" })).rejects.toThrow(
    "was redirected to /api/v1/dags/d/runs",
  );
  expect(requests).toHaveLength(1);
});

it.each([
  [200, "Check the address"],
  [404, "Check the address"],
  [413, "the proxy's limit"],
  [502, "behind the proxy"],
])("explains a page with status %d", async (status, fix) => {
  const { url } = await startHttp((_, response) => response.writeHead(status, { "content-type": "text/html" }).end());
  const { call, stream } = createTransport(url, "t");
  await expect(call("triggerRun", { dagId: "d" })).rejects.toThrow(fix);
  await expect(stream("events", {}).next()).rejects.toThrow(fix);
});

it.each(["", ".", ".."])("refuses the name %j, which a URL would drop", async (key) => {
  const { url, requests } = await startHttp(() => ({}));
  await expect(createTransport(url, "t").call("deleteVariable", { key })).rejects.toMatchObject({
    status: 400,
    issues: [{ field: "key" }],
  });
  expect(requests).toEqual([]);
});

it("gives up a stream that has gone silent", async () => {
  const { url } = await startHttp((_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write('data: {"type":"ready"}\n\n');
  });
  const events = createTransport(url, "t").stream("events", {});
  await events.next();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const refused = expect(events.next()).rejects.toThrow("sent nothing for 35 s");
  await vi.advanceTimersByTimeAsync(35_000);
  await refused;
});
