import { z } from "zod";
import { InstanceRef, Time } from "./common.js";

export const Pool = z
  .object({
    name: z.string(),
    slots: z.int(),
    description: z.string().nullable(),
    used: z.int().describe("Slots that are held now."),
    queued: z.int().describe("Tasks that wait for it; a mapped task counts once."),
    declared: z.boolean().describe("Whether the config file has it."),
  })
  .meta({ id: "Pool" });
/** A pool with its present use. */
export type Pool = z.infer<typeof Pool>;

export const SlotHolder = InstanceRef.extend({ slots: z.int(), startedAt: Time.nullable() });
/** An instance that holds slots of a pool. */
export type SlotHolder = z.infer<typeof SlotHolder>;

export const PoolDetail = Pool.extend({ holders: z.array(SlotHolder).describe("Up to 200.") });
/** A pool with the instances that hold its slots. */
export type PoolDetail = z.infer<typeof PoolDetail>;
