import { isDeepStrictEqual } from "node:util";
import { describeUpdates } from "./assets.js";
import { formatDuration } from "./duration.js";
import type { JsonSchema } from "./json-schema.js";
import type { DagManifest, Manifest, ScheduleManifest, TaskManifest } from "./manifest.js";
import { formatRate } from "./pools.js";
import { carriedPaths } from "./project-file.js";
import { shapeOfSchema } from "./schema-shape.js";
import { printShape } from "./shape.js";

/** One difference between two builds. This is also its shape in `taskflow diff --json`. */
export interface Change {
  /** Absent for a change to the project as a whole. */
  dagId?: string;
  subject: "dag" | "task" | "group" | "edge" | "option" | "schedule" | "param" | "config" | "package" | "code";
  change: "added" | "removed" | "changed";
  /** In words. */
  message: string;
}

const DURATIONS = new Set(["retryDelay", "maxRetryDelay", "timeout", "sla", "retention", "cache", "offset"]);

/** What differs between two builds. Where things stand in the sources is left out. */
export function diffManifests(before: Manifest, after: Manifest): Change[] {
  const changes: Change[] = [];
  const renames = renamesOf(before.dags, after.dags, (dag) => dag.formerly);
  for (const [dagId, old, now] of pairs(byId(before.dags, renames), byId(after.dags))) {
    if (old && old.id !== dagId) changes.push({ dagId, ...changed("dag", `DAG ${old.id} is now named ${dagId}.`) });
    if (old && now) for (const change of diffDag(old, now)) changes.push({ dagId, ...change });
    else changes.push({ dagId, ...presence("dag", `DAG ${dagId}`, now) });
  }
  const code = ({ files }: Manifest): string[] => files.filter((name) => name.startsWith("bundle/"));
  const carried = ({ files }: Manifest): Map<string, object> => new Map(carriedPaths(files).map((file) => [file, {}]));
  const flatConfig = ({ config: { pools = {}, buildEnv = {}, ...others } }: Manifest): object => ({
    ...others,
    ...Object.fromEntries(Object.entries(buildEnv).map(([name, value]) => [`buildEnv ${name}`, value ?? undefined])),
    ...Object.fromEntries(Object.entries(pools).map(([name, { slots }]) => [`slots of pool ${name}`, slots])),
    ...Object.fromEntries(
      Object.entries(pools).map(([name, { rate }]) => [`rate of pool ${name}`, rate && formatRate(rate)]),
    ),
  });
  changes.push(...diffValues("config", "Config: ", flatConfig(before), flatConfig(after)));
  changes.push(...diffValues("package", "Package ", before.packages, after.packages));
  for (const [file, old, now] of pairs(carried(before), carried(after)))
    if (!old || !now) changes.push(presence("code", `File ${file}`, now));
  // A chunk of the bundle is named by its content. A template or a script is not, and shows only in a hash.
  const filesDiffer = before.filesHash && after.filesHash && before.filesHash !== after.filesHash;
  const isUnexplained = changes.length === 0 && before.hash !== after.hash;
  if (!isDeepStrictEqual(code(before), code(after)) || filesDiffer || isUnexplained) {
    changes.push(changed("code", "Source files were edited."));
  }
  return changes;
}

function* diffDag(before: DagManifest, after: DagManifest): Generator<Change> {
  if (!isDeepStrictEqual(before.schedule, after.schedule)) {
    yield changed("schedule", `The schedule changed from ${inWords(before.schedule)} to ${inWords(after.schedule)}.`);
  }
  yield* diffValues("option", "Option ", dagOptions(before), dagOptions(after));
  yield* diffParams(before.params ?? {}, after.params ?? {});
  for (const [id, old, now] of pairs(byId(before.groups), byId(after.groups))) {
    if (!old || !now) yield presence("group", `Group ${id}`, now);
    else {
      yield* diffValues("group", `Group ${id}: `, groupOptions(old), groupOptions(now));
      yield* diffMapping("group", `Group ${id}`, old.map, now.map);
    }
  }
  const renames = renamesOf(before.tasks, after.tasks, (task) => task.options.formerly);
  for (const [id, old, now] of pairs(byId(before.tasks, renames), byId(after.tasks))) {
    if (old && old.id !== id) yield changed("task", `Task ${old.id} is now named ${id}.`);
    if (!old || !now) yield presence("task", `Task ${id}`, now);
    else {
      yield* diffValues("option", `Task ${id}: `, taskOptions(old), taskOptions(now));
      yield* diffMapping("task", `Task ${id}`, old.map, now.map);
      if (!isDeepStrictEqual(old.args, now.args)) yield changed("task", `Task ${id} gets other arguments.`);
    }
  }
  for (const [edge, old, now] of pairs(edgesOf(before, renames), edgesOf(after))) {
    if (!old || !now) yield presence("edge", `Edge ${edge}`, now);
  }
  if (!isDeepStrictEqual(before.result, after.result)) yield changed("dag", "The run's result comes from elsewhere.");
}

function dagOptions(dag: DagManifest): object {
  return without(dag, [
    "id",
    "schedule",
    "params",
    "classes",
    "tasks",
    "groups",
    "result",
    "source",
    "policy",
    "types",
  ]);
}

const groupOptions = (group: object): object => without(group, ["id", "map", "source"]);

