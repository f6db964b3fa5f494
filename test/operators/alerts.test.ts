/** Mail options, notifiers, SLAs and listeners, from a DAG file to the server that receives them. */
import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { makeCertificate, startHttp, startSmtp } from "../support/loopback.js";
import { createProject } from "../support/project.js";
import { startServe, WITH_TOKEN } from "../support/serve.js";
import { describeWith, freePort } from "../support/servers.js";

const IMPORTS = `
  import { appendFileSync, existsSync, readFileSync } from "node:fs";
  import { setTimeout as sleep } from "node:timers/promises";
  import { chain, context, dag, defineConfig, notYet, skip, task, variable, type CallbackEvent, type Flow } from "taskflow-ts";
  import { SlackNotifier, template, WebhookNotifier } from "taskflow-ts/operators";
  const record = (who: string) => (event: CallbackEvent) =>
    appendFileSync("events", [who, event.type, event.asset ?? event.taskId ?? "run", event.state].join(" ") + "\\n");`;

const config = (fields: string) => ({
  "taskflow.config.ts": `${IMPORTS}\nexport default defineConfig({ ${fields} });`,
});
const recorded = (root: string) => readFileSync(path.join(root, "events"), "utf8").trimEnd().split("\n");

const FAILING = `${IMPORTS}
  @dag({ id: "sales", defaults: { retries: 1, retryDelay: 0 } })
  export class Sales {
    @task({ email: ["a@example.com", "b@example.com"] })
    async loud() { console.log("token", await variable.get("api_token")); throw new Error("<broken>"); }
    @task({ email: "quiet@example.com", emailOnRetry: false }) quiet() { throw new Error("no"); }
    @task({ email: "never@example.com", emailOnFailure: false, retries: 0 }) silent() { throw new Error("no"); }
    flow(this: Flow<Sales>) { this.loud(); this.quiet(); this.silent(); }
  }`;

describe("the email options", () => {
  it("mail each retry and the final failure, unless turned off", async () => {
    const { url, mails } = await startSmtp();
    const { json } = createProject(
      { "dags/sales.ts": FAILING },
      { TASKFLOW_SMTP_URL: url, TASKFLOW_VAR_API_TOKEN: "hunter22" },
    );
    const { runId } = await json("run", "sales");
    expect(mails.map(({ recipients, subject }) => `${recipients.join()} ${subject}`).sort()).toEqual([
      "a@example.com,b@example.com [Taskflow] Task sales.loud failed and is up for retry: <broken>",
      "a@example.com,b@example.com [Taskflow] Task sales.loud failed: <broken>",
      "quiet@example.com [Taskflow] Task sales.quiet failed: no",
    ]);
    const last = mails.find(({ subject }) => subject?.includes("loud failed:"));
    for (const part of [runId, "<td>2</td>", "&lt;broken&gt;", "token ***", 'href="http'])
      expect(last?.html).toContain(part);
  });

  it("mail each recipient once when others are refused, and the refused alone on a resend", async () => {
    const refusals: Record<string, number[]> = { "left@example.com": [550, 550], "grey@example.com": [451] };
    const { url, mails } = await startSmtp({
      // This offers STARTTLS with a certificate that nobody trusts.
      disabledCommands: [],
      onRcptTo({ address }, _session, done) {
        const responseCode = refusals[address]?.shift();
        done(responseCode ? Object.assign(new Error("Refused"), { responseCode }) : undefined);
      },
    });
    const dags = `${IMPORTS}
      @dag({ id: "d" }) export class D {
        @task({ email: ["Team <team@example.com>", "left@example.com", "grey@example.com"] }) t() { throw new Error("no"); }
        flow(this: Flow<D>) { this.t(); }
      }`;
    const { root, taskflow } = createProject({ "dags/d.ts": dags }, { TASKFLOW_SMTP_URL: url });
    await taskflow("build");
    expect(statSync(path.join(root, ".taskflow")).mode & 0o777).toBe(0o700);
    const { stderr } = await taskflow("run", "d");
    expect(stderr).toMatch(/was given up after 2 tries:\n.*refused the mail for left@example.com/);
    await taskflow("runs", "resend", /runs resend (\w+)/.exec(stderr)![1]!);
    expect(mails.map(({ recipients }) => recipients.join())).toEqual(
      ["team", "grey", "left"].map((name) => `${name}@example.com`),
    );
  });

  it("show a delivery that failed, which changes no state", async () => {
    const flaky = `${IMPORTS}
      @dag({ id: "flaky" })
      export class Flaky {
        @task({ email: "a@example.com", retries: 1, retryDelay: 0 })
        load() { if (context().attempt === 1) throw new Error("once"); }
        flow(this: Flow<Flaky>) { this.load(); }
      }`;
    const { taskflow } = createProject(
      { "dags/flaky.ts": flaky },
      { TASKFLOW_SMTP_URL: `smtp://127.0.0.1:${await freePort()}` },
    );
    const { exitCode, stdout, stderr } = await taskflow("run", "flaky", "--json");
    expect(exitCode).toBe(0);
    expect(stderr).toMatch(/The mail could not be sent[^]*left to the next/);
    expect((await taskflow("runs", "show", JSON.parse(stdout).runId)).stdout).toContain("The mail could not be sent");
  });
});

