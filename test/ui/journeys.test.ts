import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { describeWith } from "../support/servers.js";
import {
  BROWSER,
  button,
  confirm,
  countOf,
  expectFocus,
  heading,
  link,
  panel,
  tabTo,
  textOf,
  useWebApp,
} from "./browser.js";

describeWith(BROWSER, "the web app", () => {
  const app = useWebApp("pipelines");
  const lastRun = async (dagId: string) => (await app.server.runsOf(dagId)).at(-1)!;

  describe("runs", () => {
    it("triggers from the params form, follows a failure live, clears it and sees it succeed", async () => {
      const page = await app.open("/");
      await button(page, "Trigger orders").click();
      await page.getByLabel("region").fill("mars");
      await page.getByLabel("limit").fill("25");
      await page.getByLabel("mode").selectOption("full");
      await button(page, "Start the run").click();
      await textOf(page.locator(".field", { hasText: "region" })).toContain("We do not deliver there");
      await page.getByLabel("region").fill("eu");
      await confirm(page, "Start the run");
      expect((await lastRun("orders")).params).toEqual({ region: "eu", limit: 25, mode: "full", dryRun: false });
      await expectFocus(page.getByRole("main"));

      await link(page, /^Running load/).click();
      await textOf(page.getByRole("log")).toContain("loading eu");
      app.project.write({ "open-eu": "" });
      await textOf(page.getByRole("log")).toContain("the warehouse refused the connection");
      await textOf(panel(page).getByRole("alert")).toContain("warehouse is down");
      await textOf(heading(page)).toContain("Failed");

      await link(page, /^Upstream failed report/).click();
      await link(panel(page).getByRole("note"), "load").click();
      await app.server.call("setVariable", { key: "warehouse", value: "up" });
      await button(panel(page), "Clear").click();
      await expect
        .poll(() => page.getByRole("table", { name: "Preview" }).getByRole("cell").allInnerTexts())
        .toEqual(["load", "report"]);
      expect((await lastRun("orders")).state).toBe("failed");
      await confirm(page, "Clear 2 instances");
      await textOf(heading(page)).toContain("Success");
      await textOf(page.getByRole("log")).toBe("loading eu\nloaded");
      await app.server.call("deleteVariable", { key: "warehouse" });
    });

    it("asks again for a secret param when a run is repeated, and hides it in JSON", async () => {
      const runId = await app.server.trigger("orders", { region: "never", apiKey: "first-key" });
      await app.server.call("cancelRun", { runId });
      await app.server.ended(runId);
      const page = await app.open(`/runs/${runId}`);
      await button(page, "Run again").click();
      await button(page, "Start the run").click();
      await textOf(page.locator(".field", { hasText: "apiKey" })).toContain("Enter it again");
      expect(await page.getByLabel("apiKey").getAttribute("type")).toBe("password");
      await page.getByLabel("apiKey").fill("second-key");
      await button(page, "JSON").click();
      const json = page.getByLabel("params");
      expect(JSON.parse(await json.inputValue())).toEqual({ region: "never", apiKey: "***" });
      await json.fill('{ "region": "never", "apiKey": "***", "limit": 3 }');
      await button(page, "Form").click();
      expect(await page.getByLabel("apiKey").inputValue()).toBe("second-key");
      await button(page, "JSON").click();
      const sent = page.waitForRequest((request) => request.method() === "POST");
      await confirm(page, "Start the run");
      expect((await sent).postDataJSON().params).toEqual({ region: "never", apiKey: "second-key", limit: 3 });
      const again = await lastRun("orders");
      expect(again.runId).not.toBe(runId);
      expect(again.params).toMatchObject({ region: "never", apiKey: "***" });
      await app.server.call("cancelRun", { runId: again.runId });
      await app.server.ended(again.runId);
    });

    it("cancels a run, marks a task and resumes", async () => {
      const runId = await app.server.trigger("orders", { region: "never" });
      await app.server.reaches(runId, "load", "running");
      const page = await app.open(`/runs/${runId}/tasks/load`);
      await button(page, "Cancel").click();
      await confirm(page, "Cancel the run");
      await textOf(heading(page)).toContain("Cancelled");
      await button(page, "Resume").click();
      await confirm(page, "Resume the run");
      await textOf(heading(page)).toContain("Running");
      await button(page, "Mark").click();
      await confirm(page, "Mark as success");
      await textOf(heading(page)).toContain("Success");
    });

    it("warns in an open dialog of someone else's repair, and marks with every digit of a result", async () => {
      const runId = await app.finished("markup");
      const taskId = "print";
      const page = await app.open(`/runs/${runId}/tasks/${taskId}`);
      await button(page, "Mark").click();
      const previewed = page.waitForRequest((request) => /12345678901234567891/.test(request.postData() ?? ""));
      await page.getByLabel("Result").pressSequentially("12345678901234567891");
      await previewed;
      await app.server.call("markTask", { runId, taskId, state: "success", result: 1 });
      await textOf(page.getByRole("dialog")).toMatch(/The run has changed[^]*Nothing that is chosen/);

      await button(page, "Back").click();
      await app.server.ended(runId);
      await app.server.call("clearTask", { runId, taskId: "text" });
      await app.server.ended(runId);
      const marked = "Marked instances among them: 1. Those keep their mark";
      expect((await app.project.taskflow("resume", runId, "--dry-run")).stdout).toContain(marked);
      expect((await app.project.taskflow("why", runId, taskId)).stdout).toContain("A resume drops them");
      await button(page, "Resume").click();
      await textOf(page.getByRole("dialog")).toContain(marked);
      await button(page, "Back").click();

      await button(page, "Clear").click();
      await button(page, "Clear 1 instance").waitFor();
      await app.server.call("deleteRun", { runId });
      await expect.poll(() => button(page, "Clear 1 instance").isDisabled()).toBe(true);
    });

    it("marks only the items that the filter shows, and shows what that leaves stale", async () => {
      const shards = await app.finished("shards");
      const page = await app.open(`/runs/${shards}/tasks/shard.copy?only=failed`);
      await button(page, "Mark").click();
      await page.getByRole("dialog").getByText("Skipped", { exact: true }).click();
      await textOf(page.getByRole("table", { name: "Preview" })).toMatch(/^Instance\s+shard.copy\[1.1\]\s*$/);
      await confirm(page, "Mark as skipped");
      await textOf(panel(page)).toMatch(/3 success[^]*1 skipped|1 skipped[^]*3 success/);

      await page.goto(`${app.server.url}/runs/${shards}/tasks/shard.parts?map=0`);
      await button(page, "Mark").click();
      await page.getByRole("dialog").getByText("Skipped", { exact: true }).click();
      await textOf(page.getByRole("dialog")).toMatch(/2 instances will keep[^]*stays on its build/);
      await confirm(page, "Mark as skipped");
      await textOf(heading(page)).toContain("Stale");
      await page.goto(`${app.server.url}/dags/shards`);
      await page.getByRole("grid").getByRole("img", { name: "Stale" }).first().waitFor();
    });

    it("opens the attempt that a callback's logUrl names, after signing in", async () => {
      const runId = await app.finished("shards");
      const logUrl = async () =>
        (await app.server.call("listVariables", {})).items.find(({ key }) => key === "log_url")?.value;
      await expect.poll(logUrl).toContain(runId);
      const page = await app.open((await logUrl())!.slice(app.server.url.length), { token: "" });
      await page.getByLabel("Token").fill("wrong");
      await button(page, "Sign in").click();
      await textOf(page.getByRole("alert")).toContain("The token is wrong");
      await page.getByLabel("Token").fill(app.server.token);
      await button(page, "Sign in").click();
      await textOf(page.getByRole("log")).toContain("copying b1 on attempt 3");

      await page.goto(`${app.server.url}/runs/${runId}/tasks/shard.copy?map=1.1&attempt=2`);
      await textOf(page.getByRole("log")).toContain("copying b1 on attempt 2");
      await link(page, "All instances").click();
      await countOf(page.getByRole("list", { name: "Instances" }).getByRole("link")).toBe(4);
      await button(page, "1 failed").click();
      await textOf(page.getByRole("list", { name: "Instances" })).toMatch(/^\[1\.1\]\s+part b1\s+b1 is corrupt/);
    });

    it("answers an approval with its form, and leads to the run that was then triggered", async () => {
      const page = await app.open("/approvals");
      await textOf(page.getByRole("main")).toContain("Nothing is waiting");
      const runId = await app.server.trigger("release");
      await button(page, "Answer").click();
      await page.getByLabel("percent").fill("40");
      await confirm(page, "Send approval");
      expect((await app.server.ended(runId)).result).toEqual({ percent: 40 });
      await textOf(page.getByRole("main")).toContain("Nothing is waiting");

      await page.goto(`${app.server.url}/runs/${runId}?view=details`);
      await page.getByRole("region", { name: "Linked runs" }).getByRole("link").first().click();
      await link(page, /^Success greet/).click();
      await link(panel(page), "Details").click();
      await textOf(page.getByRole("region", { name: /^Rendered/ })).toContain("echo hello");
    });

    it("backfills the dates that it previewed, and follows an asset's update to the run that it started and back", async () => {
      const page = await app.open("/dags/nightly", { timezoneId: "UTC" });
      await button(page, "Backfill").click();
      await page.getByLabel("From").fill("2020-01-01T00:00");
      await page.getByLabel("To", { exact: true }).fill("2022-06-01T00:00");
      await button(page, "Start 3 runs").waitFor();
      await app.server.call("startBackfill", { dagId: "nightly", from: "2020-01-01", to: "2020-01-01" });
      await textOf(page.getByRole("dialog")).toContain("Keeps its run");
      await confirm(page, "Start 2 runs");
      await textOf(page.getByRole("table", { name: "Backfills" })).toContain("2/2");
      await link(page, "Assets").click();
      await link(page, "s3://bucket/a b?c=d&e%20f").click();
      const updates = page.getByRole("table", { name: "Updates" });
      await countOf(link(updates, "nightly.greet")).toBeGreaterThanOrEqual(3);
      const consumers = page.getByRole("region", { name: "Scheduled on it" });
      await textOf(consumers).toContain("Waits for an update of db://<b>rates.");
      await app.server.call("updateAsset", { uri: "db://<b>rates", logicalDate: "2021-01-01", metadata: { eur: 2 } });
      await link(updates, "Success yearbook").waitFor();
      await link(updates, "Success yearbook").click();
      const triggers = page.getByRole("region", { name: "Started by" });
      await textOf(triggers).toContain('{"eur":2}');
      await link(triggers, "nightly.greet").click();
      await textOf(panel(page)).toContain("hello world");

      await page.goto(`${app.server.url}/dags/yearbook?view=assets`);
      const waits = page.getByRole("table", { name: "Waiting runs" });
      await textOf(waits).toContain("2020-01-01");
      await textOf(waits).not.toContain("2021-01-01");
      await link(waits, "db://<b>rates").first().click();
      await link(page, "Lineage").click();
      await expect
        .poll(async () => (await page.locator(".node-name").allInnerTexts()).sort())
        .toEqual(["db://<b>rates", "s3://yearbooks", "yearbook"]);
      await page.goto(`${app.server.url}/assets?view=lineage`);
      await link(page, "db://customers asset").waitFor();
      await link(page, "nightly DAG").click();
      await textOf(heading(page)).toContain("nightly");
    });
  });

  describe("views", () => {
    it("searches and pauses DAGs, and keeps the filter in the address", async () => {
      const page = await app.open("/");
      await link(page, "shards").waitFor();
      await page.keyboard.press("/");
      await page.keyboard.type("financ");
      await countOf(link(page, "shards")).toBe(0);
      await page.reload();
      await textOf(page.getByRole("table")).toContain("At 06:00");
      await page.getByRole("switch", { name: "Schedule of orders" }).click();
      await textOf(page.getByRole("table")).toContain("Paused");
      expect((await app.server.call("getDag", { dagId: "orders" })).paused).toBe(true);
    });

    it("takes an on-call round by keyboard, and never drops the focus", async () => {
      app.project.write({ "open-round": "" });
      await app.server.call("setVariable", { key: "round", value: "old" });
      await app.finished("orders", { region: "round" });
      await app.server.call("unpauseDag", { dagId: "orders" });
      const page = await app.open("/?search=orders&status=active");
      const [main, dialog] = [page.getByRole("main"), page.getByRole("dialog")];
      await tabTo(button(page, "Skip to the content"));
      await tabTo(page.getByRole("switch"), "Space");
      await textOf(main).toContain("No DAGs match");
      await expectFocus(main);
      await tabTo(button(page, "Paused"));
      await tabTo(page.locator(".recent a").first());
      await expectFocus(main);
      await tabTo(link(page, "load failed"));
      await expectFocus(panel(page));
      await textOf(page.getByRole("log")).toContain("the warehouse refused");

      await tabTo(button(panel(page), "Clear"));
      await tabTo(button(dialog, "Clear 2 instances"));
      await expectFocus(button(panel(page), "Clear"));
      await textOf(page.getByLabel("Attempt")).toContain("Attempt 2 · Failed");
      await tabTo(button(panel(page), "Mark"));
      await button(dialog, "Mark as success").click({ trial: true });
      await tabTo(button(dialog, "Mark as success"));
      await expectFocus(button(panel(page), "Mark"));
      await tabTo(page.getByLabel("Attempt"), "ArrowUp");
      await textOf(panel(page)).toContain("This is attempt 1");
      await expectFocus(page.getByLabel("Attempt"));
      await tabTo(link(page, "Show the latest"));
      await expectFocus(panel(page));
      for (const key of ["/", "x", "Escape"]) await page.keyboard.press(key);
      await expectFocus(page.getByRole("searchbox"));
      await page.keyboard.press("Escape");
      await expectFocus(main);

      await tabTo(link(page, "Variables"));
      await expectFocus(main);
      await tabTo(button(page, "Edit round"));
      await page.keyboard.type("new ");
      await tabTo(button(dialog, "Save"));
      await expectFocus(button(page, "Edit round"));
      await textOf(page.getByRole("row", { name: "round" })).toContain("new");
      await tabTo(button(page, "Delete round"));
      await tabTo(button(dialog, "Delete"));
      await countOf(button(page, "Delete round")).toBe(0);
      await countOf(page.locator("main:focus, main :focus")).toBe(1);
    });

    it("works the grid by keyboard", async () => {
      await app.finished("shards");
      const page = await app.open("/dags/shards");
      const grid = page.getByRole("grid");
      await countOf(grid.getByRole("rowheader")).toBe(3);
      await grid.press("Enter");
      await countOf(grid.getByRole("rowheader")).toBe(1);
      for (const key of ["Enter", "End", "Enter"]) await grid.press(key);
      await textOf(panel(page)).toContain("4 instances");
      await page.keyboard.press("Escape");
      await countOf(panel(page)).toBe(0);
    });

    it("folds the graph's groups, and draws data edges apart from order edges", async () => {
      const page = await app.open("/dags/shards?view=graph");
      await countOf(page.locator("a.node")).toBe(2);
      await button(page, /^shard/).click();
      await textOf(page.locator(".node-folded")).toContain("2 tasks");
      await page.goto(`${app.server.url}/dags/orders?view=graph`);
      for (const kind of ["data", "order"]) await countOf(page.locator(`.edge-${kind}[d^=M]`)).toBe(1);
    });

    it("shows times in the local zone or UTC, and remembers that and the theme", async () => {
      const { runId } = await app.server.call("triggerRun", { dagId: "nightly", logicalDate: "2025-07-01T22:00:00Z" });
      const page = await app.open(`/runs/${runId}`, { timezoneId: "Asia/Tokyo" });
      await textOf(page.locator(".page-summary")).toContain("2025-07-02 07:00:00");
      await button(page, "UTC").click();
      await button(page, "Dark theme").click();
      await page.reload();
      await textOf(page.locator(".page-summary")).toContain("2025-07-01 22:00:00");
      expect(await page.locator("html").getAttribute("data-theme")).toBe("dark");
    });

    it("reaches a log at the width of a phone", async () => {
      await app.finished("nightly");
      const page = await app.open("/pools", { viewport: { width: 390, height: 800 } });
      await button(page, "Menu").click();
      await link(page, "DAGs").click();
      await link(page, "nightly").click();
      await link(page, "greet: Success").first().click();
      await textOf(page.getByRole("log")).toContain("hello world");
      expect(await panel(page).boundingBox()).toMatchObject({ x: 0, width: 390 });
    });

    it("shows markup from a task as text", async () => {
      const markup = `<img src=x onerror=`;
      const runId = await app.finished("markup");
      const page = await app.open("/");
      const task = `/runs/${runId}/tasks/print`;
      const places = {
        "/": page.getByRole("table"),
        "/xcoms?dag=markup": page.getByRole("table"),
        [`/runs/${runId}`]: page.getByRole("alert"),
        [`/runs/${encodeURIComponent(`${markup}1>`)}`]: page.getByRole("main"),
        [task]: page.getByRole("log"),
        [`${task}?tab=xcom`]: panel(page).locator(".code"),
        [`${task}?tab=details`]: page.getByRole("region", { name: "Links" }),
      };
      for (const [path, place] of Object.entries(places)) {
        await page.goto(app.server.url + path);
        await textOf(place).toContain(markup);
        expect(await page.locator("main img, main b").count()).toBe(0);
      }
    });
  });

  describe("administration", () => {
    it("shows who holds a pool's slots and who waits, and lets the waiter in by resizing it", async () => {
      const page = await app.open("/pools");
      const resize = async (slots: string) => {
        await button(page, "Edit default_pool").click();
        await page.getByLabel("Slots").fill(slots);
        await confirm(page, "Save");
      };
      await resize("1");
      const runId = await app.server.trigger("pooled");
      await textOf(page.getByRole("row", { name: "default_pool" })).toMatch(/1 of 1\s+1 instance/);
      await link(page, "default_pool").click();
      await link(page, "hold[0]").click();
      await link(page, "All instances").click();
      await textOf(panel(page).getByRole("note")).toContain('pool "default_pool"');
      await link(page, "Pools").click();
      await resize("128");
      await textOf(page.getByRole("row", { name: "default_pool" })).toContain("2 of 128");
      app.project.write({ "let-go": "" });
      await app.server.ended(runId);

      await page.goto(`${app.server.url}/runs/${runId}?view=timeline`);
      await countOf(page.getByRole("img", { name: "On the critical path" })).toBe(1);
      await countOf(page.getByRole("img", { name: /^Later instances waited .* in default_pool/ })).toBe(1);
      await link(page, "SLA misses").click();
      await textOf(page.getByRole("table")).toContain(runId);
    });

    it("adds a pool, refuses its name a second time, deletes it, and audits that", async () => {
      const page = await app.open("/pools");
      const fill = async (slots: string) => {
        await button(page, "Add a pool").click();
        await page.getByLabel("Name").fill("gpu");
        await page.getByLabel("Slots").fill(slots);
      };
      await fill("4");
      await page.getByLabel("Description").fill("Two cards");
      await page.getByLabel("Rate", { exact: true }).fill("10");
      await page.getByLabel("Window in seconds").fill("30");
      await confirm(page, "Save");
      await textOf(page.getByRole("row", { name: "gpu" })).toContain("10 per 30");
      await fill("9");
      await button(page, "Save").click();
      await textOf(page.getByRole("dialog")).toContain("gpu exists already");
      await button(page, "Back").click();
      await textOf(page.getByRole("row", { name: "gpu" })).toMatch(/0 of 4[^]*Two cards/);
      await button(page, "Delete gpu").click();
      await confirm(page, "Delete");
      await countOf(link(page, "gpu")).toBe(0);
      await link(page, "Audit log").click();
      await textOf(page.getByRole("table")).toMatch(/Delete pool\s+gpu/);
    });

    it("imports and exports Variables without losing digits or showing secrets", async () => {
      const page = await app.open("/variables");
      const choose = (text: string) =>
        page
          .getByLabel("File")
          .setInputFiles({ name: "variables.json", mimeType: "application/json", buffer: Buffer.from(text) });
      await button(page, "Import").click();
      await choose("not json");
      await textOf(page.getByRole("alert")).toContain("Expected one JSON object");
      await choose('\uFEFF{\r\n"cursor": {"id": 12345678901234567890},\r\n"db_password": "hunter2-hunter2"}');
      await confirm(page, "Import 2 Variables");
      await button(page, "Edit cursor").click();
      await confirm(page, "Save");
      await button(page, "Edit db_password").click();
      await page.getByLabel("Description").fill("For the warehouse");
      await confirm(page, "Save");
      await textOf(page.getByRole("row", { name: "db_password" })).toMatch(/secret\s+For the warehouse/);
      expect((await app.project.taskflow("variables", "export")).stdout).toContain("hunter2-hunter2");

      const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export").click()]);
      const exported = readFileSync(await download.path(), "utf8");
      expect(exported).toContain('"cursor": {"id":12345678901234567890}');
      expect(exported + (await page.content())).not.toContain("hunter2");

      await button(page, "Edit cursor").click();
      await page.getByLabel("Visibility").selectOption("Secret");
      await confirm(page, "Save");
      await textOf(page.getByRole("row", { name: "cursor" })).toContain("secret");
    });

    it("adds a connection and masks its password", async () => {
      const page = await app.open("/connections");
      await button(page, "Add a connection").click();
      await page.getByLabel("Id").fill("warehouse");
      await page.getByLabel("URL").fill("postgres://etl:hunter2@db.invalid/orders");
      await confirm(page, "Save");
      await textOf(page.getByRole("table")).toContain("postgres://etl:***@db.invalid/orders");
      await button(page, "Edit warehouse").click();
      await page.getByLabel("URL").fill("postgres://etl:***@db.invalid/sales");
      await confirm(page, "Save");
      await textOf(page.getByRole("table")).toContain("postgres://etl:***@db.invalid/sales");
    });

    it("takes the token out of the address, offers a read-only one no actions, and signs it out when revoked", async () => {
      const runId = await app.finished("markup");
      const { token } = await app.server.call("createToken", { name: "viewer", role: "read" });
      const page = await app.open("/", { token });
      await link(page, "orders").waitFor();
      expect(page.url()).toBe(`${app.server.url}/`);
      const shown = {
        "/": "nightly",
        "/dags/orders": "Backfills",
        [`/runs/${runId}/tasks/print`]: "Stack trace",
        "/pools": "default_pool",
        "/variables": "Export",
      };
      for (const [path, text] of Object.entries(shown)) {
        await page.goto(app.server.url + path);
        await textOf(page.getByRole("main")).toContain(text);
        const actions = button(page, /^(Trigger|Backfill|Resume|Run again|Clear|Mark|Add|Edit|Delete|Import)/).or(
          page.getByRole("switch"),
        );
        expect(await actions.count()).toBe(0);
      }
      await app.server.call("revokeToken", { name: "viewer" });
      await textOf(page.getByRole("heading", { level: 1 })).toBe("Sign in to Taskflow");
    });
  });
});
