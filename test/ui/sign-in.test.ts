import { request as forward } from "node:http";
import path from "node:path";
import { openDatabase } from "@taskflow/runtime/store/open";
import { createTransport } from "@taskflow/server/client/transport";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { serviceProject } from "../service/projects.js";
import type { Project } from "../support/project.js";
import { CLIENT, listenOnLoopback, startProvider } from "../support/provider.js";
import { type Serve, startServe } from "../support/serve.js";
import { findProgram } from "../support/servers.js";
import { BROWSER, button, confirm, countOf, launch, link, panel, textOf } from "./browser.js";

const PEOPLE = {
  ana: { email: "ana@example.com", email_verified: true, groups: ["staff", "finance"] },
  bo: { email: "cfo", email_verified: false, groups: ["staff"] },
  cy: { email: "cy@example.com", groups: ["visitors", "constructor"] },
};
const ROLES = { staff: "viewer", finance: { role: "operator", tags: ["finance"] } };

describe.skipIf(!findProgram(BROWSER))("sign-in through a provider, behind a proxy with a path prefix", () => {
  let browser: Browser;
  let project: Project;
  let server: Serve;
  let provider: Awaited<ReturnType<typeof startProvider>>;
  let proxy: Awaited<ReturnType<typeof listenOnLoopback>>;
  let site: string;
  let stripsPrefix = false;
  const strays: string[] = [];

  beforeAll(async () => {
    proxy = await listenOnLoopback((request, response) => {
      const { url, method, headers } = request;
      if (!url!.startsWith("/tools/flow/")) return void (strays.push(url!), response.writeHead(404).end());
      const target = server.url + (stripsPrefix ? url!.slice("/tools/flow".length) : url);
      const sent = forward(target, { method, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      );
      request.pipe(sent.on("error", () => response.destroy()));
    });
    site = `${proxy.url}/tools/flow`;
    provider = await startProvider(`${site}/sign-in/callback`, PEOPLE);
    const signIn = { issuer: provider.url, clientId: CLIENT.id, roles: ROLES, sessionLength: "2h" };
    const config = `newDags: "paused", baseUrl: "${site}", signIn: ${JSON.stringify(signIn)}`;
    project = serviceProject("teams", { config, env: { TASKFLOW_CLIENT_SECRET: CLIENT.secret } });
    [server, browser] = await Promise.all([startServe(project), launch()]);
  });
  afterAll(async () => {
    await browser.close();
    provider.close();
    proxy.close();
  });

  async function open(at = "/") {
    const context = await browser.newContext({ viewport: { width: 1440, height: 860 }, reducedMotion: "reduce" });
    onTestFinished(() => context.close());
    const page = await context.newPage();
    await page.goto(site + at);
    return page;
  }
  async function signIn(page: Page, user: string) {
    await button(page, "Sign in with your account").click();
    await page.getByLabel("User").fill(user);
    await page.keyboard.press("Enter");
  }
  const tokenOf = async (page: Page) => await page.evaluate<string>('localStorage["taskflow/tools/flow.token"]');
  const status = (token: string) => createTransport(site, token).call("getStatus", {});

  it("leads back to the link that was opened, with the roles of a person's groups, until sign-out", async () => {
    const runId = await server.trigger("payroll_hidden");
    await server.reaches(runId, "sign", "waiting");
    const page = await open(`/runs/${runId}/tasks/sign?tab=details`);
    const finishing = page.waitForRequest("**/sign-in/finish");
    await signIn(page, "ana");
    await textOf(page.locator(".account")).toMatch(/ana@example.com\s+viewer, operator for finance/);
    expect(page.url()).toBe(`${site}/runs/${runId}/tasks/sign?tab=details`);
    await button(panel(page), "Answer").click();
    await confirm(page, "Send approval");
    await textOf(panel(page)).toMatch(/Approved by\s+ana@example.com/);

    await link(page, "DAGs").first().click();
    await link(page, "sales").first().waitFor();
    await countOf(button(page, /^Trigger /)).toBe(2);
    await countOf(button(page, "Trigger sales")).toBe(0);
    await link(page, "payroll_hidden").click();
    await page.locator(`a[href^="/tools/flow/runs/${runId}"]`).first().click();
    await page.waitForURL(`${site}/runs/${runId}*`);
    const token = await tokenOf(page);
    await expect(createTransport(site, token).call("pauseDag", { dagId: "sales" })).rejects.toMatchObject({
      status: 403,
    });
    expect(Date.parse((await status(token)).token.expiresAt!) - Date.now()).toBeCloseTo(2 * 3_600_000, -6);

    await page.goto(`${site}/command-line`);
    await button(page, "Show a token").click();
    const copy = await page.getByLabel("Token").inputValue();
    await button(page, "Sign out").click();
    await button(page, "Sign in with your account").waitFor();
    await expect(status(token)).rejects.toMatchObject({ status: 401 });
    expect((await status(copy)).token.name).toBe("ana@example.com");
    expect((await server.call("listAudit", { token: "ana@example.com" })).items).toMatchObject([
      { action: "approveTask" },
      { action: "signIn" },
    ]);
    expect(strays).toEqual([]);

    // The code has been used, so even its own verifier does not sign in again.
    const replayed = createTransport(site, "").call("finishSignIn", (await finishing).postDataJSON());
    await expect(replayed).rejects.toThrow("invalid_grant");
  });

  it("ends a session at its expiry, and takes no name from an address that is not verified", async () => {
    stripsPrefix = true;
    const page = await open();
    await signIn(page, "bo");
    await textOf(page.locator(".account")).toMatch(/^bo\s+viewer/);
    const db = await openDatabase(path.join(project.root, ".taskflow/taskflow.db"));
    await db.run("UPDATE sessions SET expires_at = ? WHERE name = 'bo'", [Date.now()]);
    await db.close();
    // The link is gone already if a request of the page's own has met the expiry.
    await page.evaluate(`document.querySelector('a[href$="/runs"]')?.click()`);
    await textOf(page.getByRole("alert")).toContain("has expired");
    expect(strays).toEqual([]);
  });

  it("does not say that a DAG which tags hide has left the build", async () => {
    const { token } = await server.call("createToken", { name: "narrow", role: "viewer", tags: ["finance"] });
    const page = await open(`/dags/sales#token=${token}`);
    await textOf(page.getByRole("main")).toContain('There is no DAG "sales"');
    expect(await page.getByRole("main").innerText()).not.toContain("current build");
  });

  it("gives nothing to someone with no role", async () => {
    const page = await open();
    await signIn(page, "cy");
    await textOf(page.getByRole("alert")).toContain("cy@example.com has no role here");
    expect(await tokenOf(page)).toBeUndefined();
  });

  it("refuses an answer whose state is that of another sign-in", async () => {
    const page = await open();
    await button(page, "Sign in with your account").click();
    await page.getByLabel("User").waitFor();
    await page.goto((await server.call("startSignIn", {})).url);
    await page.getByLabel("User").fill("ana");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("alert")).toContain("was not started in this tab");
    expect(await tokenOf(page)).toBeUndefined();
  });

  it("says that the provider is down, and still takes a token", async () => {
    provider.state.down = true;
    const page = await open();
    await button(page, "Sign in with your account").click();
    await textOf(page.getByRole("alert")).toContain(`The sign-in provider at ${provider.url} does not answer`);
    await page.getByLabel("Token").fill(server.token);
    await button(page, "Sign in").click();
    await textOf(page.locator(".account")).toContain("admin");
  });
});
