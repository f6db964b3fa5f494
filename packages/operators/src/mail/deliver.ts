import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { CallbackEvent } from "@taskflow/sdk/notifier";
import { findScope } from "@taskflow/sdk/scope";
import { createTransport, type SendMailOptions } from "nodemailer";
import { abortSignal } from "../abort.js";
import { htmlValue } from "../escape.js";
import { alertText } from "../notifiers/text.js";
import { renderText, type Text } from "../template/template.js";
import type { EmailOptions, Recipients } from "./send-email.js";
import { findServer } from "./server.js";

type SmtpError = Error & {
  response?: string | undefined;
  responseCode?: number | undefined;
  rejectedErrors?: SmtpError[] | undefined;
};

const TRUST_HINT =
  "(To trust the server, set `smtp.ca` in the config. To do without TLS, add ?ignoreTLS=true to its URL.)";

async function compose(
  options: EmailOptions,
  sender: string,
  event: CallbackEvent | undefined,
): Promise<SendMailOptions> {
  const render = (text: Text, write?: typeof htmlValue): Promise<string> =>
    event ? alertText(text, event, write) : renderText(text, write && ((hole) => write(hole.text(), hole)));
  const addresses = async (field: string, given: Recipients = []): Promise<string> => {
    const list = await Promise.all([given].flat().map((each) => renderText(each, undefined, event)));
    const text = list.map((each) => each.trim()).join(", ");
    if (/\p{Cc}/u.test(text)) throw new TaskflowError("invalid", `The mail's "${field}" cannot hold a line break.`);
    return text;
  };
  const mail = {
    from: await addresses("from", options.from ?? sender),
    to: await addresses("to", options.to),
    cc: await addresses("cc", options.cc),
    bcc: await addresses("bcc", options.bcc),
    replyTo: await addresses("replyTo", options.replyTo),
    subject: (await render(options.subject)).replaceAll(/\p{Cc}+/gu, " "),
    ...(options.html !== undefined && { html: await render(options.html, htmlValue) }),
    ...(options.text !== undefined && { text: await render(options.text) }),
    ...(event && { headers: { "X-Taskflow-Event": event.eventId } }),
    attachments:
      options.attachments?.map((file) => ("path" in file ? file : { ...file, content: Buffer.from(file.content) })) ??
      [],
    disableUrlAccess: true,
  };
  if (!(mail.to + mail.cc + mail.bcc).trim())
    throw new TaskflowError("invalid", "The mail has no recipient. Give `to`.");
  return mail;
}

/** Sends a mail. One about an `event` is an alert, so its secrets are masked. */
export async function deliver(options: EmailOptions, event?: CallbackEvent): Promise<{ messageId: string }> {
  const { transport, from } = await findServer(options.connection);
  const mail = await compose(options, from, event);
  abortSignal().throwIfAborted();
  if (!event) findScope()?.rendered("email", `To: ${mail.to as string}\nSubject: ${mail.subject}`);
  const server = `${transport.host}:${transport.port}`;
  const delivery = event && findScope()?.delivery;
  const failed = (error: SmtpError): never => {
    if (delivery && error.rejectedErrors) delivery.isFinal = error.rejectedErrors.every(isPermanent);
    throw new TaskflowError("failed", `The mail could not be sent through ${server}: ${causeOf(error)}`);
  };
  const transporter = createTransport(transport);
  if (delivery?.reached.size) {
    transporter.use("stream", ({ message }, done) => {
      const { from: sender, to } = message.getEnvelope();
      message.setEnvelope({ from: sender, to: to.filter((address) => !delivery.reached.has(address)) });
      done();
    });
  }
  const { messageId, accepted, rejected, rejectedErrors = [] } = await transporter.sendMail(mail).catch(failed);
  if (rejected.length === 0) return { messageId };
  if (delivery) {
    for (const address of accepted) delivery.reached.add(address as string);
    delivery.isFinal = rejectedErrors.every(isPermanent);
  }
  const replies = [...new Set(rejectedErrors.map(({ response }: SmtpError) => response))].join("; ");
  throw new TaskflowError(
    "failed",
    `${server} refused the mail for ${rejected.join(", ")} (${replies}). The other recipients got it.`,
  );
}

function causeOf(error: Error): string {
  if (/wrong version number|packet length too long/.test(error.message))
    return "that port does not start with TLS. Use smtp:// in place of smtps://, or the server's TLS port.";
  return /certificate/i.test(error.message) ? `${messageOf(error)} ${TRUST_HINT}` : messageOf(error);
}

/** A reply of 5xx refuses for good, and one of 4xx for now (RFC 5321, 4.2.1). */
function isPermanent({ responseCode = 0 }: SmtpError): boolean {
  return responseCode >= 500;
}
