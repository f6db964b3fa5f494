import { isDeepStrictEqual } from "node:util";
import { isPolicyViolation, type PolicyDag, type PolicyTask } from "@taskflow/sdk/config";
import { messageOf } from "@taskflow/sdk/errors";
import type { Report } from "@taskflow/sdk/graph/problems";
import { checkDagOptions, checkTaskOptions, type DagSettings } from "@taskflow/sdk/graph/settings";
import type { DagManifest, PolicyChange, TaskManifest } from "@taskflow/sdk/manifest";
import type { Places } from "../checks/places.js";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type DiagnosticKind, type Span } from "../diagnostics/diagnostic.js";
import type { ExtractedDag } from "../evaluator/types.js";
import type { LoadedConfig } from "./load.js";
import { runConfigCode } from "./user-code.js";

/** One call of a policy. */
interface Subject<Settings> {
  policy: "dag" | "task";
  /** Reads as `the task "load" of "etl"`. */
  name: string;
  span(): Span;
  /** What the policy may read but not change. */
  fixed: object;
  settings: Settings;
  /** The settings as users write them, which the policy may change. */
  options: object;
  check(options: unknown, report: Report): Settings;
}

/** The DAGs as `policies.dag` and `policies.task` leave them, with each change recorded. */
export async function applyPolicies(
  dags: readonly ExtractedDag[],
  loaded: LoadedConfig,
  places: Places,
): Promise<{ dags: readonly ExtractedDag[]; diagnostics: Diagnostic[] }> {
  const { policies } = loaded.config;
  if (!policies?.dag && !policies?.task) return { dags, diagnostics: [] };
  const run = new PolicyRun(loaded, places);
  const governed: ExtractedDag[] = [];
  await runConfigCode(loaded.variables, async () => {
    for (const dag of dags) governed.push({ ...dag, manifest: await run.govern(dag) });
  });
  return { dags: governed, diagnostics: run.diagnostics };
}

class PolicyRun {
  readonly diagnostics: Diagnostic[] = [];

  constructor(
    private readonly loaded: LoadedConfig,
    private readonly places: Places,
  ) {}

  async govern(dag: ExtractedDag): Promise<DagManifest> {
    const { id, params, callbacks, classes, groups, result, source, tasks: declared, ...settings } = dag.manifest;
    const schedule = settings.schedule && "cron" in settings.schedule ? settings.schedule.cron : settings.schedule;
    const outcome = await this.apply<DagSettings>({
      policy: "dag",
      name: `the DAG "${id}"`,
      span: () => this.places.dag(dag),
      fixed: {
        id,
        file: source?.file,
        callbacks: callbacks ?? [],
        tasks: declared.filter(isGoverned).map((task) => ({ ...task.options, ...factsOf(dag.manifest, task) })),
      },
      settings,
      options: { tags: [], ...settings, schedule },
      check(options, report) {
        const { tags, ...others } = checkDagOptions(options, report);
        return { ...others, ...(tags && (tags.length > 0 || settings.tags) && { tags }) };
      },
    });
    const manifest = outcome
      ? {
          id,
          ...outcome.settings,
          params,
          callbacks,
          classes,
          tasks: declared,
          groups,
          result,
          source,
          policy: outcome.changes,
        }
      : dag.manifest;
    const tasks: TaskManifest[] = [];
    for (const task of declared)
      tasks.push(isGoverned(task) ? await this.governTask({ ...dag, manifest }, task) : task);
    return { ...manifest, tasks };
  }

  private async governTask(dag: ExtractedDag, task: TaskManifest): Promise<TaskManifest> {
    const { id, options } = task;
    const outcome = await this.apply({
      policy: "task",
      name: `the task "${id}" of "${dag.manifest.id}"`,
      span: () => this.places.task(dag, id),
      fixed: factsOf(dag.manifest, task),
      settings: options,
      options,
      check(changed, report) {
        const settings = checkTaskOptions(changed, report);
        const refuse = (message: string): void =>
          report({ code: "invalid-option", message, fix: "Leave it as it is." });
        if (task.role === "teardown" && settings.triggerRule !== options.triggerRule) {
          refuse("A teardown's triggerRule is fixed.");
        }
        if (settings.pushXCom === false && options.pushXCom !== false && resultsRead(dag.manifest).has(id)) {
          refuse("pushXCom cannot be false, as the DAG reads this task's result.");
        }
        return settings;
      },
    });
    return outcome ? { ...task, options: outcome.settings, policy: outcome.changes } : task;
  }

