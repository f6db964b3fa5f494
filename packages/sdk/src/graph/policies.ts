import { isDeepStrictEqual } from "node:util";
import { type Config, isPolicyViolation, type PolicyDag, type PolicyTask } from "../config.js";
import { messageOf } from "../errors.js";
import type { DagManifest, PolicyChange, TaskManifest } from "../manifest.js";
import type { Report } from "./problems.js";
import { checkDagOptions, checkTaskOptions, type DagSettings } from "./settings.js";

/** A policy refused something, threw, or set a bad value. */
export interface PolicyProblem {
  kind: "policyViolation" | "policyCrashed" | "policyValue";
  message: string;
  fix: string;
  /** Absent if it is about the DAG. */
  taskId: string | undefined;
  thrown: unknown;
}

/** One call of a policy. */
interface Subject<Settings> {
  policy: "dag" | "task";
  /** Reads as `the task "load" of "etl"`. */
  name: string;
  taskId?: string;
  /** What the policy may read but not change. */
  fixed: object;
  settings: Settings;
  /** The settings as users write them, which the policy may change. */
  options: object;
  check(options: unknown, report: Report): Settings;
}

/** The DAG as `policies.dag` and `policies.task` leave it, with each change recorded. */
export async function governDag(
  dag: DagManifest,
  policies: Config["policies"],
): Promise<{ manifest: DagManifest; problems: PolicyProblem[] }> {
  const run = new PolicyRun(policies);
  return { manifest: await run.govern(dag), problems: run.problems };
}

class PolicyRun {
  readonly problems: PolicyProblem[] = [];

  constructor(private readonly policies: Config["policies"]) {}

  async govern(dag: DagManifest): Promise<DagManifest> {
    const { id, params, callbacks, classes, groups, result, source, tasks: declared, ...settings } = dag;
    const given = settings.schedule;
    const schedule = given && "cron" in given && Object.keys(given).length === 1 ? given.cron : given;
    const outcome = await this.apply<DagSettings>({
      policy: "dag",
      name: `the DAG "${id}"`,
      fixed: {
        id,
        file: source?.file,
        callbacks: callbacks ?? [],
        tasks: declared.filter(isGoverned).map((task) => ({ ...task.options, ...factsOf(dag, task) })),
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
      : dag;
    const tasks: TaskManifest[] = [];
    for (const task of declared) tasks.push(isGoverned(task) ? await this.governTask(manifest, task) : task);
    return { ...manifest, tasks };
  }

  private async governTask(dag: DagManifest, task: TaskManifest): Promise<TaskManifest> {
    const { id, options } = task;
    const outcome = await this.apply({
      policy: "task",
      name: `the task "${id}" of "${dag.id}"`,
      taskId: id,
      fixed: factsOf(dag, task),
      settings: options,
      options,
      check(changed, report) {
        const settings = checkTaskOptions(changed, report);
        const refuse = (message: string): void =>
          report({ code: "invalid-option", message, fix: "Leave it as it is." });
        if (task.role === "teardown" && settings.triggerRule !== options.triggerRule) {
          refuse("A teardown's triggerRule is fixed.");
        }
        if (settings.pushXCom === false && options.pushXCom !== false && resultsRead(dag).has(id)) {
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
    const { policy, name, taskId, fixed, settings: before } = subject;
    const { policies } = this;
    if (!policies?.[policy]) return undefined;
    const reported = this.problems.length;
    const report = (kind: PolicyProblem["kind"], message: string, fix: string, thrown?: unknown): void =>
      void this.problems.push({ kind, message, fix, taskId, thrown });

    // Copied apart, or the tags that a policy may change would be the very list that it may not.
    const argument = { ...structuredClone(subject.options), ...structuredClone(fixed) } as Record<string, unknown>;
    try {
      await policies[policy](argument as unknown as PolicyDag & PolicyTask);
    } catch (error) {
      const [kind, verb, fix] = isPolicyViolation(error)
        ? ["policyViolation" as const, "refuses", `Change the ${policy === "dag" ? "DAG" : "task"} to meet the policy.`]
        : ["policyCrashed" as const, "threw on", "Correct the policy. To refuse something, throw a PolicyViolation."];
      report(kind, `policies.${policy} ${verb} ${name}: ${messageOf(error)}`, fix, error);
      return undefined;
    }

    const refuse = ({ message, fix }: { message: string; fix: string }): void =>
      report("policyValue", `policies.${policy} gave ${name} a bad value. ${message}`, fix);
    for (const [key, value] of Object.entries(fixed)) {
      if (!isDeepStrictEqual(argument[key], value))
        refuse({ message: `"${key}" is read-only.`, fix: "Leave it as it is." });
      delete argument[key];
    }
    const settings = subject.check(argument, refuse);
    const changes = changesBetween(before, settings);
    return changes.length > 0 && this.problems.length === reported ? { settings, changes } : undefined;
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