function taskOptions(task: TaskManifest): object {
  return {
    ...without(task, [
      "id",
      "args",
      "map",
      "upstream",
      "options",
      "callbacks",
      "source",
      "policy",
      "code",
      "arms",
      "fingerprint",
    ]),
    ...task.options,
    method: "code" in task ? task.code.method : undefined,
    callbacks: task.callbacks && Object.keys(task.callbacks),
  };
}

function* diffMapping(subject: Change["subject"], name: string, before: unknown, after: unknown): Generator<Change> {
  if (isDeepStrictEqual(before, after)) return;
  yield changed(
    subject,
    `${name} is ${!after ? "no longer mapped" : before ? "mapped over another list" : "now mapped"}.`,
  );
}

function* diffParams(before: JsonSchema, after: JsonSchema): Generator<Change> {
  const facts = (schema: JsonSchema): Map<string, object> => {
    const shape = shapeOfSchema(schema);
    return new Map(
      (shape.kind === "object" ? shape.fields : []).map(({ name, optional, shape: type }) => {
        // Of an object, its fields' own rules are kept: the printed type would not show them.
        const own = schema.properties?.[name] ?? {};
        const rules = without(own, ["type", "enum", "const", "$ref", "x-date"]);
        return [
          name,
          { ...rules, ...own["x-date"], type: own["x-date"] ? "Date" : printShape(type), required: !optional },
        ];
      }),
    );
  };
  let found = false;
  for (const [name, old, now] of pairs(facts(before), facts(after))) {
    found ||= !isDeepStrictEqual(old, now);
    if (old && now) yield* diffValues("param", `Parameter ${name}: `, old, now);
    else
      yield presence(
        "param",
        `${now && after.required?.includes(name) ? "Required parameter" : "Parameter"} ${name}`,
        now,
      );
  }
  if (!found && !isDeepStrictEqual(before, after)) yield changed("param", "The params schema changed.");
}

function* diffValues(subject: Change["subject"], prefix: string, before: object, after: object): Generator<Change> {
  for (const [key, old, now] of pairs(new Map(Object.entries(before)), new Map(Object.entries(after)))) {
    if (isDeepStrictEqual(old, now)) continue;
    // Rounding must not make two durations look alike.
    const isRoundable = DURATIONS.has(key) && formatDuration(Number(old)) !== formatDuration(Number(now));
    const show = (value: unknown): string => (isRoundable ? formatDuration(Number(value)) : JSON.stringify(value));
    if (old === undefined) yield { subject, change: "added", message: `${prefix}${key} is now ${show(now)}.` };
    else if (now === undefined)
      yield { subject, change: "removed", message: `${prefix}${key} is no longer set (it was ${show(old)}).` };
    else yield changed(subject, `${prefix}${key} changed from ${show(old)} to ${show(now)}.`);
  }
}

function inWords(schedule: ScheduleManifest | undefined): string {
  if (!schedule) return "none";
  const except = "except" in schedule && schedule.except ? ` except on ${schedule.except.join(", ")}` : "";
  return [
    ...("cron" in schedule ? [`"${[schedule.cron].flat().join('" and "')}"${except}`] : []),
    ...("every" in schedule ? [`every ${formatDuration(schedule.every)}${except}`] : []),
    ...("assets" in schedule ? [describeUpdates(schedule)] : []),
  ].join(", and ");
}

function changed(subject: Change["subject"], message: string): Change {
  return { subject, change: "changed", message };
}

function presence(subject: Change["subject"], name: string, now: unknown): Change {
  const change = now ? "added" : "removed";
  return { subject, change, message: `${name} was ${change}.` };
}

/** The later id of each DAG or task that was renamed. */
type Renames = ReadonlyMap<string, string>;

/** Pairs what is gone with what is new, by the `formerly` of either, since the later build may be a rollback. */
function renamesOf<T extends { id: string }>(
  before: readonly T[],
  after: readonly T[],
  formerly: (item: T) => readonly string[] | undefined,
): Renames {
  const [gone, added] = [byId(before), byId(after)];
  for (const { id } of before) if (added.delete(id)) gone.delete(id);
  const renames = new Map<string, string>();
  const pair = (old: string, now: string): void => {
    if (!gone.has(old) || !added.delete(now)) return;
    gone.delete(old);
    renames.set(old, now);
  };
  for (const now of after) for (const id of formerly(now) ?? []) pair(id, now.id);
  for (const old of before) for (const id of formerly(old) ?? []) pair(old.id, id);
  return renames;
}

function edgesOf({ tasks }: DagManifest, renames?: Renames): Map<string, true> {
  const name = (id: string): string => renames?.get(id) ?? id;
  return new Map(
    tasks.flatMap(({ id, upstream }) => upstream.map((from) => [`${name(from)} -> ${name(id)}`, true] as const)),
  );
}

function byId<T extends { id: string }>(items: readonly T[], renames?: Renames): Map<string, T> {
  return new Map(items.map((item) => [renames?.get(item.id) ?? item.id, item]));
}

function pairs<T>(before: Map<string, T>, after: Map<string, T>): [string, T | undefined, T | undefined][] {
  return [...new Set([...before.keys(), ...after.keys()])].map((key) => [key, before.get(key), after.get(key)]);
}

function without(object: object, keys: readonly string[]): object {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}
