import { task } from "taskflow-ts";
import { z } from "zod";

export const Size = z.object({ n: z.number() });

export const range = (n: number): number[] => Array.from({ length: n }, (_, index) => index);

/** The two ends of most workloads. Each of those returns its size, counted from what its tasks really gave. */
export class Items {
  @task()
  list(n: number): number[] {
    return range(n);
  }

  @task()
  count(results: unknown[]): number {
    return results.flat().filter((result) => result !== undefined).length;
  }
}