describeWith("openssl", "the config's mail server", () => {
  it("is reached with TLS and a login, and its templates replace the default", async () => {
    const certificate = makeCertificate();
    const { port, mails } = await startSmtp({ ...certificate, login: ["etl", "hunter22"] });
    const smtp = `host: "127.0.0.1", port: ${port}, user: "etl", password: process.env.PASSWORD, ca: ${JSON.stringify(certificate.cert)},
      subject: "{{ ti.task_id }} #{{ ti.try_number }}", html: "<i>{{ exception }}</i>"`;
    const { taskflow } = createProject(
      { "dags/sales.ts": FAILING, ...config(`smtp: { ${smtp} }`) },
      { PASSWORD: "hunter22", TASKFLOW_VAR_API_TOKEN: "x" },
    );
    const { stderr } = await taskflow("run", "sales");
    expect(
      mails.find(({ subject }) => subject === "loud #2"),
      stderr,
    ).toMatchObject({
      secure: true,
      user: "etl",
      html: expect.stringContaining("<i>&lt;broken&gt;</i>"),
    });
  });
});

describe("notifiers", () => {
  it("post a task's failure and then the run's, again if the server fails", async () => {
    const { url, requests } = await startHttp((_request, response) =>
      response.writeHead(requests.length === 1 ? 500 : 200).end("ok"),
    );
    const { taskflow } = createProject(
      {
        "dags/sales.ts": `${IMPORTS}
          @dag({ id: "sales", onFailure: new SlackNotifier({ connection: "alerts" }) })
          export class Sales {
            @task({ onFailure: new WebhookNotifier({ url: process.env.HOOK, text: template("{{ task_id }}: {{ exception }}") }) })
            load() { throw new Error("<!channel>"); }
            flow(this: Flow<Sales>) { this.load(); }
          }`,
      },
      { HOOK: `${url}/hook`, TASKFLOW_CONN_ALERTS: `${url}/slack` },
    );
    const { stderr } = await taskflow("run", "sales");
    expect(
      requests.map((request) => request.url),
      stderr,
    ).toEqual(["/hook", "/hook", "/slack"]);
    const [first, second, slack] = requests.map(({ body }) => JSON.parse(body));
    expect(second).toMatchObject({ eventId: first.eventId, text: "load: <!channel>" });
    expect(slack.text).toMatch(/Run of sales failed[^]*load[^]*&lt;!channel&gt;/);
  });
});

