import type { Duration } from "./duration.js";
import type { TaskManifest } from "./manifest.js";
import type { ListenerEvent } from "./notifier.js";
import type { DagDataOptions, TaskDataOptions } from "./options.js";
import type { Grant, Role } from "./roles.js";
import type { CallbackName, ListenerMethod, MapIndex } from "./states.js";

/** Hears the events of every DAG. */
export type Listener = { [Method in ListenerMethod]?: (event: ListenerEvent) => unknown };

/** Durations in a policy's argument read as milliseconds, and may be set to any `Duration`. */
interface PolicyDeadlines {
  get timeout(): number | undefined;
  set timeout(value: Duration | undefined);
  get sla(): number | undefined;
  set sla(value: Duration | undefined);
}

/** A DAG as `policies.dag` sees it. Assign to an option to change it; one that the DAG does not set is `undefined`. */
export interface PolicyDag extends Omit<DagDataOptions, "timeout" | "sla" | "tags">, PolicyDeadlines {
  readonly id: string;
  /** `[]` for none. */
  tags: string[];
  /** Where it is declared, from the project's root. */
  readonly file: string | undefined;
  readonly tasks: readonly Readonly<PolicyTask>[];
  /** The callback options that it sets. */
  readonly callbacks: readonly CallbackName[];
}

/** A task as `policies.task` sees it, after defaults and overrides. Assign to an option to change it; one that nothing sets is `undefined`. */
export interface PolicyTask
  extends Omit<TaskDataOptions, "timeout" | "sla" | "retryDelay" | "maxRetryDelay">, PolicyDeadlines {
  readonly id: string;
  readonly dagId: string;
  readonly kind: TaskManifest["kind"];
  /** The id of the innermost group. */
  readonly group?: string;
  /** Where it is declared, from the project's root. */
  readonly file: string | undefined;
  /** Its DAG's. */
  readonly owner: string | undefined;
  /** Its DAG's. */
  readonly tags: readonly string[];
  /** The callback options that it sets or inherits. */
  readonly callbacks: readonly CallbackName[];
  get retryDelay(): number | undefined;
  set retryDelay(value: Duration | undefined);
  get maxRetryDelay(): number | undefined;
  set maxRetryDelay(value: Duration | undefined);
}

/** An attempt that is about to be queued, as `policies.taskInstance` sees it. Changes hold for this attempt only. */
export interface PolicyTaskInstance {
  readonly dagId: string;
  readonly runId: string;
  readonly taskId: string;
  readonly mapIndex: MapIndex;
  /** Counts from 1. */
  readonly attempt: number;
  queue: string;
  pool: string;
  /** How many slots of `pool` it holds. */
  poolSlots: number;
  /** Higher starts first. */
  priority: number;
  /** Reads as milliseconds. */
  get timeout(): number | undefined;
  set timeout(value: Duration | undefined);
}

/** Rules for every DAG of the project. Each may change its argument, which wins over the DAG's own value, or throw `PolicyViolation`. */
export interface Policies {
  /** Runs at build time, once for each DAG. */
  dag?(dag: PolicyDag): unknown;
  /** Runs at build time, once for each task. */
  task?(task: PolicyTask): unknown;
  /** Runs in a worker, before each attempt is queued. */
  taskInstance?(instance: PolicyTaskInstance): unknown;
}

/** Names one XCom value. */
export interface XComKey {
  dagId: string;
  runId: string;
  taskId: string;
  mapIndex: MapIndex;
  /** Counts from 1. */
  attempt: number;
  /** The key given to `xcom.push`, or `"return_value"` for the task's result. */
  key: string;
}

/** Keeps XCom values outside the store, which then holds only their handles. It runs in workers. */
export interface XComBackend {
  /** Saves a value, as the task gave it, and returns the text that finds it again. */
  write(value: unknown, key: XComKey): string | Promise<string>;
  /** The value that `write` was given. */
  read(handle: string): unknown;
  /** Removes a value whose run is being removed. */
  delete(handle: string): unknown;
}

/** What a secrets backend gives for a name that it lacks is `undefined` or `null`. */
type Found<Value> = Value | null | undefined | Promise<Value | null | undefined>;

/** Supplies Variables and connections from outside the store. It runs in workers. A throw fails the task that asked. */
export interface SecretsBackend {
  /** A Variable's text, which is masked. Give `{ value, secret: false }` for one that is no secret. */
  variable?(key: string): Found<string | { value: string; secret: boolean }>;
  /** A connection's URL, or its fields as the JSON that Airflow takes. */
  connection?(id: string): Found<string>;
  /** How long a worker process keeps an answer. Default: `"30s"`. */
  cacheFor?: Duration;
}

