import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Locator } from "playwright-core";
import { describe, expect, it } from "vitest";
import { startSmtp } from "../support/loopback.js";
import { describeWith } from "../support/servers.js";
import { BROWSER, button, confirm, countOf, link, panel, textOf, useWebApp } from "./browser.js";

const LOAD = "load_the_orders_of_every_region_into_the_warehouse";

const isCut = (name: Locator) => name.evaluate((element) => element.scrollWidth > element.clientWidth);

const changing = (flow: string) => `
  import { dag, task, taskGroup, type Flow } from "taskflow-ts";
  @dag({ id: "changing", schedule: "0 0 1 1 *" })
  export class Changing {
    @task() step() { throw new Error("broken"); }
    @taskGroup({ id: "load" }) group(this: Flow<Changing>) { this.step(); }
    flow(this: Flow<Changing>) { ${flow}; }
  }`;

describeWith(BROWSER, "the web app, on call", () => {
  const app = useWebApp("on-call", "dev");
  const lines = (text: string) => text.split("\n").filter(Boolean);

  describe("the DAG list", () => {
    it("leads with what needs attention, counts it and filters by it", async () => {
      await app.finished("sales", { fail: true });
      await app.server.reaches(await app.server.trigger("waiting"), "review", "waiting");
      await app.server.trigger("slow");
      const page = await app.open("/");
      const names = () => expect.poll(async () => (await page.locator(".dag-name a").allInnerTexts()).slice(0, 4));
      await names().toEqual(["sales", "slow", "waiting", "chatty"]);
      await textOf(page.getByRole("group", { name: "Needs attention" })).toMatch(
        /1\s+Failing\s+0\s+No worker\s+1\s+Late\s+1\s+Needs approval/,
      );
      await button(page, "1 Late").click();
      await names().toEqual(["slow"]);
      await page.goto(`${app.server.url}/?lastRun=failed`);
      await names().toEqual(["sales"]);
      expect(await app.project.json("dags", "list", "--last-run", "failed")).toMatchObject([
        { dagId: "sales", attention: ["failing"] },
      ]);

      // A success for an earlier date is not the last run, and hides no failure.
      await app.server.ended(
        (await app.server.call("triggerRun", { dagId: "sales", logicalDate: "2020-01-01" })).runId,
      );
      await page.reload();
      await names().toEqual(["sales"]);
      const first = await app.server.call("listDags", { sort: "attention", limit: 2 });
      const second = await app.server.call("listDags", { sort: "attention", limit: 2, cursor: first.next! });
      expect([...first.items, ...second.items].map(({ dagId }) => dagId)).toEqual([
        "sales",
        "slow",
        "waiting",
        "chatty",
      ]);
    });

    it("is as it was left after Back, and stays signed in after a stale link", async () => {
      const page = await app.open("/");
      await page.getByRole("searchbox").fill("quiet");
      await page.waitForURL(/search=quiet/);
      const table = page.getByRole("table");
      await countOf(link(page, "sales")).toBe(0);
      await expect.poll(() => table.evaluate((element) => ((element.scrollTop = 7000), element.scrollTop))).toBe(7000);
      for (const back of [() => page.goBack(), () => link(page.getByRole("main"), "DAGs").click()]) {
        await link(page, "quiet_130").click();
        await link(page, "Grid").waitFor();
        await back();
        await expect.poll(() => table.evaluate((element) => element.scrollTop)).toBe(7000);
        expect(await page.getByRole("searchbox").inputValue()).toBe("quiet");
      }
      await page.goto(`${app.server.url}/pools#token=stale`);
      await textOf(page.getByRole("status")).toContain("you stay signed in");
      await link(page, "default_pool").waitFor();
    });
  });

  describe("waits", () => {
    it("are counted by instance, and blamed on the holders of the right run", async () => {
      const [first] = await app.server.runsOf("slow");
      const second = await app.server.trigger("slow");
      const why = async () => (await app.server.call("why", { runId: second, taskId: "hold" })).steps;
      await expect.poll(async () => (await why()).some(({ text }) => text.includes("is running, in run"))).toBe(true);
      const page = await app.open(`/runs/${second}/tasks/hold?map=4`);
      await textOf(panel(page).getByRole("note")).toContain(`in run ${second}`);
      expect(await panel(page).innerText()).not.toContain(first!.runId);

      await app.server.call("setPool", { name: "default_pool", slots: 0 });
      const runId = await app.server.trigger("cities");
      await page.goto(`${app.server.url}/pools?name=default_pool`);
      await textOf(page.getByRole("row", { name: runId })).toMatch(/Queued\s+visit[^]*3 instances waiting/);
      expect((await app.server.call("getPool", { name: "default_pool" })).waiting).toBeGreaterThanOrEqual(3);
      await app.server.call("cancelRuns", { runIds: [first!.runId, second, runId] });
      await app.server.call("setPool", { name: "default_pool", slots: 128 });
    });

    it("end for a whole queue at once, and for the runs that are ticked", async () => {
      const queued = await Promise.all([1, 2].map(() => app.server.trigger("waiting")));
      const states = () => expect.poll(async () => (await app.server.runsOf("waiting")).map(({ state }) => state));
      const page = await app.open("/dags/waiting?view=runs&state=queued");
      await page.getByLabel("Choose all").check();
      await button(page, "Cancel").click();
      await button(page, "Cancel 2 runs").waitFor();
      queued.push(await app.server.trigger("waiting"));
      await textOf(page.getByRole("dialog")).toContain("Cancel 3 runs");
      await confirm(page, "Cancel 3 runs");
      await states().toEqual(["running", "cancelled", "cancelled", "cancelled"]);

      await page.getByLabel("State").selectOption("cancelled");
      for (const runId of queued.sort().slice(1)) await page.getByLabel(`Choose ${runId}`).check();
      await button(page, "Resume").click();
      await button(page, "Resume 2 runs").waitFor();
      await app.server.call("resumeRuns", { runIds: [queued[1]!] });
      await textOf(page.getByRole("dialog")).toContain("1 run will be left alone");
      await confirm(page, "Resume 1 run");
      await states().toEqual(["running", "cancelled", "queued", "queued"]);
      expect(await app.project.json("runs", "cancel", "--dag", "waiting")).toMatchObject({ total: 3, refused: [] });
      await states().toEqual(["cancelled", "cancelled", "cancelled", "cancelled"]);
      await expect(app.server.call("cancelRuns", {})).rejects.toThrow("Say which runs");

      await link(page, "Audit log").click();
      await page.getByRole("searchbox").fill("RESUME run");
      await countOf(page.getByRole("row")).toBe(3);
      await textOf(page.getByRole("table")).toMatch(/Resume runs[^]*Total: 1/);
    });
  });

  describe("a DAG", () => {
    it("shows its doc safely, its whole names, and the task that grows slower", async () => {
      await Promise.all([0, 0, 0, 0].map((ms) => app.finished("sales", { ms })));
      await Promise.all([400, 400, 400].map((ms) => app.finished("sales", { ms })));
      const page = await app.open("/dags/sales");
      expect(await isCut(page.getByRole("grid").getByTitle(LOAD, { exact: true }))).toBe(false);
      await textOf(page.locator(".grid-date").first()).toMatch(/^\d{4}-/);
      await link(page, "Graph").click();
      expect(await isCut(page.locator(".node-name").getByTitle(LOAD))).toBe(false);

      await link(page, "Trends").click();
      await textOf(page.getByRole("row").nth(1)).toMatch(new RegExp(`^${LOAD}\\s+[\\d.]+× slower`));
      await countOf(page.getByRole("figure", { name: "Duration" }).getByRole("link")).toBe(9);

      await link(page, "Docs").click();
      const doc = page.locator(".markdown");
      await textOf(doc.getByRole("cell").locator("strong")).toBe("finance");
      expect(await doc.getByRole("link").allInnerTexts()).toEqual(["Runbook", "chart"]);
      expect(await doc.innerText()).toContain("<img src=x");
      expect(await doc.locator("img").count()).toBe(0);
      await page.goto(`${app.server.url}/dags/sales?task=${LOAD}`);
      await textOf(panel(page).locator("em")).toBe("every");
    });

    it("has the states of one run in its graph and its panel, and of one attempt in the panel", async () => {
      const [failed] = await app.server.runsOf("sales");
      const page = await app.open(`/dags/sales?view=graph&run=${failed!.runId}&task=${LOAD}`);
      await textOf(page.locator("a.node[aria-current=true]")).toContain("Failed");
      expect(await page.getByLabel("Run", { exact: true }).inputValue()).toBe(failed!.runId);

      await button(panel(page), "Clear").dblclick();
      await button(page, "Clear 1 instance").dblclick();
      await textOf(panel(page).locator(".state-badge")).toBe("Success");
      await page.getByLabel("Attempt").selectOption("1");
      await textOf(panel(page).locator(".state-badge")).toBe("Failed");
      await textOf(panel(page)).toContain("The instance is now: Success");
      expect((await app.server.call("listAudit", { action: "clearTask" })).items).toHaveLength(1);
    });

    it("keeps the failure of a task that became a group, and has no next run once deleted", async () => {
      const page = await app.open("/");
      app.project.write({ "dags/changing.ts": changing('this.step.override({ id: "load" })()') });
      await link(page, "changing").click();
      await app.finished("changing");
      app.project.write({ "dags/changing.ts": changing("this.group()") });
      await countOf(page.getByRole("rowheader")).toBe(2);
      await link(page, "load: Failed").click();
      await textOf(panel(page).getByRole("alert")).toContain("broken");

      await textOf(page.locator(".page-summary")).toContain("Next");
      app.project.write({ "dags/changing.ts": "export {};" });
      await textOf(page.getByRole("main")).toMatch(/not in the current build[^]*Failed/);
      expect(await page.getByRole("main").innerText()).not.toContain("Next");
    });

    it("leads from a DAG's former id to its present one", async () => {
      const page = await app.open("/");
      const source = changing("this.step()");
      app.project.write({ "dags/changing.ts": source });
      await link(page, "changing").click();
      await textOf(page.locator(".page-summary")).toContain("Next");
      app.project.write({
        "dags/changing.ts": source.replace('id: "changing"', 'id: "changed", formerly: "changing"'),
      });
      await textOf(page.locator(".page-notices")).toContain("This DAG is now named changed.");
      await page.locator(".page-notices").getByRole("link").click();
      await textOf(page.locator(".page-summary")).toContain("Next");
      expect(new URL(page.url()).pathname).toBe("/dags/changed");
    });

    it("says on a run's page that its alert was given up, and sends that again", async () => {
      let refusal: Error | undefined = Object.assign(new Error("no such user"), { responseCode: 550 });
      const smtp = await startSmtp({ onRcptTo: (_address, _session, done) => done(refusal) });
      await app.server.call("setConnection", { id: "mail", url: smtp.url });
      const page = await app.open("/");
      app.project.write({
        "dags/mailing.ts": `
          import { dag, task, type Flow } from "taskflow-ts";
          import { EmailNotifier } from "taskflow-ts/operators";
          @dag({ id: "mailing", onSuccess: new EmailNotifier({ to: "team@example.com", connection: "mail" }) })
          export class Mailing { @task() step() {} flow(this: Flow<Mailing>) { this.step(); } }`,
      });
      await link(page, "mailing").waitFor();
      await page.goto(`${app.server.url}/runs/${await app.finished("mailing")}`);
      await textOf(page.locator(".page-notices")).toMatch(/An alert was given up[^]*no such user/);
      refusal = undefined;
      await button(page, "Send again").click();
      await textOf(page.locator(".page-notices")).toBe("");
      await expect.poll(() => smtp.mails).toHaveLength(1);
    });
  });

  describe("a run", () => {
    it("that timed out says so, and takes notes from the page and the command line", async () => {
      const runId = await app.server.trigger("timed");
      const page = await app.open(`/runs/${runId}`);
      await textOf(page.getByRole("alert").first()).toContain("did not finish within its timeout");
      await textOf(page.getByRole("note")).toContain("optional failed, which is allowed");

      await button(page, "Note").click();
      await page.getByLabel("Text").fill("Asked **ops**");
      await confirm(page, "Save");
      await textOf(page.locator(".markdown strong")).toBe("ops");
      await app.project.taskflow("tasks", "note", runId, "optional", "Known to fail");
      await link(page.getByRole("note"), "optional").click();
      await textOf(panel(page)).toContain("Known to fail");
      await link(page, "Runs").click();
      await textOf(page.getByRole("table")).toContain("Asked **ops**");
      await expect(app.server.call("setNote", { runId, text: "Mine", expected: { text: "" } })).rejects.toThrow(
        "was changed",
      );
    });

    it("finds mapped items by label, and counts no pause before a resume as work", async () => {
      const runId = await app.finished("cities");
      const paused = sleep(2000);
      const page = await app.open(`/runs/${runId}/tasks/visit?view=timeline`);
      await page.getByRole("searchbox", { name: "Search labels" }).fill("zürich");
      await textOf(page.getByRole("list", { name: "Instances" })).toMatch(/^\[1\]\s+ZÜRICH 100%\s+\S+$/);
      expect(await panel(page).getByTitle("ZÜRICH 100%").count()).toBe(1);
      await button(panel(page), "Clear").click();
      await textOf(page.getByRole("table", { name: "Preview" })).toMatch(/^Instance\s+visit\[1\]\s*$/);
      await page.keyboard.press("Escape");
      expect((await app.server.call("listInstances", { runId, taskId: "visit", label: "%" })).items).toHaveLength(1);

      await paused;
      await app.server.call("resumeRun", { runId });
      await app.server.ended(runId);
      const { startedAt, endedAt, stretches = [] } = (await app.server.call("listRunTasks", { runId })).items[0]!;
      const work = stretches.reduce((sum, each) => sum + Date.parse(each.endedAt!) - Date.parse(each.startedAt), 0);
      expect(Date.parse(endedAt!) - Date.parse(startedAt!) - work).toBeGreaterThanOrEqual(2000);
      await countOf(page.getByRole("img", { name: /^Success, / })).toBe(stretches.length);
      expect(stretches.length).toBeGreaterThan(1);
    });

    it("searches a log as it grows, and shows a large text as text", async () => {
      const runId = await app.server.trigger("chatty");
      const page = await app.open(`/runs/${runId}/tasks/talk`);
      const log = page.getByRole("log");
      await textOf(log).toContain("ready");
      await page.getByRole("searchbox", { name: "Search the log" }).fill("disk full");
      await textOf(panel(page).getByRole("status")).toBe("No matches");
      app.project.write({ speak: "" });
      await textOf(panel(page).getByRole("status")).toBe("1 of 1");
      await textOf(log).toMatch(/filler\nready\ndisk full now/);
      const [view, match] = [await log.boundingBox(), await log.locator("[aria-current=true] mark").boundingBox()];
      expect(match!.y).toBeGreaterThan(view!.y);
      expect(match!.y).toBeLessThan(view!.y + view!.height);
      await button(page, "Go to the start").click();
      await expect.poll(async () => lines(await log.innerText())[0]).toMatch(/^#+ 100\.0%$/);

      await app.server.ended(runId);
      await link(page, "XComs").click();
      const row = page.getByRole("row", { name: runId });
      await textOf(row).toMatch(/a "line" of text[^]*400 kB/);
      await row.getByRole("button").click();
      const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
      expect(readFileSync(await download.path(), "utf8")).toBe('a "line" of text\n'.repeat(20_000));
      await button(page, "Show the whole value").click();
      await textOf(page.locator(".code-size")).toContain("340 kB");
      expect(lines(await page.locator(".code pre").innerText())[1]).toBe('a "line" of text');
    });
  });

  it("runs a past date again, shows its failure as repaired, reruns the period and deletes a run", async () => {
    const logicalDate = "2001-02-03T00:00:00.000Z";
    const { runId } = await app.server.call("triggerRun", { dagId: "sales", params: { fail: true }, logicalDate });
    await app.server.ended(runId);
    const page = await app.open(`/runs/${runId}`);
    await button(page, "Run again").click();
    await page.getByRole("dialog").getByLabel("fail").uncheck();
    await confirm(page, "Start the run");
    const [again] = (await app.server.call("listRuns", { dagId: "sales", limit: 1 })).items;
    expect(await app.server.ended(again!.runId)).toMatchObject({ logicalDate, state: "success" });

    await page.goto(`${app.server.url}/dags/sales?view=runs`);
    await page.getByLabel("Up to the logical date").fill("2001-02-03");
    await textOf(page.getByRole("main")).toMatch(/Repaired/);
    await button(page, "Rerun").click();
    await page.getByRole("dialog").getByLabel("From").fill("2001-02-01T00:00");
    await page.getByRole("dialog").getByLabel("To", { exact: true }).fill("2001-02-04T00:00");
    await button(page, "Rerun 1 run").waitFor();
    const other = await app.server.call("triggerRun", { dagId: "sales", logicalDate: "2001-02-02" });
    await app.server.ended(other.runId);
    await textOf(page.getByRole("dialog")).toContain("Rerun 2 runs");
    await app.server.call("deleteRun", { runId: other.runId });
    await confirm(page, "Rerun 1 run");
    await textOf(page.getByRole("main")).toContain("1/1");

    await page.goto(`${app.server.url}/runs/${runId}`);
    await button(page, "Delete the run").click();
    await confirm(page, "Delete the run");
    await expect(app.server.call("getRun", { runId })).rejects.toMatchObject({ status: 404 });
  });

  it("marks a result from the cache, and leads to its source", async () => {
    const source = await app.finished("summary");
    const page = await app.open(`/runs/${await app.finished("summary")}/tasks/summarise`);
    await textOf(panel(page)).toMatch(/Cached[^]*Its result is from the cache/);
    await link(panel(page).locator(".why-step"), "summarise").click();
    await textOf(panel(page)).toContain("It missed the cache");
    expect(page.url()).toContain(source);
  });
});

describeWith([BROWSER, "postgres"], "the web app, with a broker", () => {
  const app = useWebApp("on-call", "serve", { broker: true });

  it("shows the queue that nobody serves, and the DAG that is stuck in it", async () => {
    await app.server.trigger("cities");
    const page = await app.open("/workers");
    await textOf(page.getByRole("alert")).toContain(
      "No worker serves the queue default, which has 3 instances waiting",
    );
    await link(page, "DAGs").click();
    await textOf(page.getByRole("row").nth(1)).toMatch(/^cities\s+No worker/);
  });

  it("forecasts the run that waits, and what closing its pool would change", async () => {
    const page = await app.open("/forecast");
    await page.getByLabel("Pool to resize").selectOption("default_pool");
    await page.getByLabel("Slots").fill("0");
    await button(page, "Simulate").click();
    await textOf(page.getByRole("table")).toContain('Waits for the pool "default_pool": none → ');
    await page.getByRole("navigation", { name: "Parts of the forecast" }).getByText("Pools").click();
    await textOf(page.getByRole("table")).toMatch(/default_pool\s+\d+ of \d+/);
  });
});
