import { type Destination, DESTINATION } from "@taskflow/sdk/delivery";
import { TaskflowError } from "@taskflow/sdk/errors";
import { Notifier, type CallbackEvent } from "@taskflow/sdk/notifier";
import { escapeSlack } from "../escape.js";
import type { Text } from "../template/template.js";
import { post, type Webhook, webhookKey } from "./post.js";
import { alertText, asSlack, summarise } from "./text.js";

/** Where a `SlackNotifier` posts, and what. */
export interface SlackNotifierOptions extends Webhook {
  /** A template's values are escaped. Default: the DAG, task, run, attempt, error, the log's last lines and its link. */
  text?: Text;
  /** For `chat.postMessage`. Default: the webhook's own channel. */
  channel?: string;
}

/** Posts a message about an event to a Slack incoming webhook, or to `chat.postMessage`. */
export class SlackNotifier extends Notifier {
  constructor(private readonly options: SlackNotifierOptions) {
    super();
  }

  /** Slack takes one message a second for each channel. */
  [DESTINATION](): Destination {
    return { key: `${webhookKey(this.options)} ${this.options.channel ?? ""}`, every: 1000 };
  }

  async notify(event: CallbackEvent): Promise<void> {
    const { text: given, channel } = this.options;
    const text = given === undefined ? asSlack(summarise(event)) : await alertText(given, event, escapeSlack);
    const answer = (await post(this.options, event, { text, channel })) as { ok?: boolean; error?: string } | undefined;
    // Slack's Web API reports a failure with status 200.
    if (answer?.ok === false) throw new TaskflowError("failed", `Slack refused the message: ${answer.error}`);
  }
}
