/** Refuses the graphs in which a group's `retries` or `maxActive` could not hold, or would wait for ever. */
import type { DagManifest, GroupManifest, TaskManifest } from "../manifest.js";
import type { Builder } from "./builder.js";
import type { Finding } from "./problems.js";

/** The groups that have `retries` or `maxActive`, outermost first, each with its tasks at any depth. */
export function tasksOfLimitedGroups({ groups, tasks }: DagManifest): Map<GroupManifest, TaskManifest[]> {
  const members = new Map(
    groups.filter((group) => group.retries ?? group.maxActive).map((group) => [group, [] as TaskManifest[]]),
  );
  if (members.size === 0) return members;
  const byId = new Map<string | undefined, GroupManifest>(groups.map((group) => [group.id, group]));
  for (const task of tasks)
    for (let group = byId.get(task.group); group; group = byId.get(group.parent)) members.get(group)?.push(task);
  return members;
}

export function checkGroupLimits(dag: DagManifest, builder: Builder): void {
  const members = tasksOfLimitedGroups(dag);
  if (members.size === 0) return;
  const links = new Map(dag.tasks.map((task): [string, Links] => [task.id, { task, downstream: [], groups: [] }]));
  for (const task of dag.tasks) for (const id of task.upstream) links.get(id)?.downstream.push(task);
  for (const tasks of members.values()) for (const { id } of tasks) links.get(id)!.groups.push(tasks);
  for (const [group, tasks] of members) {
    const inside = new Set(tasks.map(({ id }) => id));
    const finding =
      reentry(group, tasks, links) ??
      (group.retries ? splitPair(group, inside, links) : undefined) ??
      waitForPast(group, tasks, inside);
    if (finding) builder.reportAt([builder.calls.get(group.id)], { code: "invalid-option", ...finding });
  }
}

interface Links {
  task: TaskManifest;
  downstream: TaskManifest[];
  /** The tasks of each limited group around it. */
  groups: TaskManifest[][];
}

type Found = Omit<Finding, "code"> | undefined;

/** A path that leaves the group and comes back. Any other limited group on the way counts as one step. */
function reentry(group: GroupManifest, tasks: TaskManifest[], links: ReadonlyMap<string, Links>): Found {
  const inside = new Set(tasks);
  const entered = new Set(tasks.flatMap(({ id }) => links.get(id)!.groups));
  const reached = new Set(tasks);
  for (const task of reached) {
    const { downstream, groups } = links.get(task.id)!;
    const back = inside.has(task) ? undefined : downstream.find((next) => inside.has(next));
    if (back) {
      return {
        message: `The group "${group.id}" has ${group.retries ? "retries" : "maxActive"}, so it must run as a whole, but "${back.id}" waits for "${task.id}", which waits for the group.`,
        fix: `Move "${task.id}" into the group, or "${back.id}" out of it.`,
      };
    }
    for (const next of downstream) reached.add(next);
    for (const other of groups) if (entered.size < entered.add(other).size) for (const next of other) reached.add(next);
  }
  return undefined;
}

/** A retry would repeat only one of a setup and its teardown. */
function splitPair(group: GroupManifest, inside: ReadonlySet<string>, links: ReadonlyMap<string, Links>): Found {
  for (const { task, downstream } of links.values()) {
    if (task.role !== "setup") continue;
    const other = downstream.find(({ id, role }) => role === "teardown" && inside.has(id) !== inside.has(task.id));
    if (!other) continue;
    const message = `The group "${group.id}" has retries, and holds only one of the setup "${task.id}" and its teardown "${other.id}".`;
    return { message, fix: "Put both inside the group, or both outside it." };
  }
  return undefined;
}

/** An item that waits for an earlier run would hold the place that the earlier run needs. */
function waitForPast(group: GroupManifest, tasks: TaskManifest[], inside: ReadonlySet<string>): Found {
  const first = tasks.filter(({ upstream }) => !upstream.some((id) => inside.has(id)));
  const task =
    group.maxActive && tasks.find((each) => each.options.dependsOnPast && (first.length > 1 || each !== first[0]));
  if (!task) return undefined;
  return {
    message: `"${task.id}" has dependsOnPast, so it could wait for an earlier run while holding the place in the group "${group.id}" which that run needs.`,
    fix: "Give dependsOnPast only to a task that all others of the group follow, or remove the group's maxActive.",
  };
}
