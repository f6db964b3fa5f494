import { describe, expect, it, onTestFinished, vi } from "vitest";
import { makeCertificate, startSmtp } from "../../../../test/support/loopback.js";
import { describeWith } from "../../../../test/support/servers.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { template } from "../template/template.js";
import { sendEmail } from "./send-email.js";
import { findServer } from "./server.js";

const MAIL = { to: "team@example.com", subject: "Report", text: "Done" };

describe("sendEmail", () => {
  it("escapes values in HTML, and lets none add a header", async () => {
    const { url, mails } = await startSmtp();
    enterTask({
      config: { smtp: { url, from: "etl@example.com" } },
      params: { name: "<b>Ünï</b>\r\nBcc: x@example.com" },
    });
    await sendEmail({
      to: ["a@example.com", "B <b@example.com>"],
      subject: template("Для {{ params.name }}"),
      html: template("<p>{{ params.name }} {{ '<i>' | safe }} {{ '&' | e }}</p>"),
      attachments: [{ filename: "rows.csv", content: "a,b" }],
    });
    expect(mails).toMatchObject([
      {
        recipients: ["a@example.com", "b@example.com"],
        subject: "Для <b>Ünï</b> Bcc: x@example.com",
        from: { text: "etl@example.com" },
      },
    ]);
    expect(mails[0]?.html).toMatch(/^<p>&lt;b&gt;Ünï&lt;\/b&gt;\s+Bcc: x@example.com <i> &amp;<\/p>/);
    expect(mails[0]?.attachments[0]?.content.toString()).toBe("a,b");
    await expect(sendEmail({ ...MAIL, to: template("a@example.com{{ params.name }}") })).rejects.toThrow("line break");
    await expect(sendEmail({ ...MAIL, to: [] })).rejects.toThrow("no recipient");
  });

  it("works outside a task, with a server from the environment", async () => {
    const { url, mails } = await startSmtp();
    await expect(sendEmail(MAIL)).rejects.toThrow("TASKFLOW_SMTP_URL");
    vi.stubEnv("TASKFLOW_SMTP_URL", url);
    onTestFinished(() => void vi.unstubAllEnvs());
    await sendEmail(MAIL);
    expect(mails).toHaveLength(1);
  });

  it("fails if a recipient is refused", async () => {
    const { url } = await startSmtp({
      onRcptTo: ({ address }, _session, done) => done(address.startsWith("gone") ? new Error("No such user") : null),
    });
    enterTask({ config: { smtp: url } });
    await expect(sendEmail({ ...MAIL, cc: "gone@example.com" })).rejects.toThrow(
      "refused the mail for gone@example.com (550 No such user)",
    );
  });

  it("does not misread the flag that keeps a password encrypted", async () => {
    const requires = async (query: string) => {
      enterTask({ config: { smtp: `smtp://etl:pw@localhost?${query}` } });
      return (await findServer(undefined)).transport.requireTLS;
    };
    expect([await requires("requireTls=True"), await requires("requireTLS=false")]).toEqual([true, false]);
    await expect(requires("requireTLS=1")).rejects.toThrow("requireTLS must be true or false");
  });

  it("says what is wrong with the server's URL", async () => {
    enterTask({ config: { smtp: "localhost:25" } });
    await expect(sendEmail(MAIL)).rejects.toThrow("`smtp` in the config is not a URL such as smtps://");
    enterTask({ config: { smtp: (await startSmtp()).url.replace("smtp:", "smtps:") } });
    await expect(sendEmail(MAIL)).rejects.toThrow("Use smtp:// in place of smtps://");
  });

  it("needs TLS for a login on another machine, and keeps the config's login to its own server", async () => {
    enterTask({
      config: { smtp: { host: "mail.example.com", user: "etl", password: "pw" } },
      connections: { other: "smtp://other.example.com" },
    });
    expect((await findServer(undefined)).transport).toMatchObject({
      requireTLS: true,
      port: 587,
      auth: { user: "etl" },
    });
    expect((await findServer("other")).transport.auth).toBeUndefined();
  });
});

describeWith("openssl", "sendEmail with TLS and a login", () => {
  it.each(["smtp", "smtps"])("works over %s", async (scheme) => {
    const certificate = makeCertificate();
    const { port, mails } = await startSmtp({
      ...certificate,
      secure: scheme === "smtps",
      login: ["etl@example.com", "p/w#1"],
    });
    const send = (password: string, ca?: string) => {
      enterTask({ config: { smtp: { url: `${scheme}://etl%40example.com:${password}@127.0.0.1:${port}`, ca } } });
      return sendEmail(MAIL);
    };
    await expect(send("p%2Fw%231")).rejects.toThrow("self-signed");
    await expect(send("wrong", certificate.cert)).rejects.toThrow("Wrong user or password");
    await send("p%2Fw%231", certificate.cert);
    expect(mails).toMatchObject([{ secure: true, user: "etl@example.com", from: { text: "etl@example.com" } }]);
  });
});
