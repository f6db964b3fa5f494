/** `taskflow-ts/operators`. Each operator loads its implementation, and any library, when it is first used. */
export { Notifier, type CallbackEvent } from "@taskflow/sdk/notifier";
export { bash, BashError, type Bash, type BashCommand, type BashOptions } from "../bash/bash.js";
export type { Fragment, Identifier } from "../fragment.js";
export {
  http,
  HttpError,
  type CheckedHttpOptions,
  type Http,
  type HttpOptions,
  type HttpResponse,
} from "../http/http.js";
export { sendEmail, type Attachment, type EmailOptions, type Recipients } from "../mail/send-email.js";
export { EmailNotifier, type EmailNotifierOptions } from "../notifiers/email.js";
export { SlackNotifier, type SlackNotifierOptions } from "../notifiers/slack.js";
export { WebhookNotifier, type WebhookNotifierOptions } from "../notifiers/webhook.js";
export { sql, SqlError, type Queries, type QueryTag, type Sql, type SqlDatabase, type SqlOptions } from "../sql/sql.js";
export { template, type Template, type TemplateValues, type Text } from "../template/template.js";
export { container, type ContainerOptions, type Mount } from "../container/container.js";
export {
  JobError,
  outsideJob,
  type JobDefinition,
  type JobOptions,
  type JobStatus,
  type JobWait,
  type OutsideJob,
} from "../jobs/outside-job.js";
export { python, PythonError, type PythonOptions } from "../python/python.js";
export { kubernetesJob, type KubernetesJobOptions } from "../kubernetes/kubernetes-job.js";
export { openLineage, type OpenLineageOptions } from "../openlineage/listener.js";
