/** A worker that takes jobs. Its queues share its concurrency. */
export interface Capacity {
  queues: readonly string[];
  concurrency: number;
}

/**
 * How many more jobs of `queue` the workers could start, given how many of each queue are out. The jobs of another
 * queue count only where they do not fit on workers that cannot serve this one. A job offered in error is taken back.
 */
export function roomFor(queue: string, workers: readonly Capacity[], out: ReadonlyMap<string, number>): number {
  const total = (chosen: (worker: Capacity) => boolean): number =>
    workers.reduce((sum, worker) => sum + (chosen(worker) ? worker.concurrency : 0), 0);
  let room = total(({ queues }) => queues.includes(queue));
  for (const [other, count] of out) {
    const elsewhere = total(({ queues }) => queues.includes(other) && !queues.includes(queue));
    const here = total(({ queues }) => queues.includes(other) && queues.includes(queue));
    room -= Math.min(here, Math.max(0, count - elsewhere));
  }
  return room;
}