/** The mail server behind `sendEmail`, `EmailNotifier` and the `email` options. Give `url`, or `host` and the rest. */
export interface SmtpConfig {
  /** Such as `smtps://user:password@mail.example.com:465`. */
  url?: string | undefined;
  /** Needed without `url`. */
  host?: string | undefined;
  /** Default: 465 if `secure`, and otherwise 587. */
  port?: number | undefined;
  /** Whether the connection starts with TLS. If not, STARTTLS is used where the server offers it. Default: false. */
  secure?: boolean | undefined;
  /** Default: no login. */
  user?: string | undefined;
  /** That of `user`. */
  password?: string | undefined;
  /** The sender of mail that names none. */
  from?: string | undefined;
  /** The PEM certificate of an authority to trust. Default: the system's. */
  ca?: string | undefined;
  /** Jinja text that replaces the subject of alert mail. */
  subject?: string | undefined;
  /** Jinja text that replaces the body of alert mail. */
  html?: string | undefined;
}

/** A pool that the config declares. */
export interface PoolOptions {
  /** How many slots its tasks may hold at once. */
  slots: number;
  /** At most `limit` attempts start in any window of the length `per`. Default: no limit. */
  rate?: { limit: number; per: Duration };
  /** Default: none. */
  description?: string;
}

/** The project's own additions to Jinja. A function may be async. */
export interface TemplateConfig {
  /** For `{{ value | name(argument) }}`. Each gets the value as its first argument. */
  filters?: Readonly<Record<string, (...args: never[]) => unknown>>;
  /** Functions and values, by the names that templates call them. */
  macros?: Readonly<Record<string, unknown>>;
}

/** Sign-in through an OpenID Connect provider. The client's secret, if it has one, is `TASKFLOW_CLIENT_SECRET`. */
export interface SignInConfig {
  /** The provider's issuer URL. It must be `https://`, unless it is on this machine. */
  issuer: string;
  clientId: string;
  /** What the members of each of the provider's groups may do. Someone who is in none of them gets nothing. */
  roles: Readonly<Record<string, Role | Grant | readonly Grant[]>>;
  /** Asked for beside `openid`. Default: `["email", "profile"]`, and `"groups"` if the provider lists that scope. */
  scopes?: readonly string[];
  /** The claim that lists a person's groups. Dots reach into objects. Default: `"groups"`. */
  groupsClaim?: string;
  /** The claim that names a person in the audit log and in `approvers`. Default: `"email"`. */
  nameClaim?: string;
  /** How long a sign-in lasts. Default: `"12h"`. */
  sessionLength?: Duration;
}

/** The default export of `taskflow.config.ts`. */
export interface Config {
  /** Globs of the DAG files, relative to the config. Default: every `.ts` file under `dags/`. */
  dags?: string | readonly string[];
  /** Globs of the files that travel with the build, such as scripts, SQL and generated clients. Default: none. */
  include?: string | readonly string[];
  /** The environment variables that wiring may read. The build records their values, and tasks see those. Default: none. */
  buildEnv?: readonly string[];
  /** Whether a DAG's schedule starts out paused in a store that has not seen it. Default: `"active"`. */
  newDags?: "active" | "paused" | undefined;
  /** By name. Default: only `default_pool`, with 128 slots. */
  pools?: Readonly<Record<string, PoolOptions>>;
  /** The most worker processes that one scheduler starts. Default: 32. */
  parallelism?: number;
  /** Default: none. */
  policies?: Policies;
  /** Default: none. */
  listeners?: readonly Listener[];
  /** Default: small values stay in the store, and large ones go to its blobs. */
  xcomBackend?: XComBackend;
  /** Asked after the environment and before the store. Default: none. */
  secretsBackend?: SecretsBackend | undefined;
  /** A URL or its parts. `TASKFLOW_SMTP_URL` wins. Default: none. */
  smtp?: string | SmtpConfig | undefined;
  /** Filters and macros for every template. Default: none. */
  templates?: TemplateConfig;
  /** Where people reach the web app, for `logUrl`. `--public-url` wins. Default: the address that the server listens on. */
  baseUrl?: string | undefined;
  /** Default: people sign in with tokens. */
  signIn?: SignInConfig | undefined;
  /** Whether `sla` options are checked. Default: true. */
  checkSlas?: boolean;
  /** A `postgres://` URL. `TASKFLOW_DATABASE_URL` wins. Default: SQLite, in `.taskflow/`. */
  database?: string | undefined;
  /** A `redis://` or `postgres://` URL that carries tasks to `taskflow worker`. `TASKFLOW_BROKER_URL` wins. Default: local processes. */
  broker?: string | undefined;
  /** How long an ended run is kept, with its logs and values. Default: for ever. */
  retention?: Duration;
  /** `s3://bucket/prefix`, to which logs and large values move once their run has ended. Default: they stay in the store. */
  storage?: string | undefined;
}

/** Types the default export of `taskflow.config.ts`. */
export function defineConfig(config: Config): Config {
  return config;
}

const VIOLATION = Symbol.for("taskflow.policyViolation");

/** Thrown by a policy to refuse a DAG or a task, which fails the build, or an attempt, which fails the task. */
export class PolicyViolation extends Error {
  override readonly name: string = "PolicyViolation";
  readonly [VIOLATION] = true;
}

/** Recognises a `PolicyViolation`, also one from another copy of the package. */
export function isPolicyViolation(error: unknown): error is PolicyViolation {
  return typeof error === "object" && error !== null && VIOLATION in error;
}