  /** Gives nothing if the policy changed nothing, or failed. */
  private async apply<Settings extends object>(
    subject: Subject<Settings>,
  ): Promise<{ settings: Settings; changes: PolicyChange[] } | undefined> {
    const { policy, name, fixed, settings: before } = subject;
    const { policies } = this.loaded.config;
    if (!policies?.[policy]) return undefined;
    const reported = this.diagnostics.length;
    const report = (kind: DiagnosticKind, message: string, fix: string, thrownAt?: Span): void => {
      const trail = thrownAt ? [{ message: "The policy throws here.", span: thrownAt }] : [];
      this.diagnostics.push(diagnose(kind, { message, span: subject.span(), trail, fix }));
    };

    const argument = structuredClone({ ...subject.options, ...fixed }) as Record<string, unknown>;
    try {
      await policies[policy](argument as unknown as PolicyDag & PolicyTask);
    } catch (error) {
      const [kind, verb, fix] = isPolicyViolation(error)
        ? [
            BUILD_CODES.policyViolation,
            "refuses",
            `Change the ${policy === "dag" ? "DAG" : "task"} to meet the policy.`,
          ]
        : [BUILD_CODES.policyCrashed, "threw on", "Correct the policy. To refuse something, throw a PolicyViolation."];
      report(kind, `policies.${policy} ${verb} ${name}: ${messageOf(error)}`, fix, this.loaded.thrownAt(error));
      return undefined;
    }

    const refuse = ({ message, fix }: { message: string; fix: string }): void =>
      report(BUILD_CODES.policyValue, `policies.${policy} gave ${name} a bad value. ${message}`, fix);
    for (const [key, value] of Object.entries(fixed)) {
      if (!isDeepStrictEqual(argument[key], value))
        refuse({ message: `"${key}" is read-only.`, fix: "Leave it as it is." });
      delete argument[key];
    }
    const settings = subject.check(argument, refuse);
    const changes = changesBetween(before, settings);
    return changes.length > 0 && this.diagnostics.length === reported ? { settings, changes } : undefined;
  }
}

/** `match` makes a node for itself, which takes no options. */
function isGoverned(task: TaskManifest): boolean {
  return task.kind !== "match";
}

/** What a policy may read of a task, but not change. */
function factsOf(dag: DagManifest, { id, kind, group, source, callbacks = {} }: TaskManifest): object {
  const { id: dagId, owner, tags = [] } = dag;
  return { id, dagId, kind, group, file: source?.file, owner, tags, callbacks: Object.keys(callbacks) };
}

function changesBetween(before: object, after: object): PolicyChange[] {
  const [from, to] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...from.keys(), ...to.keys()])]
    .sort()
    .filter((option) => !isDeepStrictEqual(from.get(option), to.get(option)))
    .map((option) => ({ option, from: from.get(option), to: to.get(option) }));
}

const readIn = new WeakMap<DagManifest, Set<string>>();

/** The ids of the tasks whose results the DAG reads. */
function resultsRead(dag: DagManifest): Set<string> {
  const known = readIn.get(dag);
  if (known) return known;
  const ids = new Set<string>();
  const queue: unknown[] = [
    dag.result,
    dag.groups.map(({ map }) => map),
    dag.tasks.map(({ args, map }) => [args, map]),
  ];
  for (const part of queue) {
    if (typeof part !== "object" || part === null) continue;
    if ("kind" in part && part.kind === "result" && "task" in part) ids.add(String(part.task));
    for (const inner of Object.values(part)) queue.push(inner);
  }
  readIn.set(dag, ids);
  return ids;
}
