import { type Destination, DESTINATION } from "@taskflow/sdk/delivery";
import { Notifier, type CallbackEvent } from "@taskflow/sdk/notifier";
import { isSecretName, MASK } from "@taskflow/sdk/secret-rules";
import { toJson } from "../fragment.js";
import type { HttpOptions } from "../http/http.js";
import { mask } from "../masking.js";
import { renderData, type Text } from "../template/template.js";
import { post, type Webhook, webhookKey } from "./post.js";
import { alertText, asPlainText, summarise } from "./text.js";

/** Where a `WebhookNotifier` posts, and what. */
export interface WebhookNotifierOptions extends Webhook {
  /** The `text` of the default body. Default: the DAG, task, run, attempt, error, the log's last lines and its link. */
  text?: Text;
  /** The body. Templates may stand anywhere in it. Default: the event's fields and `text`. */
  json?: unknown;
  /** Default: only `Idempotency-Key`, which is the event's id. */
  headers?: HttpOptions["headers"];
}

/** Posts JSON about an event. */
export class WebhookNotifier extends Notifier {
  constructor(private readonly options: WebhookNotifierOptions) {
    super();
  }

  [DESTINATION](): Destination {
    return { key: webhookKey(this.options), every: 50 };
  }

  async notify(event: CallbackEvent): Promise<void> {
    const { json, headers } = this.options;
    await post(this.options, event, await renderData(json ?? (await this.defaultBody(event)), event, mask), headers);
  }

  private async defaultBody(event: CallbackEvent): Promise<object> {
    const { text } = this.options;
    const params: unknown = JSON.parse(toJson(event.params), (name, value: unknown) =>
      isSecretName(name) ? MASK : value,
    );
    return {
      ...event,
      params,
      text: text === undefined ? asPlainText(summarise(event)) : await alertText(text, event),
    };
  }
}
