import { expect, it } from "vitest";
import { describeWith } from "../support/servers.js";
import { BROWSER, button, countOf, link, panel, textOf, useWebApp } from "./browser.js";

const MOST_ELEMENTS = 2000;

describeWith(BROWSER, "the web app renders and reads only what is in sight", () => {
  const app = useWebApp("large", "dev");

  it("of a DAG with 1,000 tasks", async () => {
    const runId = await app.finished("many_tasks");
    const page = await app.open("/dags/many_tasks");
    await page.getByRole("grid").press("End");
    await link(page, "step_999: Success").waitFor();
    expect(await page.locator("*").count()).toBeLessThan(MOST_ELEMENTS);
    for (const [view, row] of Object.entries({ graph: "a.node", timeline: "li.timeline-row", tasks: "[role=cell]" })) {
      await page.goto(`${app.server.url}/runs/${runId}?view=${view}`);
      await countOf(page.locator(row)).toBeGreaterThan(5);
      expect(await page.locator("*").count()).toBeLessThan(MOST_ELEMENTS);
    }
    await page.goto(`${app.server.url}/runs/${runId}/tasks/step_700`);
    await textOf(page.locator("a.node[aria-current=true]")).toContain("step_700");
  });

  it("of 5,000 mapped instances", async () => {
    const page = await app.open(`/runs/${await app.finished("many_instances")}/tasks/item`);
    const list = page.getByRole("list", { name: "Instances" });
    await textOf(list).toContain("item 0");
    await list.hover({ position: { x: 50, y: 50 } });
    await page.mouse.wheel(0, 1e6);
    await textOf(list).toContain("item 4999");
    expect(await list.getByRole("listitem").count()).toBeLessThan(100);
    await button(panel(page), "1 failed").click();
    await textOf(list).toMatch(/^\[4321\]\s+item 4321\s+bad item/);
  });

  it("of a long log, all of which can be scrolled and searched", async () => {
    const page = await app.open(`/runs/${await app.finished("long_log")}/tasks/talk`);
    const log = page.getByRole("log");
    const numbers = async () =>
      [...(await log.innerText()).matchAll(/^línea (\d+) \w+\.$/gm)].map(([, line]) => Number(line));
    /** Scrolls until `reached`, and checks on the way that no line is lost, cut or doubled where two ranges meet. */
    const scroll = async (pixels: number, reached: (line: number) => boolean) => {
      await log.hover();
      for (let lines = await numbers(); !lines.some(reached); lines = await numbers()) {
        expect(lines).toEqual(lines.map((_, index) => lines[0]! + index));
        await page.mouse.wheel(0, pixels);
      }
    };
    await textOf(log).toContain("línea 199999 hay.");
    await scroll(-20_000, (line) => line < 190_000);
    await button(page, "Go to the start").click();
    await textOf(log).toContain("línea 0 hay.");
    await scroll(20_000, (line) => line > 10_000);
    expect(await log.locator(".log-line").count()).toBeLessThan(100);

    await page.getByRole("searchbox", { name: "Search the log" }).fill("needle");
    await textOf(panel(page).getByRole("status")).toBe("1 of 3");
    await page.keyboard.press("Shift+Enter");
    await textOf(log.locator("[aria-current=true]")).toBe("línea 140005 NEEDLE.");
    await textOf(log).toContain("línea 140004 hay.");
  });

  it("of a log that grows faster than it can be read, whose end it follows", async () => {
    const page = await app.open(`/runs/${await app.server.trigger("flood")}/tasks/talk`);
    await textOf(page.getByRole("log")).toBe("ready");
    app.project.write({ flood: "" });
    await textOf(page.getByRole("log")).toContain("the end");
    await countOf(panel(page).getByText("Live")).toBe(0);
  });

  it("and under dev shows the errors of a broken edit above the last good build", async () => {
    const page = await app.open("/");
    await link(page, "long_log").waitFor();
    app.project.write({ "dags/broken.ts": "export const count: number = 'three';\n" });
    await textOf(page.getByRole("alert")).toContain("dags/broken.ts:1");
    expect(await link(page, "long_log").count()).toBe(1);
    app.project.write({ "dags/broken.ts": "export const count = 3;\n" });
    await countOf(page.getByRole("alert")).toBe(0);
    await app.server.stop("SIGKILL");
    await textOf(page.getByRole("note")).toContain("The server does not answer");
  });
});
