import type { Page } from "playwright-core";
import { describe, expect, it } from "vitest";
import { describeWith } from "../support/servers.js";
import { BROWSER, button, confirm, countOf, expectFocus, link, textOf, useWebApp } from "./browser.js";

const field = (page: Page, label: string) => page.locator(".field", { has: page.getByLabel(label, { exact: true }) });

/** Replaces a field's text by pressing keys. In Firefox, `fill` sets a text in a way that React does not notice. */
async function type(page: Page, label: string, text: string) {
  await page.getByLabel(label).clear();
  await page.getByLabel(label).pressSequentially(text);
}

const withDefault = (rows: number) => `
  import { dag, empty } from "taskflow-ts";
  import { z } from "zod";
  @dag({ id: "edited", params: z.object({ rows: z.number().default(${rows}) }) })
  export class Edited { flow() { empty("nothing"); } }`;

describeWith(BROWSER, "the web app's forms", () => {
  const app = useWebApp("forms", "dev");
  const paramsOf = async (dagId: string) => (await app.server.runsOf(dagId)).map(({ params }) => params);

  describe("for a run", () => {
    it("run what they show, and say in plain words what is wrong", async () => {
      const page = await app.open("/dags/report", { timezoneId: "America/New_York" });
      await button(page, "Trigger").click();
      await textOf(field(page, "limit")).toContain("A whole number, at least 1 and at most 500");
      const masking = 'getComputedStyle(document.querySelector("[data-secret]")).webkitTextSecurity';
      expect(await page.evaluate(masking)).toBe("disc");
      await type(page, "name", "typed");
      for (const label of ["name", "limit", "comment"]) await page.getByLabel(label).fill("");
      await page.getByLabel("since").fill("2026-03-08T02:30");
      await button(page, "Start the run").click();
      for (const label of ["name", "limit"]) await textOf(field(page, label)).toContain("Enter a value.");
      await textOf(field(page, "since")).toContain("The clocks skip this time");

      await button(field(page, "limit"), "Reset").click();
      await expectFocus(page.getByLabel("limit"));
      await type(page, "tags", "first\nsecond");
      for (const key of ["a", "x"]) await page.keyboard.press(`ControlOrMeta+${key}`);
      await page.getByLabel("name").press("ControlOrMeta+v");
      await page.getByLabel("since").fill("2026-03-01T06:00");
      await page.getByLabel("until").fill("2026-03-02T00:00");
      await type(page, "tags", '["a", "b"]');
      await button(page, "Start the run").click();
      await textOf(field(page, "tags")).toContain("This is too long. Enter at most 1 item.");
      await expectFocus(button(page, "Start the run"));
      await type(page, "tags", "[]");
      await confirm(page, "Start the run");
      const [run] = await app.server.runsOf("report");
      expect(await app.server.ended(run!.runId)).toMatchObject({
        params: {
          name: "first\nsecond",
          limit: 10,
          comment: null,
          since: "2026-03-01T11:00:00.000Z",
          until: "2026-03-02T05:00:00.000Z",
        },
        result: [true, true],
      });
    });

    it("start one run for each input, however many answers are lost", async () => {
      const before = (await paramsOf("report")).length;
      const page = await app.open("/dags/report");
      await button(page, "Trigger").click();
      await page.evaluate(`{
        const real = fetch;
        let losses = 2;
        fetch = async (url, init) => {
          const response = await real(url, init);
          if (init.method === "POST" && losses-- > 0) throw new TypeError("lost");
          return response;
        };
      }`);
      await type(page, "name", "old");
      for (let tries = 0; tries < 2; tries++) {
        await button(page, "Start the run").click();
        await textOf(page.getByRole("alert")).toContain("does not answer");
      }
      await type(page, "name", "new");
      await page.getByLabel("name").press("Enter");
      await page.waitForURL(/\/runs\//);
      const runs = (await app.server.runsOf("report")).slice(before);
      expect(runs).toMatchObject([{ params: { name: "old" } }, { params: { name: "new" } }]);
      expect(page.url()).toContain(runs[1]!.runId);
    });

    it("show a default that changed in the source while they were open", async () => {
      const page = await app.open("/");
      app.project.write({ "dags/edited.ts": withDefault(1) });
      await button(page, "Trigger edited").click();
      expect(await page.getByLabel("rows").inputValue()).toBe("1");
      app.project.write({ "dags/edited.ts": withDefault(2) });
      await textOf(page.getByRole("dialog")).toContain("params changed while this was open");
      expect(await page.getByLabel("rows").inputValue()).toBe("2");
      await confirm(page, "Start the run");
      expect(await paramsOf("edited")).toEqual([{ rows: 2 }]);
    });

    it("give an approval a date and a null, and name its run", async () => {
      const runId = await app.server.trigger("payment");
      const page = await app.open("/approvals", { timezoneId: "UTC" });
      await textOf(page.getByRole("table")).toContain(runId);
      await button(page, "Answer").click();
      await textOf(page.getByRole("dialog")).toContain(runId);
      await page.getByLabel("on", { exact: true }).fill("2026-03-01T00:00");
      await confirm(page, "Send approval");
      await expectFocus(page.getByRole("main"));
      expect((await app.server.ended(runId)).result).toEqual([Date.parse("2026-03-01"), null]);
    });

    it("backfill the days of the DAG's zone, and show a cancelled backfill as that", async () => {
      const page = await app.open("/dags/tokyo", { timezoneId: "America/New_York" });
      await button(page, "Backfill").click();
      await page.getByLabel("From").fill("2025-12-01T00:00");
      await page.getByLabel("To", { exact: true }).fill("2025-12-07T00:00");
      await textOf(page.getByRole("table", { name: "Dates" })).toMatch(/Asia\/Tokyo\)\s+Plan\s+2025-12-01 00:00/);
      await confirm(page, "Start 7 runs");
      await expect.poll(async () => (await app.server.runsOf("tokyo")).length).toBe(7);
      expect((await app.server.runsOf("tokyo"))[0]!.logicalDate).toBe("2025-11-30T15:00:00.000Z");
      await button(page, "Cancel").click();
      await textOf(page.getByRole("dialog")).toContain("7 unfinished runs");
      await app.server.call("cancelRun", { runId: (await app.server.runsOf("tokyo"))[6]!.runId });
      await textOf(page.getByRole("dialog")).toContain("6 unfinished runs");
      await confirm(page, "Cancel the backfill");
      await textOf(page.getByRole("table", { name: "Backfills" })).toMatch(
        /Cancelled\s+2025-12-01 00:00 to 2025-12-07 00:00\s+0\/7\s+7 cancelled/,
      );

      await link(page, "Calendar").click();
      await countOf(link(page, /^2025-12-0[1-7]: 1 cancelled/)).toBe(7);
      await link(page, /^2025-12-01/).click();
      await textOf(page.getByRole("table", { name: "Runs" })).toContain("2025-11-30 10:00:00");
      expect(await page.getByRole("row").count()).toBe(2);
    });
  });

  describe("for a setting", () => {
    const variable = (key: string) => app.server.call("getVariable", { key });

    it("send only what changed, and refuse to write over a newer change", async () => {
      const page = await app.open("/variables");
      await textOf(page.getByRole("main")).toContain("No Variables");
      await app.project.taskflow("variables", "set", "cursor", "one\r\ntwo");
      await button(page, "Edit cursor").click();
      await app.server.call("setVariable", { key: "cursor", value: "newer" });
      await page.getByLabel("Description").fill("Where we are");
      await confirm(page, "Save");
      expect(await variable("cursor")).toMatchObject({ value: "newer", description: "Where we are" });

      await textOf(page.getByRole("table")).toMatch(/newer\s+Where we are/);
      await button(page, "Edit cursor").click();
      await app.server.call("setVariable", { key: "cursor", value: "newest" });
      await page.getByLabel("Value", { exact: true }).fill("mine");
      await button(page, "Save").click();
      await textOf(page.getByRole("alert")).toContain("was changed after you read it");
      expect((await variable("cursor")).value).toBe("newest");
      await button(page, "Back").click();

      await link(page, "Pools").click();
      await button(page, "Edit default_pool").click();
      await app.server.call("setPool", { name: "default_pool", slots: 77 });
      await page.getByLabel("Description").fill("Everything");
      await confirm(page, "Save");
      await textOf(page.getByRole("table")).toMatch(/of 77[^]*Everything/);
    });

    it("make a secret JSON or say why not, and import what the command line does", async () => {
      await app.server.call("setVariable", { key: "good_secret", value: '{"a":"hunter2"}', description: "Kept" });
      await app.server.call("setVariable", { key: "bad_secret", value: "hunter3" });
      const page = await app.open("/variables");
      await button(page, "Edit good_secret").click();
      await page.getByLabel("The value is JSON").check();
      await confirm(page, "Save");
      expect(await variable("good_secret")).toMatchObject({ json: true, value: "***" });
      await button(page, "Edit bad_secret").click();
      await page.getByLabel("The value is JSON").check();
      await button(page, "Save").click();
      await textOf(page.getByRole("alert")).toContain("not valid JSON");
      await page.keyboard.press("Escape");

      await button(page, "Import").click();
      app.project.write({ "export.txt": '\uFEFF{ "ratio": NaN,\r\n"good_secret": "hunter4" }' });
      await page.getByLabel("File").setInputFiles(`${app.project.root}/export.txt`);
      await confirm(page, "Import 2 Variables");
      expect([await variable("ratio"), await variable("good_secret")]).toMatchObject([
        { value: "NaN" },
        { description: "Kept" },
      ]);
    });

    it("keep what was entered through one Escape and the end of a sign-in, and drop errors that were put right", async () => {
      const { token } = await app.server.call("createToken", { name: "brief", role: "admin" });
      const page = await app.open("/pools", { token });
      await button(page, "Add a pool").click();
      await type(page, "Name", "..");
      await button(page, "Save").click();
      await textOf(field(page, "Name")).toContain("It cannot be empty");
      await type(page, "Name", "kept");
      await type(page, "Slots", "3000000000");
      await type(page, "Description", "x");
      await page.keyboard.insertText("x".repeat(1000));
      await button(page, "Save").click();
      await textOf(page.getByRole("alert").last()).toBe(
        "slots: A pool cannot have this many slots. Enter a whole number from 0 to 2147483647.\n" +
          "description: This is too long. Enter at most 1,000 characters.",
      );
      await type(page, "Description", "x");
      await type(page, "Slots", "-1");
      await button(page, "Save").click();
      await countOf(page.getByRole("alert")).toBe(0);

      await page.keyboard.press("Escape");
      await textOf(page.getByRole("dialog")).toContain("Press Escape again");
      await type(page, "Slots", "3");
      await app.server.call("revokeToken", { name: "brief" });
      const opened = page.context().waitForEvent("page");
      await link(page, "sign in again in a new tab").click();
      const other = await opened;
      await other.getByLabel("Token").fill(app.server.token);
      await button(other, "Sign in").click();
      await page.bringToFront();
      await confirm(page, "Save");
      await textOf(page.getByRole("row", { name: /kept/ })).toContain("0 of 3");
    });

    it("leave no old answer on screen unmarked when it cannot be read again", async () => {
      const page = await app.open("/pools");
      await link(page, "default_pool").waitFor();
      await page.evaluate(`{
        const real = fetch;
        window.down = true;
        fetch = async (url, init) => (down && url.includes("/pools") ? new Response("", { status: 502 }) : real(url, init));
      }`);
      await app.server.call("setPool", { name: "unseen", slots: 1 });
      await textOf(page.locator(".banners")).toContain("This may be out of date");
      await page.evaluate("down = false");
      await link(page, "unseen").waitFor();
      await textOf(page.locator(".banners")).toBe("");
    });

    it("act once on a double click, and leave the next dialog open after a slow save", async () => {
      const page = await app.open("/pools");
      const add = async (name: string) => {
        await button(page, "Add a pool").click();
        await page.getByLabel("Name").fill(name);
      };
      await add("twice");
      await page.evaluate(`{
        const real = fetch;
        window.saves = 0;
        fetch = async (url, init) => {
          if (init.method === "PUT" && ++saves === 2) await new Promise((resolve) => (window.release = resolve));
          return real(url, init);
        };
        const save = document.querySelector("[type=submit]");
        save.click();
        save.click();
      }`);
      await link(page, "twice").waitFor();
      expect(await page.evaluate("saves")).toBe(1);

      await add("slow");
      await button(page, "Save").click();
      await button(page, "Back").click();
      await add("next");
      await page.evaluate("release()");
      await textOf(page.getByRole("status")).toBe("Saved slow");
      expect(await page.getByLabel("Name").inputValue()).toBe("next");
    });
  });
});
