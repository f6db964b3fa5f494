import { z } from "zod";
import { InstanceRef, Time } from "./common.js";

export const Pool = z
  .object({
    name: z.string(),
    slots: z.int(),
    rate: z
      .strictObject({ limit: z.int32().positive(), per: z.int().positive().describe("In milliseconds.") })
      .nullable()
      .describe("At most `limit` attempts start in any window of the length `per`."),
    description: z.string().nullable(),
    used: z.int().describe("Slots that are held now."),
    queued: z.int().describe("Tasks that wait for it; a mapped task counts once."),
    waiting: z.int().describe("Instances that wait for it."),
    declared: z.boolean().describe("Whether the config file has it."),
  })
  .meta({ id: "Pool" });
/** A pool with its present use. */
export type Pool = z.infer<typeof Pool>;

export const SlotHolder = InstanceRef.extend({ slots: z.int(), startedAt: Time.nullable() });
/** An instance that holds slots of a pool. */
export type SlotHolder = z.infer<typeof SlotHolder>;

export const Waiter = InstanceRef.omit({ mapIndex: true }).extend({ instances: z.int() });
/** A task of a run, and how many of its instances wait. */
export type Waiter = z.infer<typeof Waiter>;

export const PoolDetail = Pool.extend({
  holders: z.array(SlotHolder).describe("Up to 200."),
  waiters: z.array(Waiter).describe("Up to 200, oldest run first."),
});
/** A pool with the instances that hold its slots, and the tasks that wait for them. */
export type PoolDetail = z.infer<typeof PoolDetail>;

export const Queue = z.object({
  name: z.string(),
  workers: z.int().describe("The live workers that take tasks from it."),
  waiting: z.int().describe("Instances that wait in it."),
  dagIds: z.array(z.string()).describe("The DAGs that use it."),
});
/** A queue of the broker. */
export type Queue = z.infer<typeof Queue>;
