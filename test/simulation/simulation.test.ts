import { expect, test } from "vitest";
import { play } from "./play.js";

test("no seed of the quick set breaks an invariant", async () => {
  const faults: string[] = [];
  for (let seed = 0; seed < 200; seed++) faults.push(...(await play(seed)).faults);
  expect(faults).toEqual([]);
});

test("a seed replays exactly, whatever was played before it", async () => {
  const seeds = [11, 12, 13, 14, 15, 16, 17, 18];
  const digests = async (order: number[]) => {
    const bySeed: Record<number, number> = {};
    for (const seed of order) bySeed[seed] = (await play(seed)).digest;
    return bySeed;
  };
  const first = await digests(seeds);
  expect(await digests(seeds.toReversed())).toEqual(first);
  expect(new Set(Object.values(first)).size).toBe(seeds.length);
});