describe("SLAs", () => {
  /** `slow` ends once `until` holds. */
  const late = (until: string) => `${IMPORTS}
    @dag({ id: "late", sla: "300ms", onSlaMiss: record("dag") })
    export class Late {
      @task({ sla: "100ms", onSlaMiss: record("task"), email: "a@example.com" })
      async slow() { const start = Date.now(); while (!(${until})) await sleep(20); }
      @task({ sla: "200ms", email: "b@example.com", emailOnSlaMiss: false }) next() {}
      @task({ sla: "1h", onSlaMiss: record("task") }) prompt() {}
      flow(this: Flow<Late>) { chain(this.slow(), this.next(), this.prompt()); }
    }`;

  it("fire once, at the deadline, also for a task that has not started", async () => {
    const { url, mails } = await startSmtp();
    const until = 'existsSync("events") && readFileSync("events", "utf8").includes("onSlaMiss run")';
    const { root, json, taskflow } = createProject({ "dags/late.ts": late(until) }, { TASKFLOW_SMTP_URL: url });
    const { state, runId } = await json("run", "late");
    expect(state).toBe("success");
    expect(
      recorded(root)
        .map((line) => line.replace(/(?<=slow|run) (pending|queued|running)$/, ""))
        .sort(),
    ).toEqual(["dag onSlaMiss next pending", "dag onSlaMiss run", "dag onSlaMiss slow", "task onSlaMiss slow"]);
    expect(mails.map(({ subject }) => subject)).toEqual(["[Taskflow] Task late.slow missed its SLA"]);
    expect((await taskflow("runs", "show", runId)).stdout).toMatch(/SLA/);
  });

  it("outlive the scheduler that set them, and are recorded", async () => {
    const waiting = `${IMPORTS}
      @dag({ id: "waiting" })
      export class Waiting {
        @task({ sla: "3s", onSlaMiss: record("task") }) poll() { notYet({ every: "1h" }); }
        flow(this: Flow<Waiting>) { this.poll(); }
      }`;
    const project = createProject({ "dags/waiting.ts": waiting }, WITH_TOKEN);
    const first = await startServe(project);
    const runId = await first.trigger("waiting");
    await first.reaches(runId, "poll", "waiting");
    await first.stop("SIGKILL");
    const second = await startServe(project);
    await expect.poll(() => recorded(project.root)).toContainEqual(expect.stringContaining("task onSlaMiss poll"));
    expect((await second.call("listSlaMisses", {})).items).toMatchObject([{ runId, taskId: "poll" }]);
  });

  it("are off with checkSlas: false", async () => {
    const { root, json } = createProject({
      "dags/late.ts": late("Date.now() > start + 500"),
      ...config("checkSlas: false"),
    });
    expect((await json("run", "late")).state).toBe("success");
    expect(() => recorded(root)).toThrow("ENOENT");
  });
});

describe("listeners", () => {
  const dag = `${IMPORTS}
    @dag({ id: "mixed" })
    export class Mixed {
      @task({ outlets: ["s3://orders"] }) good() {}
      @task({ retries: 1, retryDelay: 0 }) bad() { throw new Error("no"); }
      @task() after() {}
      @task() idle() { skip(); }
      flow(this: Flow<Mixed>) { chain(this.good(), this.bad(), this.after()); this.idle(); }
    }`;

  it("hear run, task and asset events in order, and what they print is logged", async () => {
    const methods =
      "RunQueued RunRunning RunFailed TaskQueued TaskRunning TaskSuccess TaskUpForRetry TaskFailed TaskUpstreamFailed TaskSkipped AssetUpdated";
    const all = methods.split(" ").map((name) => `on${name}: record("")`);
    const printing = `onTaskFailed() { console.log("heard the task"); }, onRunFailed() { console.log("heard the run"); }`;
    const { root, json, taskflow } = createProject({
      "dags/mixed.ts": dag,
      ...config(`listeners: [{ ${all.join()} }, { ${printing} }]`),
    });
    const { runId } = await json("run", "mixed");
    const events = recorded(root).map((line) => line.trim().split(" "));
    const about = (subject: string) => events.flatMap(([type, id]) => (id === subject ? [type] : [])).join(" ");
    expect(["run", "good", "bad", "after", "idle", "s3://orders"].map(about)).toEqual([
      "onRunQueued onRunRunning onRunFailed",
      "onTaskQueued onTaskRunning onTaskSuccess",
      "onTaskQueued onTaskRunning onTaskUpForRetry onTaskQueued onTaskRunning onTaskFailed",
      "onTaskUpstreamFailed",
      "onTaskQueued onTaskRunning onTaskSkipped",
      "onAssetUpdated",
    ]);
    expect(events.at(-1)?.[0]).toBe("onRunFailed");
    expect((await taskflow("logs", runId)).stdout).toMatch(/^(?=[^]*heard the task)(?=[^]*heard the run)/);

    const update = () => taskflow("assets", "update", "s3://orders", "--idempotency-key", "once");
    expect([(await update()).exitCode, (await update()).exitCode]).toEqual([0, 0]);
    expect(recorded(root).slice(events.length)).toEqual([" onAssetUpdated s3://orders success"]);
  });

  it("may not have a misspelt method", async () => {
    const { taskflow } = createProject({ "dags/mixed.ts": dag, ...config("listeners: [{ onTaskFaild() {} }]") });
    expect(await taskflow("build")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("onTaskFailed") });
  });
});
