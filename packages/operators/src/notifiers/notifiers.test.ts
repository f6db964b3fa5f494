import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { variable } from "@taskflow/sdk/variable";
import { describe, expect, it } from "vitest";
import { startHttp, startSmtp } from "../../../../test/support/loopback.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { template } from "../template/template.js";
import { EmailNotifier } from "./email.js";
import { SlackNotifier } from "./slack.js";
import { WebhookNotifier } from "./webhook.js";

const SECRET = "a<b>&secret";
const event: CallbackEvent = {
  eventId: "event-1",
  type: "onFailure",
  dagId: "sales",
  runId: "run-7",
  taskId: "load",
  mapIndex: [4],
  attempt: 3,
  state: "failed",
  error: { name: "Error", message: `<!channel> {{ ds }} ${SECRET}` },
  params: { region: "eu", db_password: "in-params" },
  logicalDate: new Date("2024-03-31T06:00:00Z"),
  logUrl: "http://localhost/runs/run-7",
  logTail: "loading\n```<script>\n",
};

async function enterCallback(given: Parameters<typeof enterTask>[0]) {
  enterTask({ ...given, inTask: false, variables: { api_token: SECRET } });
  await variable.get("api_token");
}

describe("EmailNotifier", () => {
  it("says by default what failed, why, and where to look", async () => {
    const { url, mails } = await startSmtp();
    await enterCallback({ config: { smtp: url } });
    await new EmailNotifier({ to: "team@example.com" }).notify({
      ...event,
      logTail: `\u001B[31mred\u001B[0m ${event.logTail}`,
    });
    expect(mails[0]?.text).toContain("\nred loading");
    expect(mails[0]?.subject).toBe("[Taskflow] Task sales.load[4] failed: <!channel> {{ ds }} ***");
    for (const part of [
      "run-7",
      "<td>3</td>",
      "&lt;!channel&gt; {{ ds }} ***",
      "&lt;script&gt;",
      `href="${event.logUrl}"`,
    ]) {
      expect(mails[0]?.html).toContain(part);
    }
    expect(mails[0]?.text).toContain("Attempt: 3");
  });

  it("takes its templates from its options, or else from the config", async () => {
    const { url, mails } = await startSmtp();
    await enterCallback({
      config: { smtp: { url, subject: "{{ ti.task_id }} on {{ ds }}", html: "<p>{{ exception }}</p>" } },
    });
    await new EmailNotifier({ to: "team@example.com" }).notify(event);
    await new EmailNotifier({
      to: template("{{ params.region }}@example.com"),
      subject: template("{{ var.value.api_token }}"),
    }).notify(event);
    expect(mails).toMatchObject([
      { subject: "load on 2024-03-31", html: expect.stringContaining("<p>&lt;!channel&gt; {{ ds }} ***</p>") },
      { subject: "***", recipients: ["eu@example.com"] },
    ]);
  });
});

describe("SlackNotifier", () => {
  it("escapes and masks values, in the default text and in a template", async () => {
    const { url, requests } = await startHttp((_request, response) => response.end("ok"));
    await enterCallback({ connections: { alerts: `${url}/services/T1/B1/Xx0123456789abcdefgh` } });
    await new SlackNotifier({ connection: "alerts" }).notify(event);
    await new SlackNotifier({ connection: "alerts", text: template("<!here> {{ dag_id }}: {{ exception }}") }).notify(
      event,
    );
    const [byDefault, templated] = requests.map(({ body }) => JSON.parse(body).text);
    expect(byDefault).toBe(
      [
        "*Task sales.load[4] failed*",
        "DAG: sales · Task: load · Run: run-7 · Attempt: 3 · Logical date: 2024-03-31T06:00:00.000Z",
        "```\nError: &lt;!channel&gt; {{ ds }} ***\n```",
        "```\nloading\n'''&lt;script&gt;\n```",
        "<http://localhost/runs/run-7|Open in Taskflow>",
      ].join("\n"),
    );
    expect(templated).toBe("<!here> sales: &lt;!channel&gt; {{ ds }} ***");
    expect(requests[0]?.url).toBe("/services/T1/B1/Xx0123456789abcdefgh");
  });

  it("fails when Slack refuses, without showing the webhook", async () => {
    const { url } = await startHttp((request, response) =>
      request.url === "/api" ? { ok: false, error: "not_in_channel" } : response.writeHead(404).end(request.url),
    );
    await enterCallback({});
    await expect(new SlackNotifier({ url: `${url}/api`, channel: "#data" }).notify(event)).rejects.toThrow(
      "not_in_channel",
    );
    await expect(new SlackNotifier({ url: `${url}/Xx0123456789abcdefgh` }).notify(event)).rejects.toThrow(
      "/*** answered 404 Not Found: /***",
    );
  });
});

describe("WebhookNotifier", () => {
  it("posts the event, or its own JSON, without secrets", async () => {
    const { url, requests } = await startHttp();
    await enterCallback({});
    await new WebhookNotifier({ url }).notify({ ...event, type: "onSlaMiss", state: "running" });
    const headers = { authorization: template("Bearer {{ var.value.api_token }}") };
    await new WebhookNotifier({ url, headers, json: { summary: template('"{{ exception }}"') } }).notify(event);
    expect(requests.map(({ body }) => JSON.parse(body))).toMatchObject([
      {
        runId: "run-7",
        logicalDate: "2024-03-31T06:00:00.000Z",
        params: { region: "eu", db_password: "***" },
        error: { message: "<!channel> {{ ds }} ***" },
        text: expect.stringContaining("Task sales.load[4] missed its SLA"),
      },
      { summary: '"<!channel> {{ ds }} ***"' },
    ]);
    expect(requests[1]?.headers).toMatchObject({ authorization: `Bearer ${SECRET}`, "idempotency-key": "event-1" });
  });
});
