export { defineConfig, PolicyViolation } from "../config.js";
export type {
  Config,
  Listener,
  Policies,
  PolicyDag,
  PolicyTask,
  PolicyTaskInstance,
  PoolOptions,
  SecretsBackend,
  SignInConfig,
  SmtpConfig,
  TemplateConfig,
  XComBackend,
  XComKey,
} from "../config.js";
export { connection, type Connection } from "../connection.js";
export { context } from "../context.js";
export { type BranchChoice, dag, task, taskGroup } from "../decorators.js";
export type { Duration } from "../duration.js";
export { type ErrorInfo, TaskflowError } from "../errors.js";
export { type Callback, type CallbackEvent, type ListenerEvent, Notifier } from "../notifier.js";
export type {
  DagOptions,
  GroupOptions,
  OverrideOptions,
  Schedule,
  ShortCircuitOptions,
  TaskDefaults,
  TaskOptions,
} from "../options.js";
export type { Grant, Role } from "../roles.js";
export { secretsFolder } from "../secrets-folder.js";
export type { AssetCondition } from "../assets.js";
export type { AssetTrigger, InstanceState, TaskContext } from "../scope.js";
export { projectFile } from "../project-file.js";
export { fail, notYet, type NotYetOptions, skip } from "../signals.js";
export type { MapIndex, RunState, TaskState, TriggerRule } from "../states.js";
export { variable } from "../variable.js";
export type { Flow, GraphNode, Input, Output, Params, XComArg } from "../wiring-types.js";
export {
  approval,
  chain,
  concat,
  empty,
  entries,
  group,
  match,
  triggerDag,
  use,
  waitFor,
  zip,
  zipLongest,
} from "../wiring.js";
