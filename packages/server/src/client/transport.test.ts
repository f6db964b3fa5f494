import { expect, it } from "vitest";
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
