import type { Text } from "../template/template.js";

/** One address, several with commas between them, or a list. */
export type Recipients = Text | readonly Text[];

/** A file to attach: its content, or the path to read it from. */
export type Attachment = { filename?: string; contentType?: string } & (
  | { content: string | Uint8Array }
  | { path: string }
);

/** Who gets a mail, and through which server. */
export interface Envelope {
  to: Recipients;
  /** Default: nobody. */
  cc?: Recipients;
  /** Default: nobody. */
  bcc?: Recipients;
  /** Default: the config's `smtp.from`, or else the login if it is an address, or else `taskflow@localhost`. */
  from?: Text;
  /** Default: the sender. */
  replyTo?: Recipients;
  /** The id of an `smtp://` or `smtps://` connection. Default: `TASKFLOW_SMTP_URL`, or else the config's `smtp`. */
  connection?: string;
}

/** One mail. */
export interface EmailOptions extends Envelope {
  /** A line break in it becomes a space. */
  subject: Text;
  /** A template's values are escaped. A string is sent as it is. Default: none. */
  html?: Text;
  /** The plain-text body. Default: none. */
  text?: Text;
  /** Default: none. */
  attachments?: readonly Attachment[];
}

/** Sends a mail, and resolves once the server has accepted it for every recipient. */
export async function sendEmail(options: EmailOptions): Promise<{ messageId: string }> {
  return (await import("./deliver.js")).deliver(options);
}
