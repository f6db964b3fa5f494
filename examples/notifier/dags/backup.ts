import { dag, task, type Flow } from "taskflow-ts";
import { IncidentNotifier } from "../incident-notifier.js";

@dag({ id: "backup", defaults: { onFailure: new IncidentNotifier("incidents") } })
export class Backup {
  @task({ retries: 1, retryDelay: "100ms" })
  copy() {
    console.log("Copying 3 tables");
    throw new Error("The disk is full");
  }

  flow(this: Flow<Backup>) {
    this.copy();
  }
}
