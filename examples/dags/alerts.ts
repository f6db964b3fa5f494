// Alerts. This DAG fails on purpose: its task runs three times, onRetry fires twice and onFailure once.
//   taskflow run alerts; cat .taskflow/alerts.jsonl
import { appendFile, mkdir } from "node:fs/promises";
import { type CallbackEvent, context, dag, type Flow, Notifier, task } from "taskflow-ts";

/** Appends each event to a file. "taskflow-ts/operators" has notifiers for mail, Slack and webhooks. */
class FileNotifier extends Notifier {
  async notify({ type, dagId, runId, taskId, attempt, error }: CallbackEvent): Promise<void> {
    const line = JSON.stringify({ type, dagId, runId, taskId, attempt, error: error?.message });
    await mkdir(".taskflow", { recursive: true });
    await appendFile(".taskflow/alerts.jsonl", `${line}\n`);
  }
}

const alerts = new FileNotifier();

@dag({
  id: "alerts",
  description: "A task that always fails, and the alerts that it causes",
  defaults: { onFailure: alerts },
})
export class Alerts {
  @task({ retries: 2, retryDelay: "200ms", retryBackoff: 2, onRetry: alerts })
  callFlakyService(): void {
    throw new Error(`The service did not answer attempt ${context().attempt}.`);
  }

  flow(this: Flow<Alerts>) {
    this.callFlakyService();
  }
}
