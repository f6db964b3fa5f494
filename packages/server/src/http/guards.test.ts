import { Hono } from "hono";
import { expect, it } from "vitest";
import { ownPagesOnly } from "./guards.js";

it("takes a page at the public address for its own, when a proxy has rewritten Host", async () => {
  const app = new Hono().use(ownPagesOnly(() => "http://tools.example/taskflow")).get("/", ({ text }) => text(""));
  const from = async (origin: string) => (await app.request("/", { headers: { origin, host: "127.0.0.1" } })).status;
  expect([await from("http://tools.example"), await from("http://tools.example:81")]).toEqual([200, 403]);
});
