/** The condition of an asset schedule, and what can be asked of one. */
import type { AssetSchedule, DagManifest } from "./manifest.js";

/** Which assets must have been updated. A plain list is `all`. */
export type AssetCondition = readonly AssetTerm[] | { all: readonly AssetTerm[] } | { any: readonly AssetTerm[] };
/** An asset's URI, or a nested condition. */
export type AssetTerm = string | AssetCondition;

function termsOf(condition: AssetCondition): readonly AssetTerm[] {
  return "any" in condition ? condition.any : "all" in condition ? condition.all : condition;
}

/** The condition that a DAG is scheduled on, if it has one. */
export function conditionOf({ schedule }: Pick<DagManifest, "schedule">): AssetCondition | undefined {
  return schedule && "assets" in schedule ? schedule.assets : undefined;
}

/** Each URI that a condition names, once. */
export function urisOf(term: AssetTerm = []): string[] {
  return typeof term === "string" ? [term] : [...new Set(termsOf(term).flatMap(urisOf))];
}

/** When a condition comes to hold, given when each asset is updated. Infinity stands for never. */
export function holdsFrom(term: AssetTerm, updated: ReadonlyMap<string, number>): number {
  if (typeof term === "string") return updated.get(term) ?? Infinity;
  const times = termsOf(term).map((each) => holdsFrom(each, updated));
  return "any" in term ? Math.min(...times) : Math.max(...times);
}

/** What is left of a condition once the assets in `updated` are taken out, or `undefined` if it holds. */
export function missingOf(term: AssetTerm, updated: { has(uri: string): boolean }): AssetTerm | undefined {
  if (typeof term === "string") return updated.has(term) ? undefined : term;
  const terms = termsOf(term);
  const left = terms.map((each) => missingOf(each, updated)).filter((each) => each !== undefined);
  if ("any" in term) return left.length < terms.length ? undefined : { any: left };
  return left.length > 1 ? left : left[0];
}

/** Such as `a and (b or c)`. */
export function describeCondition(term: AssetTerm, isNested: boolean = false): string {
  if (typeof term === "string") return term;
  const terms = termsOf(term);
  if (terms.length === 1) return describeCondition(terms[0]!, isNested);
  const text = terms.map((each) => describeCondition(each, true)).join("any" in term ? " or " : " and ");
  return isNested ? `(${text})` : text;
}

/** Such as `updates of a and b`. */
export function describeUpdates({ assets, perDate }: AssetSchedule): string {
  return `updates of ${describeCondition(assets)}${perDate ? ", for each date" : ""}`;
}
