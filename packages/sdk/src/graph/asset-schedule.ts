/** Checks the part of a `schedule` that is about assets. */
import { assetName, unclearLogin } from "../asset-names.js";
import { type AssetCondition, type AssetTerm, urisOf } from "../assets.js";
import type { AssetSchedule } from "../manifest.js";
import { isAssetName } from "./rules.js";
import { describe, isPlainObject } from "./values.js";

const MOST_LEVELS = 16;
const MOST_ASSETS = 1000;
const FORMS = 'Write ["uri"], { all: [...] } or { any: [...] }, with at least one URI or condition in each list.';

type Refuse = (message: string, fix: string) => undefined;

export function checkAssetSchedule(given: unknown, perDate: unknown, refuse: Refuse): AssetSchedule | undefined {
  if (perDate !== undefined && typeof perDate !== "boolean")
    return refuse(`schedule.perDate cannot be ${describe(perDate)}.`, "Write true, or leave it out.");
  const assets = checkCondition(given, "schedule.assets", 1, refuse);
  if (assets && urisOf(assets).length > MOST_ASSETS)
    return refuse(`schedule.assets names over ${MOST_ASSETS} assets.`, "Gather them through DAGs in between.");
  return assets && { assets, ...(perDate && { perDate }) };
}

function checkCondition(value: unknown, path: string, level: number, refuse: Refuse): AssetCondition | undefined {
  if (level > MOST_LEVELS)
    return refuse(`schedule.assets is nested over ${MOST_LEVELS} levels deep.`, "Flatten the condition.");
  const key = isPlainObject(value) ? Object.keys(value).join() : undefined;
  const isKeyed = key === "any" || key === "all";
  const [list, at] = isKeyed ? [(value as Record<string, unknown>)[key], `${path}.${key}`] : [value, path];
  if (!Array.isArray(list) || list.length === 0) return refuse(`${at} cannot be ${describe(list)}.`, FORMS);
  const terms = new Set<AssetTerm>();
  for (const [index, each] of list.entries()) {
    if (typeof each === "string" && each.trim() !== "" && !isAssetName(each))
      return refuse(
        `${at}[${index}] cannot be ${describe(each)}.`,
        "Leave control characters and broken Unicode out of an asset's name.",
      );
    const problem = isAssetName(each) && unclearLogin(each, `${at}[${index}]`);
    if (problem) return refuse(problem.message, problem.fix);
    const term = isAssetName(each) ? assetName(each) : checkCondition(each, `${at}[${index}]`, level + 1, refuse);
    if (!term) return undefined;
    terms.add(term);
  }
  return key === "any" ? { any: [...terms] } : [...terms];
}
