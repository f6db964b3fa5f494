import { readFileSync } from "node:fs";
import { chromium, firefox, type Browser, type BrowserContextOptions, type Locator, type Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, onTestFinished } from "vitest";
import { createProject, type Project } from "../support/project.js";
import { startServe, WITH_TOKEN, type Serve } from "../support/serve.js";
import { findProgram, startPostgres } from "../support/servers.js";

const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** `WEB_TEST_BROWSER=firefox` and `WEB_TEST_STORE=postgres` run the same tests there. `.ci/run` sets each in turn. */
export const BROWSER = process.env.WEB_TEST_BROWSER === "firefox" ? "firefox" : "chromium";

export function launch() {
  const executablePath = findProgram(BROWSER)!;
  // This channel drives a stock Firefox, over WebDriver BiDi.
  // playwright-core stays at 1.64, since later versions send a command that Firefox ESR 153 does not know.
  if (BROWSER === "firefox") return firefox.launch({ executablePath, channel: "moz-firefox" });
  return chromium.launch({ executablePath, args: QUIET });
}

/**
 * Serves a file of `fixtures/` and starts a browser, for the tests of one suite. A test fails if one of its pages throws,
 * breaks the content security policy or asks another host for anything. With `broker`, tasks wait for remote workers.
 */
export function useWebApp(fixture: string, command = "serve", { broker = false } = {}) {
  let browser: Browser;
  let postgres: Awaited<ReturnType<typeof startPostgres>> | undefined;
  const problems: string[] = [];
  const app = {
    project: undefined as unknown as Project,
    server: undefined as unknown as Serve,
    /** A page in a new profile, signed in by a link unless `token` is empty. */
    async open(
      path: string,
      { token = WITH_TOKEN.TASKFLOW_TOKEN, ...options }: BrowserContextOptions & { token?: string } = {},
    ) {
      const context = await browser.newContext({
        viewport: { width: 1440, height: 860 },
        // Firefox cannot emulate media features.
        ...(BROWSER === "chromium" && { reducedMotion: "reduce" }),
        ...options,
      });
      onTestFinished(() => context.close());
      const page = await context.newPage();
      page.setDefaultTimeout(60_000);
      page.on("pageerror", (error) => problems.push(error.message));
      page.on("console", (message) => {
        if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
          problems.push(message.text());
      });
      page.on("request", (request) => {
        if (new URL(request.url()).origin !== app.server.url) problems.push(`asked for ${request.url()}`);
      });
      await page.goto(`${app.server.url}${path}${token && `#token=${token}`}`);
      return page;
    },
    /** The id of a new run, once it has ended. */
    async finished(dagId: string, params?: unknown) {
      return (await app.server.ended(await app.server.trigger(dagId, params))).runId;
    },
  };
  beforeAll(async () => {
    if (broker || process.env.WEB_TEST_STORE === "postgres") postgres = await startPostgres();
    const url = await postgres?.createDatabase();
    app.project = createProject(
      { "dags/dags.ts": readFileSync(new URL(`fixtures/${fixture}.ts`, import.meta.url), "utf8") },
      { ...WITH_TOKEN, ...(url && { TASKFLOW_DATABASE_URL: url }), ...(broker && { TASKFLOW_BROKER_URL: url }) },
    );
    [browser, app.server] = await Promise.all([launch(), startServe(app.project, command)]);
  });
  afterEach(() => expect(problems.splice(0)).toEqual([]));
  afterAll(async () => {
    await browser.close();
    await app.server.stop("SIGKILL");
    await postgres?.close();
  });
  return app;
}

/** Waits for an assertion about an element's text. */
export const textOf = (element: Locator) => expect.poll(() => element.innerText());

/** Waits for an assertion about the number of some elements. */
export const countOf = (elements: Locator) => expect.poll(() => elements.count());

export const button = (within: Page | Locator, name: string | RegExp) =>
  within.getByRole("button", { name, exact: true });
export const link = (within: Page | Locator, name: string | RegExp) => within.getByRole("link", { name, exact: true });

/** The task panel. */
export const panel = (page: Page) => page.getByRole("complementary");

/** The title of the page, with a run's state. */
export const heading = (page: Page) => page.locator(".page-title");

/** Waits until the focus is on this element. */
export const expectFocus = (element: Locator) => countOf(element.and(element.page().locator(":focus"))).toBe(1);

/** Presses Tab or Shift+Tab until the focus is on this element, and then `key`. */
export async function tabTo(element: Locator, key = "Enter") {
  const { keyboard } = element.page();
  const handle = await element.elementHandle();
  const isBehind = await handle!.evaluate((node) => {
    const { activeElement } = node.ownerDocument;
    return Boolean(activeElement!.compareDocumentPosition(node) & node.DOCUMENT_POSITION_PRECEDING);
  });
  for (let left = 40; !(await handle!.evaluate((node) => node.matches(":focus"))); left--) {
    if (left === 0) throw new Error(`Tab does not reach ${String(element)}`);
    await keyboard.press(isBehind ? "Shift+Tab" : "Tab");
  }
  await keyboard.press(key);
}

/** Presses the open dialog's button, and waits until the change was accepted. */
export async function confirm(page: Page, name: string) {
  await button(page.getByRole("dialog"), name).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}
