import type { DagManifest, Expr, TaskManifest } from "@taskflow/sdk/manifest";
import type { TriggerRule } from "@taskflow/sdk/states";

/** In a path, any item of a list. */
export const ITEM = Symbol("item");
export type Step = string | typeof ITEM;

/** A place in a value that is `undefined` when `task` gives no result. */
export interface Gap {
  path: Step[];
  task: string;
  /** The part of that result which goes there. */
  part: Step[];
}

/** With one upstream instance, these start a task only after that one has succeeded. */
const NEED_A_SUCCESS = new Set<TriggerRule>(["one_success", "none_failed_min_one_success", "all_done_min_one_success"]);
const NEED_NO_FAILURE = new Set<TriggerRule>(["none_failed", "none_failed_min_one_success"]);

/** Works out which inputs of a DAG's tasks their trigger rules may leave `undefined`. */
export class GapFinder {
  private readonly tasks: Map<string, TaskManifest>;
  private readonly groups: Map<string, DagManifest["groups"][number]>;

  constructor(dag: DagManifest) {
    this.tasks = new Map(dag.tasks.map((task) => [task.id, task]));
    this.groups = new Map(dag.groups.map((group) => [group.id, group]));
  }

  /** The gaps in each argument. With `whateverTheRule`, those that any input would leave by having no result. */
  gapsOf(reader: TaskManifest, whateverTheRule: boolean = false): Gap[][] {
    // A list that is itself missing gives no instance anything.
    return this.placesOf(reader, whateverTheRule).map((places) => places.filter(({ part }) => !part.includes(ITEM)));
  }

  /** As `gapsOf`, with the places that get the items of a result. */
  placesOf(reader: TaskManifest, whateverTheRule: boolean): Gap[][] {
    const rule = reader.options.triggerRule ?? "all_success";
    const upstream = new Set(reader.upstream);
    const setups = reader.upstream.filter((id) => this.tasks.get(id)?.role === "setup");
    const own = this.levelsOf(reader);
    const isCertain = (id: string): boolean => {
      if (whateverTheRule) return false;
      const task = this.tasks.get(id);
      if (!task || !upstream.has(id)) return true;
      if (!this.levelsOf(task).every((level) => own.includes(level))) return false;
      if (rule === "all_done_setup_success") return setups.length === 1 && setups[0] === id;
      return upstream.size === 1 && NEED_A_SUCCESS.has(rule);
    };

    const find = (expr: Expr | undefined, inside: readonly string[]): Gap[] => {
      const within = (step: Step, part: Expr): Gap[] => under(step, find(part, inside));
      const items = (list: Expr | undefined): Gap[] => itemsOf(find(list, inside));
      switch (expr?.kind) {
        case "result": {
          const task = this.tasks.get(expr.task);
          if (!task || isCertain(task.id)) return [];
          const outside = this.levelsOf(task).filter((level) => !inside.includes(level));
          return [{ path: outside.map(() => ITEM), task: task.id, part: [] }];
        }
        case "field":
          return find(expr.of, inside).flatMap(({ path: [first, ...rest], task, part }) => {
            const follows = first === undefined || first === expr.key || (first === ITEM && /^\d+$/.test(expr.key));
            return follows ? [{ path: rest, task, part: first === undefined ? [...part, expr.key] : part }] : [];
          });
        case "item":
          return items((this.tasks.get(expr.of) ?? this.groups.get(expr.of))?.map);
        case "array":
          return expr.items.flatMap((item, index) => within(String(index), item));
        case "object":
          return expr.fields.flatMap(([key, field]) => within(key, field));
        case "merge":
          return [expr.fixed, expr.item].flatMap((part) => find(part, inside)).filter(({ path }) => path.length > 0);
        case "collect":
          return under(ITEM, find(expr.each, [...inside, expr.group]));
        case "concat":
          return under(ITEM, expr.lists.flatMap(items));
        case "zip":
          return under(
            ITEM,
            expr.lists.flatMap((list, index) => under(String(index), items(list))),
          );
        case "product":
          return under(
            ITEM,
            expr.lists.flatMap(([key, list]) => under(key, items(list))),
          );
        case "match":
          // The arms that were not chosen are skipped, which leaves no gap.
          return NEED_NO_FAILURE.has(rule) && !whateverTheRule ? [] : expr.arms.flatMap(([, arm]) => find(arm, inside));
        default:
          return [];
      }
    };
    return reader.args.map((argument) => find(argument, own));
  }

  /** The mapped groups around a task, and the task itself if it is mapped. */
  private levelsOf({ id, map, group }: TaskManifest): string[] {
    const levels = map ? [id] : [];
    for (let at = this.groups.get(group ?? ""); at; at = this.groups.get(at.parent ?? ""))
      if (at.map) levels.push(at.id);
    return levels;
  }
}

function under(step: Step, gaps: readonly Gap[]): Gap[] {
  return gaps.map((gap) => ({ ...gap, path: [step, ...gap.path] }));
}

/** The gaps in a list's items. */
function itemsOf(gaps: readonly Gap[]): Gap[] {
  return gaps.map(({ path, task, part }) => ({
    path: path.slice(1),
    task,
    part: path.length > 0 ? part : [...part, ITEM],
  }));
}
