import { type Destination, DESTINATION } from "@taskflow/sdk/delivery";
import { Notifier, type CallbackEvent } from "@taskflow/sdk/notifier";
import { findScope } from "@taskflow/sdk/scope";
import type { Envelope } from "../mail/send-email.js";
import { template, type Text } from "../template/template.js";
import { asHtml, asPlainText, asSubject, summarise } from "./text.js";

/** Whom an `EmailNotifier` tells, and what. */
export interface EmailNotifierOptions extends Envelope {
  /** Default: the config's `smtp.subject`, or else what happened to which task. */
  subject?: Text;
  /** Default: the config's `smtp.html`, or else the DAG, task, run, attempt, error, the log's last lines and its link. */
  html?: Text;
  /** A plain-text body. Default: the default body's text, unless `html` replaces that. */
  text?: Text;
}

/** Sends a mail about an event. */
export class EmailNotifier extends Notifier {
  constructor(private readonly options: EmailNotifierOptions) {
    super();
  }

  [DESTINATION](): Destination {
    return { key: `mail ${this.options.connection ?? ""}`, every: 100 };
  }

  async notify(event: CallbackEvent): Promise<void> {
    const smtp = (await findScope()?.config())?.smtp;
    const configured = typeof smtp === "object" ? smtp : {};
    const summary = summarise(event);
    const { subject, html, text } = this.options;
    const defaultBody = configured.html
      ? { html: template(configured.html) }
      : { html: asHtml(summary), text: asPlainText(summary) };
    const mail = {
      ...this.options,
      ...(html === undefined && text === undefined && defaultBody),
      subject: subject ?? (configured.subject ? template(configured.subject) : asSubject(summary)),
    };
    await (await import("../mail/deliver.js")).deliver(mail, event);
  }
}
